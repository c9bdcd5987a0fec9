"""Errors for input that cannot be analysed. Their messages never quote an attribute value."""

from typing import Self

from tfknot.messages import MESSAGES, Medium


class InputError(ValueError):
    """The input cannot be analysed; the message names the cause."""

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        self.code = code
        """Its entry in `messages.py`, where what to do depends on who reads it."""

    @classmethod
    def of(cls, code: str, **arguments: str) -> Self:
        return cls(MESSAGES[code].text.format_map(arguments), code=code)

    def with_advice(self, medium: Medium) -> str:
        advice = MESSAGES[self.code].advice(medium) if self.code else ""
        return f"{self}. {advice}" if advice else str(self)


class InvalidSyntaxError(InputError):
    """A file is not written in the engine's language. The line is 0 where it is not known."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file}, line {line}: {problem}" if line else f"{file}: {problem}")
        self.file, self.line, self.problem = file, line, problem

    def __reduce__(self) -> tuple[type[Self], tuple[str, int, str]]:
        """It crosses from a job's process to its parent."""
        return type(self), (self.file, self.line, self.problem)


class NotAnArtifactError(InputError):
    """The input is something else: a lock file, a log, an image."""


class EncryptedError(InputError):
    """OpenTofu encrypted the input, and no key that was given opens it."""


class LimitError(InputError):
    """The input is past one of the `Limits`."""


class NotMechanicalError(Exception):
    """An edit of a configuration cannot be made in this form, such as in the JSON syntax."""
