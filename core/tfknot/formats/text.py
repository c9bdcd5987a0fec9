"""Text as editors and shells save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""

import json


def to_text(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def to_utf8(data: bytes) -> bytes:
    """For the parsers that take bytes. A state can be large, so plain UTF-8 is not copied."""
    return data if json.detect_encoding(data) == "utf-8" else to_text(data).encode()
