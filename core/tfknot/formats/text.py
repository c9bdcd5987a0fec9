"""Text as editors and shells save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""

import codecs
import json


def to_text(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def to_utf8(data: bytes) -> bytes:
    """For the parsers that take bytes. A state can be large, so plain UTF-8 is not copied."""
    is_utf8 = json.detect_encoding(data).startswith("utf-8")
    return data.removeprefix(codecs.BOM_UTF8) if is_utf8 else to_text(data).encode()
