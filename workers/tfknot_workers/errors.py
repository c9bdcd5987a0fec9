"""Errors that a form can show beside one of its fields."""

from collections.abc import Iterator
from contextlib import contextmanager

from tfknot.errors import InputError


class FieldError(InputError):
    """One of several inputs is at fault. It keeps its field on the way back from an isolated process."""

    def __init__(self, field: str, message: str, code: str | None = None) -> None:
        super().__init__(field, message, code=code)
        self.field, self.message = field, message

    def __str__(self) -> str:
        return self.message


@contextmanager
def in_field(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FieldError(field, str(error), error.code) from None
