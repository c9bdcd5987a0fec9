"""Strings as Go, which the engines are written in, quotes them."""

import json

_SHORT = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))
JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
"""What Go's JSON escapes and Python's does not, for `str.translate`."""


def go_quote(text: str) -> str:
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in _SHORT:
        return "\\" + _SHORT[character]
    if character.isprintable():
        return character
    point = ord(character)
    if point < 0x80:
        return f"\\x{point:02x}"
    return f"\\u{point:04x}" if point < 0x10000 else f"\\U{point:08x}"


def json_quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).translate(JSON_ESCAPES)
