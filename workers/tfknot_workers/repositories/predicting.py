"""What `preview` and the service do alike, once they have a change on disk."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tfknot import Checkout, InputError, Predictor
from tfknot.inputs import Input


class Opened(NamedTuple):
    predictor: Predictor
    base_problem: str | None = None


def open_predictor(state: Input, new: Checkout, find_base: Callable[[], Checkout | None], **options: Any) -> Opened:
    """A base that cannot be read is left out, since the change may be the one that mends it."""
    try:
        return Opened(Predictor(state, new, base=find_base(), **options))
    except InputError as error:
        # If the fault is not the base's, this raises it again.
        return Opened(Predictor(state, new, **options), str(error))
