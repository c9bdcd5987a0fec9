"""`data-loss`: the change destroys or replaces an object that holds data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

from tfknot.addrs import Resource, resource_type
from tfknot.fixes.keeping import forgettable, ways_to_keep
from tfknot.fixes.verifier import Verifier
from tfknot.graph.changes.change_set import REPLACING
from tfknot.messages import doubted
from tfknot.model import DESTROYING, ResourceChange
from tfknot.planning.result import PlanResult
from tfknot.providers.stateful import data_held_by
from tfknot.readers.ignores import IGNORE_FILE
from tfknot.report import Finding, Fix, finding_id
from tfknot.rules.instances import cause_of_destruction, named
from tfknot.rules.rule import Fixable, Rule, Subject


def find(subject: Subject) -> Iterator[Fixable]:
    content_of = cache(partial(data_held_by, own_types=subject.thresholds.data_types))
    groups: dict[tuple[Resource, str], list[ResourceChange]] = defaultdict(list)
    for change in subject.result.resource_changes:
        may_be_replaced = change.is_new_doubt and not (REPLACING & DESTROYING).isdisjoint(change.alternatives)
        is_destroyed = change.managed and (change.action in DESTROYING or may_be_replaced) and not change.kept_by
        if is_destroyed and content_of(resource_type(change.block)) and not subject.is_explained(change):
            groups[change.block, "removal" if change.action == "delete" else "replacement"].append(change)
    removed = forgettable((block for block, pattern in groups if pattern == "removal"), subject.result)
    for (block, pattern), changes in groups.items():
        finding = _finding(pattern, changes, content_of(resource_type(block)) or "", subject.result)
        yield Fixable(finding, partial(_fixes, changes, removed))


RULE = Rule(
    id="data-loss",
    title="Data loss",
    scope="change",
    needs=("changes",),
    find=find,
    yields_to=("needless-destroy", "plan-fails:prevent-destroy"),
    accepts_new_ignore=True,
)


def _finding(pattern: str, changes: Sequence[ResourceChange], content: str, result: PlanResult) -> Finding:
    certain = [item for item in changes if item.surely_destroys]
    shown = certain or changes
    verb = "destroy" if pattern == "removal" else "replace"
    does = f"{verb}s" if certain else f"may {verb}"
    return Finding(
        # With the instances in it, the loss of one more is not taken for a pre-existing finding.
        id=finding_id("data-loss", pattern, *sorted(str(item.address) for item in changes)),
        rule="data-loss",
        severity="critical" if certain and pattern == "replacement" else "warning",
        summary=f"This change {does} {named(shown)}, and so loses {content}.",
        why=doubted(cause_of_destruction(shown, result), "" if certain else shown[0].doubt),
        pattern=pattern,
        addresses=(shown[0].block,),
    )


def _fixes(changes: Sequence[ResourceChange], removed: tuple[Resource, ...], verifier: Verifier) -> Iterator[Fix]:
    yield from ways_to_keep(changes, removed, verifier)
    line = f"data-loss {changes[0].block} # REASON"
    summary = f"If you intend this, take a backup, and add this line to {IGNORE_FILE} in the same change."
    yield Fix(kind="acknowledge", summary=summary, code=(line,))
