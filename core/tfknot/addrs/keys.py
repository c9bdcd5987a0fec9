"""The instance keys that `count` and `for_each` put in an address."""

import re
from functools import lru_cache

Key = int | str | None
"""An index of `count`, a key of `for_each`, or None for what has neither."""

KEY = r'\[(?:[0-9]{1,18}|"(?:[^"\\]|\\.)*+")\]'
_ANY_KEY = re.compile(KEY, re.DOTALL)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U(000[0-9a-fA-F]{5}|0010[0-9a-fA-F]{4})|\\(.)|\$\$\{|%%\{", re.DOTALL)
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": "\\\\"}


def has_keys(address: str) -> bool:
    return "[" in address


def before_first_key(address: str) -> str:
    """For text whose keys may be expressions, which no pattern could take out."""
    return address.partition("[")[0]


def without_keys(address: str) -> str:
    return _keys_removed(address) if "[" in address else address


@lru_cache(maxsize=16384)
def _keys_removed(address: str) -> str:
    return _ANY_KEY.sub("", address)


def spell_key(key: Key) -> str:
    if key is None:
        return ""
    if isinstance(key, int):
        return f"[{key}]"
    is_plain = key.isprintable() and _ESCAPED.keys().isdisjoint(key)
    quoted = (key if is_plain else "".join(map(_escape, key))).replace("${", "$${").replace("%{", "%%{")
    return f'["{quoted}"]'


def read_key(text: str) -> Key:
    return unquote(text[2:-2]) if text[1] == '"' else int(text[1:-1])


def respell_keys(address: str) -> str:
    """Escapes each key as `spell_key` does, so that equal addresses are equal text."""
    if "\\" not in address and address.isprintable():
        return address
    return _ANY_KEY.sub(lambda match: spell_key(read_key(match[0])), address)


def unquote(text: str) -> str:
    """The string that the inside of an HCL literal stands for."""
    return _ESCAPE.sub(_unescape, text)


def _escape(character: str) -> str:
    if character.isprintable() or character in _ESCAPED:
        return _ESCAPED.get(character, character)
    return f"\\u{ord(character):04x}" if ord(character) < 0x10000 else f"\\U{ord(character):08x}"


def _unescape(match: re.Match[str]) -> str:
    if digits := match[1] or match[2]:
        point = int(digits, 16)
        return "\ufffd" if 0xD800 <= point <= 0xDFFF else chr(point)
    return _UNESCAPED.get(match[3], match[3]) if match[3] else match[0][1:]
