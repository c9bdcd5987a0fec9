"""Names what a saved plan holds and tfknot does not understand."""

from collections.abc import Iterator, Sequence

from tfknot.model import Diagnostic
from tfknot.wording import listed


def not_understood(with_unknown_action: Sequence[str], fields: Sequence[str], *, defers: bool) -> Iterator[Diagnostic]:
    if with_unknown_action:
        yield Diagnostic.of("unknown-plan-action", with_unknown_action[0], addresses=listed(with_unknown_action))
    if fields:
        yield Diagnostic.of("unknown-plan-field", name=fields[0], names=listed(fields))
    if defers:
        yield Diagnostic.of("plan-defers-changes")
