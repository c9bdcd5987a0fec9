"""`cycle-risk`: an ordinary future change would fail with a cycle."""

from collections.abc import Iterator

from tfknot.model import Diagnostic
from tfknot.rules.cycle_search.risks import search, told_by
from tfknot.rules.cycle_search.stale import mismatches
from tfknot.rules.rule import Fixable, Rule, Subject


def find(subject: Subject) -> Iterator[Fixable | Diagnostic]:
    """Where the cause is a state that lags behind, `stale-dependency` tells of the risk."""
    found, stale = subject.shared(search), subject.shared(mismatches)
    yield from (risk for cause, risk in found.risks.items() if told_by(cause) not in stale)
    if found.stopped_after is not None:
        yield Diagnostic.of("risk-search-stopped", count=f"{found.stopped_after:,}")


RULE = Rule(
    id="cycle-risk", title="New cycle risk", scope="workspace", needs=("state",), find=find, waits_for_apply=True
)
