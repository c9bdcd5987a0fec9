"""Why an expression has no value. The messages hold names, never a value."""

from tfknot.errors import InputError


class EvaluationError(InputError):
    """An expression that the engine would reject too. `try` and `can` catch it."""


class CircularError(EvaluationError):
    """A value needs itself, which the engine reports as a cycle."""


class MissingFileError(EvaluationError):
    """A function reads a file that is not there, and that a step before the plan may make."""


class OutOfReach(Exception):  # noqa: N818
    """A file that the engine may be able to read, and that tfknot must not or cannot."""


class TooLargeToRead(OutOfReach):
    """A file is over the size limit. Unlike one outside the repository, it may be what the change edits."""


class NotUnderstoodError(Exception):
    """The engine has an answer for these arguments, and tfknot cannot be sure of giving the same one."""
