"""`apply-fails`: the plan passes, but a provider will refuse one of its steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tfknot.addrs import Resource, resource_type
from tfknot.fixes.verifier import Candidate, Verifier, actions_of, advice, passes
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.ordering import ApplyOrder
from tfknot.grouping import grouped, unique
from tfknot.messages import doubted
from tfknot.model import DESTROYING, ResourceChange
from tfknot.planning.edits.ordering import SetCreateBeforeDestroy
from tfknot.planning.result import PlanResult
from tfknot.readers.obstacles.names import may_rename
from tfknot.readers.obstacles.protection import FINAL_SNAPSHOT, LOCK
from tfknot.readers.obstacles.unique import FIREWALL_RULE, UNIQUENESS
from tfknot.report import Finding, Fix, finding_id
from tfknot.rules.instances import cause_of_destruction, named
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import listed

_IN_WORDS = {FIREWALL_RULE: "ports, protocol and source", "aws_route": "route table and destination"}
_IN_ITS_OWN_APPLY = "and apply that first. Then make this change."
_PROTECTED = (
    "the state has {name} turned on. The provider uses the value in the state when it deletes, so turning that off in "
    "the same change does not help.",
    "Turn {name} off " + _IN_ITS_OWN_APPLY,
)
_PROTECTED_OTHERWISE = {
    LOCK: ("an {name} protects it, and this change does not remove that lock.", "Remove the lock " + _IN_ITS_OWN_APPLY),
    FINAL_SNAPSHOT: (
        "the state has {name} turned off and no final_snapshot_identifier. The provider uses the values in the state, "
        "even if the same change sets one.",
        "Set final_snapshot_identifier " + _IN_ITS_OWN_APPLY,
    ),
}


class _Clash(NamedTuple):
    """A planned object that wants the unique name of another."""

    pattern: str
    new: ResourceChange
    other: ResourceChange
    circumstance: str = ""

    @property
    def doubt(self) -> str:
        may_go = not DESTROYING.isdisjoint(self.other.alternatives)
        return self.new.doubt or (self.other.doubt if may_go or self.other.action != "no-op" else "")


def find(subject: Subject) -> Iterator[Fixable]:
    protected = (
        item for item in subject.result.resource_changes if item.protected_by and not subject.is_explained(item)
    )
    for changes in grouped(((item.block, item.protected_by), item) for item in protected).values():
        yield _of_protection(changes, subject.result)

    clashes: dict[tuple[str, Resource, Resource], dict[object, _Clash]] = defaultdict(dict)
    for clash in _clashes(subject):
        clashes[clash.pattern, clash.new.block, clash.other.block].setdefault(clash.new.address, clash)
    for found in clashes.values():
        yield _of_clashes(subject, list(found.values()))


RULE = Rule(
    id="apply-fails",
    title="Apply fails",
    scope="change",
    needs=("changes",),
    find=find,
    yields_to=("plan-fails:prevent-destroy",),
)


def _of_protection(changes: Sequence[ResourceChange], result: PlanResult) -> Fixable:
    certain = [item for item in changes if DESTROYING.issuperset(item.alternatives)]
    shown = certain or changes
    block, name = shown[0].block, shown[0].protected_by
    cause, remedy = (text.format(name=name) for text in _PROTECTED_OTHERWISE.get(name, _PROTECTED))
    finding = Finding(
        id=finding_id("apply-fails", "deletion-protection", block, name),
        rule="apply-fails",
        severity="critical" if certain else "warning",
        summary=f"The apply {'will' if certain else 'may'} fail to delete {named(shown)}, which is protected.",
        why=doubted(f"{cause_of_destruction(shown, result)} But {cause}", "" if certain else shown[0].doubt),
        pattern="deletion-protection",
        addresses=(block,),
    )
    return Fixable(finding, lambda _: [advice(remedy)], caused_by=[str(item.address) for item in changes])


def _clashes(subject: Subject) -> Iterator[_Clash]:
    changes = subject.result.resource_changes
    holders = {number: change for change in changes for number in change.holds}
    takers = grouped((number, change) for change in changes for number in change.takes)
    for number, wanting in takers.items():
        holder = holders.get(number)
        first = holder if holder and number in holder.takes else wanting[0]
        if holder and (clash := _with_holder(subject, first, holder)):
            yield clash
        for change in (change for change in wanting if change is not first):
            yield _Clash("name-taken", change, first, "which is also in this plan")


def _with_holder(subject: Subject, new: ResourceChange, holder: ResourceChange) -> _Clash | None:
    if holder.kept_by or holder.action in ("forget", "create-forget"):
        return _Clash("name-taken", new, holder, "whose existing object is not deleted")
    if holder is new:
        return _Clash("create-before-destroy", new, new) if new.action == "create-delete" else None
    if holder.action not in DESTROYING and not may_rename(holder):
        return _Clash("name-taken", new, holder, "which this change keeps")
    order = subject.shared(_order).of(holder, new)
    if order == "after":
        return _Clash("name-taken", new, holder, "which keeps that until later in the apply")
    return _Clash("race", new, holder, "which may still exist at that moment") if order == "unordered" else None


def _order(subject: Subject) -> ApplyOrder:
    return ApplyOrder(ApplyGraph(subject.result.workspace, subject.result.changes))


def _of_clashes(subject: Subject, clashes: Sequence[_Clash]) -> Fixable:
    shown = [item for item in clashes if not item.doubt] or clashes
    pattern, new, other, circumstance = shown[0]
    is_certain = pattern != "race" and not shown[0].doubt
    uniqueness = UNIQUENESS[resource_type(new.block)]
    shared = _IN_WORDS.get(uniqueness.family) or listed(uniqueness.names)
    remedy = f"If these are meant to be different objects, change its {shared}."
    source = None
    if pattern == "create-before-destroy":
        source = subject.result.workspace.create_before_destroy.source(new.block)
        inherited = f", which it inherits from {source}," if source and source != new.block else ""
        what = f"the old object still has the same {shared}"
        why = cause_of_destruction([new], subject.result)
        why += f" With create_before_destroy{inherited} the new object is created first."
        remedy = f"Change its {shared} too, or let the provider generate a name, as with name_prefix."
    else:
        what = f"it has the same {shared} as {other.address}, {circumstance}"
        why = "The provider refuses such a duplicate during apply, so the plan shows no error."
        if other.action in DESTROYING and not other.kept_by:
            remedy += " If it is the same object, add a `moved` block. Or free the name in an earlier apply."
        else:
            remedy += " If it is the same object, keep just one resource for it, with a `moved` or `import` block."
    finding = Finding(
        id=finding_id("apply-fails", pattern, new.block, other.block),
        rule="apply-fails",
        severity="critical" if is_certain else "warning",
        summary=f"The apply {'will' if is_certain else 'may'} fail at {named([item.new for item in shown])}: {what}.",
        why=doubted(why, shown[0].doubt),
        pattern=pattern,
        addresses=unique((new.block, other.block, source or new.block)),
    )
    renamed = [str(item.other.address) for item in clashes] if all(item.new.pairing for item in clashes) else ()
    return Fixable(finding, partial(_fixes, new.block, source, remedy), caused_by=renamed)


def _fixes(block: Resource, source: Resource | None, remedy: str, verifier: Verifier) -> Iterator[Fix]:
    def test(after: PlanResult) -> str | None:
        actions = {action for (other, _, _), action in actions_of(after).items() if other == block}
        works = passes(after) and "create-delete" not in actions
        return "The old object is destroyed first, so there is none until the new one is created." if works else None

    yield advice(remedy)
    if source:
        edit = SetCreateBeforeDestroy((source,), value=False)
        summary = f"Remove create_before_destroy from {source}."
        yield from verifier.working([Candidate("destroy-first", summary, (source,), [edit], test=test)])
