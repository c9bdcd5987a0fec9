"""`cycle-risk`: an ordinary future change would fail with a cycle."""

from collections.abc import Iterator

from tfknot.rules.cycle_search.risks import search
from tfknot.rules.cycle_search.stale import mismatches, told_by
from tfknot.rules.rule import Fixable, Note, Rule, Subject


def find(subject: Subject) -> Iterator[Fixable | Note]:
    """Where the cause is a state that lags behind, `stale-dependency` tells of the risk."""
    found, stale = subject.shared(search), subject.shared(mismatches)
    yield from (risk for cause, risk in found.risks.items() if told_by(cause) not in stale)
    if found.stopped_after is not None:
        yield Note(
            f"The search for cycle risks stopped early, after {found.stopped_after:,} scenarios, so there may be more."
        )


RULE = Rule(
    id="cycle-risk", title="New cycle risk", scope="workspace", needs=("state",), find=find, waits_for_apply=True
)
