"""Reads what a team accepts: the lines of `.tfknotignore`, and the text of a `tfknot:ignore` comment."""

import re
from collections.abc import Iterator

from tfknot.addrs import has_keys, is_provider, parse_address
from tfknot.errors import InputError, LimitError
from tfknot.hcl.syntax import IGNORE_MARKER
from tfknot.model import Ignore
from tfknot.text import to_text

IGNORE_FILE = ".tfknotignore"
LARGEST_FILE = 1024 * 1024
_LONGEST_REASON = 500
_RULES = re.compile(r"\s*+([\w-]{1,60}+(?:\s*+,\s*+[\w-]{1,60}+){0,20}+)(?::|\s|$)(.*)", re.ASCII)


def read_ignore_file(data: bytes, file: str = IGNORE_FILE) -> tuple[Ignore, ...]:
    """Each line is `RULE [ADDRESS] # reason`. One that is wrong comes back with its `fault`, and stops nothing."""
    if len(data) > LARGEST_FILE:
        raise LimitError(f"{file} is larger than the limit of {LARGEST_FILE:,} bytes")
    return tuple(
        ignore
        for number, line in enumerate(to_text(data).splitlines(), 1)
        if line.strip() and not line.lstrip().startswith("#")
        for ignore in _of_line(line, file, number)
    )


def read_comment(text: str, address: str | None, file: str, line: int) -> Iterator[Ignore]:
    """`text` follows the marker. `address` is the block that the comment stands on, if there is one."""
    match = _RULES.match(text)
    if not match:
        yield Ignore(file=file, line=line, fault=f"it is not of the form `{IGNORE_MARKER} RULE reason`")
    elif address is None:
        yield Ignore(file=file, line=line, fault="it is neither inside a named block nor directly above one")
    else:
        yield from _for_each_rule(match[1], address, match[2], file, line)


def _of_line(text: str, file: str, line: int) -> Iterator[Ignore]:
    entry, _, reason = text.partition("#")
    match = _RULES.match(entry)
    address = match[2].strip() if match else ""
    if not match or (address and not _is_address(address)):
        yield Ignore(file=file, line=line, fault="it is not of the form `RULE [ADDRESS] # reason`")
    elif has_keys(address):
        yield Ignore(file=file, line=line, fault="findings are about whole resources, so leave out the instance key")
    else:
        yield from _for_each_rule(match[1], address, reason, file, line)


def _is_address(text: str) -> bool:
    try:
        return bool((is_provider(text) and not has_keys(text)) or parse_address(text))
    except InputError:
        return False


def _for_each_rule(rules: str, address: str, reason: str, file: str, line: int) -> Iterator[Ignore]:
    reason = reason.strip().lstrip("-:# ")[:_LONGEST_REASON]
    for rule in map(str.strip, rules.split(",")):
        yield Ignore(rule, address, reason, file, line, fault="" if reason else "it gives no reason")
