"""Decodes the values that the readers skip at first. A file can hold anything there, so no shape is relied on."""

from decimal import Decimal
from typing import Any

import msgspec

from tfknot.errors import InputError

NULL = msgspec.Raw(b"null")
_values = msgspec.json.Decoder(float_hook=Decimal)


def decoded(value: msgspec.Raw, decoder: "msgspec.json.Decoder[Any]" = _values) -> Any:
    try:
        return decoder.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError):
        raise InputError("the file is damaged: a value in it cannot be read") from None


def fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def untyped(value: Any) -> Any:
    """A state keeps a value of no fixed type together with its type."""
    return value["value"] if isinstance(value, dict) and value.keys() == {"value", "type"} else value
