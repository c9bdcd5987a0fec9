"""Keeps users' text from steering what shows it."""

import re

from tfknot.render.document import printable

# Control characters but tabs and line ends, and Unicode's marks, overrides and isolates of direction.
_STEERING = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|\r(?!\n)")


def without_steering(text: str) -> str:
    """Spells out escape codes and direction overrides, so that one key cannot be made to look like another."""
    return _STEERING.sub(lambda found: printable(found[0]), text)
