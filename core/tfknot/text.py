"""Text as editors and shells save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""

import codecs
import json

NOT_UTF8 = "this is not UTF-8, so Terraform and OpenTofu refuse it. Save the file as UTF-8"


def to_text(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def to_utf8(data: bytes) -> bytes:
    """For the parsers that take bytes. A state can be large, so plain UTF-8 is not copied."""
    return to_text(data).encode() if is_wide(data) else data.removeprefix(codecs.BOM_UTF8)


def is_wide(data: bytes) -> bool:
    """In UTF-16 or UTF-32, which the engine does not read."""
    return not json.detect_encoding(data).startswith("utf-8")
