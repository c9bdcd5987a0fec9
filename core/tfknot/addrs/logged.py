"""Addresses as the engine prints them in an error, among other text."""

import re
from typing import NamedTuple

INSIDE_QUOTES = r'(?:[^"\\]|\\.)*+'
QUOTED = rf'"{INSIDE_QUOTES}"'
NAME = r"[^\W\d][\w-]*+"
KEY = rf"\[(?:\d++|{QUOTED})\]"
MODULE = rf"module\.{NAME}(?:{KEY})?"
ADDRESS = re.compile(
    rf"(?:{MODULE}\.)*(?:{MODULE}|provider(?:{KEY}|\.{NAME})(?:\.{NAME})?(?:{KEY})?"
    rf"|(?:data\.|ephemeral\.|action\.)?{NAME}\.{NAME}(?:{KEY}|\.\d++)?)"
)


class LoggedNode(NamedTuple):
    """A node of the engine's graph, as an error names it."""

    address: str
    mark: str
    """What the engine prints in parentheses, without a deposed key."""
    deposed: str = ""
    caller: str = ""
    """The resource that triggers an action."""

    @property
    def has_own_key(self) -> bool:
        return self.address.endswith("]")

    def __str__(self) -> str:
        name = f"{self.address} triggered by {self.caller}" if self.caller else self.address
        mark = f"{self.mark} {self.deposed}".strip()
        return f"{name} ({mark})".strip() if mark else name
