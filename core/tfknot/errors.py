"""Errors for input that cannot be analysed. Their messages never quote an attribute value."""


class InputError(ValueError):
    """The input cannot be analysed; the message names the cause."""


class NotAnArtifactError(InputError):
    """The input is something else: a lock file, a log, an image."""


class EncryptedError(InputError):
    """OpenTofu encrypted the input, and no key that was given opens it."""


class LimitError(InputError):
    """The input is past one of the `Limits`."""


class NotMechanicalError(Exception):
    """An edit of a configuration cannot be made in this form, such as in the JSON syntax."""
