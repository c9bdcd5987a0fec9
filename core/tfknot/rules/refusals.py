"""Words the reasons for which the engine refuses a plan as findings."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tfknot.engine import Engine
from tfknot.fixes.verifier import advice
from tfknot.grouping import grouped, unique
from tfknot.model import Diagnostic
from tfknot.report import Finding, Location, finding_id

_EXPLAINING = ("doubt", "hint", "reason", "addresses", "line")
"""Arguments that can change while the cause stays, and so are no part of a finding's id."""


def findings_of(refusals: Iterable[Diagnostic], engine: Engine) -> Iterator[Finding]:
    """A line of a module is one cause, however often the module is called."""
    places = (((item.file, item.line) if item.line else item.address, item) for item in refusals)
    by_cause = grouped(((item.code, place, *_names(item)), item) for place, item in places)
    seen: Counter[tuple[str, ...]] = Counter()
    for items in by_cause.values():
        first = min(items, key=lambda item: (bool(item.doubt), item.address))
        # No line is in the id, so that an edit higher up in the file raises no new alert.
        cause = (first.code, first.address or first.file, *_names(first))
        seen[cause] += 1
        location = Location(address=first.address, file=first.file, line=first.line or 1)
        remedy = first.fix(engine)
        yield Finding(
            id=finding_id("plan-fails", *cause, str(seen[cause])),
            rule="plan-fails",
            severity="warning" if first.doubt else "critical",
            summary=first.cause(engine),
            pattern=first.code,
            addresses=unique(item.address for item in (first, *items) if item.address),
            fixes=(advice(remedy),) if remedy else (),
            locations=(location,) if first.file else (),
        )


def _names(item: Diagnostic) -> list[str]:
    return [value for name, value in sorted(item.arguments.items()) if name not in _EXPLAINING]
