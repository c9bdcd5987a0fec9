"""What `preview` and the service do alike, once they have both sides of a change on disk."""

from contextlib import suppress
from typing import Any

from tfknot import Checkout, InputError, Predictor
from tfknot.inputs import Input


def open_predictor(state: Input, new: Checkout, base: Checkout | None, **options: Any) -> tuple[Predictor, bool]:
    """And whether the base was used: the change may be the one that mends a base that cannot be read."""
    if base:
        with suppress(InputError):
            return Predictor(state, new, base=base, **options), True
    return Predictor(state, new, **options), False
