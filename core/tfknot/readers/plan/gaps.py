"""Names what a saved plan holds and tfknot does not understand."""

from collections.abc import Iterator, Sequence

from tfknot.model import Diagnostic
from tfknot.wording import listed


def unknown_actions(addresses: Sequence[str]) -> Iterator[Diagnostic]:
    if addresses:
        yield Diagnostic.of("unknown-plan-action", addresses[0], addresses=listed(addresses))


def unknown_fields(names: Sequence[str]) -> Iterator[Diagnostic]:
    if names:
        yield Diagnostic.of("unknown-plan-field", name=names[0], names=listed(names))
