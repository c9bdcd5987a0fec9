"""`deferred-read-risk`: a future change would defer a read on which resources rest."""

import enum
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Resource, is_managed, resource_type
from tfknot.fixes.deferred_reads import read_at_plan_time
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.flow import REPETITION, TRIGGER, repeaters
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import unique
from tfknot.providers.knowledge import follows_argument, is_never_updated, likely_forces_replacement
from tfknot.report import Finding, Link, Step, finding_id
from tfknot.rules.deferrals.chains import DELAYS_TOO, MUST_BE_KNOWN, cause_of, deferral_link, shortened, value_link
from tfknot.rules.deferred_replace import Attribution
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import listed

_NAMED_TRIGGERS = 20


class _Harm(enum.IntEnum):
    DEFERS = 0
    UPDATES = 1
    REPLACES = 2
    FAILS = 3


_CONSEQUENCES = {
    _Harm.DEFERS: DELAYS_TOO,
    _Harm.UPDATES: "likely an update in place",
    _Harm.REPLACES: "which likely forces its replacement",
    _Harm.FAILS: MUST_BE_KNOWN,
}
_RESULTS = {
    _Harm.UPDATES: "show an update in place for {}",
    _Harm.REPLACES: "likely replace {}",
    _Harm.FAILS: "likely fail the plan at the count or for_each of {}",
}


class _Use(NamedTuple):
    """An argument that is unknown once a read is deferred."""

    block: Resource
    argument: str
    harm: _Harm
    source: Resource
    before: tuple["_Use", ...]
    """The uses that lead from the read to the source."""


def find(subject: Subject) -> Iterator[Fixable]:
    workspace, already_reported = subject.ahead, subject.shared(Attribution).causes()
    existing = _existing(workspace) - subject.result.switched_off
    in_use = {name for block in existing for name in repeaters(block)}
    bits = workspace.graph.bits(existing)
    waits = {
        read: [wait._replace(blocks=wait.blocks & bits) for wait in found if wait.blocks & bits and _is_idle(wait)]
        for read, found in workspace.deferral.waits.items()
        if read in existing
    }
    groups: dict[str, dict[Resource, list[_Use]]] = defaultdict(dict)
    for read, found in waits.items():
        holders = dict.fromkeys(wait.holder for wait in found if wait.holder not in already_reported)
        if holders and (uses := _uses(workspace, read, existing, in_use)):
            for holder in holders:
                groups[holder][read] = uses
    for holder, reads in groups.items():
        harmed = (use.block for uses in reads.values() for use in uses if use.harm >= _Harm.REPLACES)
        if workspace.ownership.is_own(holder) or any(map(workspace.ownership.is_own, harmed)):
            yield _finding(subject, holder, reads, waits)
        elif subject.is_open_to_change(holder):
            # Only the module's authors can mend it, and a new version is the moment to ask them.
            finding, find_fixes, *_ = _finding(subject, holder, reads, waits)
            yield Fixable(replace(finding, severity="info"), find_fixes)


RULE = Rule(id="deferred-read-risk", title="Deferred read risk", scope="workspace", needs=("configuration",), find=find)


def _existing(workspace: WorkspaceGraph) -> set[Resource]:
    """A block that the state lacks is about to be made, unless it may have no instances or has since been removed."""
    graph, stored = workspace.graph, workspace.stored
    if not workspace.state.objects:
        return set(graph.blocks)
    filled = {name for block in (*stored.objects, *stored.data) for name in repeaters(block)}

    def is_coming(block: Resource) -> bool:
        return not any(graph.declarations[name].repetition for name in repeaters(block) if name not in filled)

    return {block for block in graph.blocks if block in filled or (not workspace.outdated and is_coming(block))}


def _is_idle(wait: Wait) -> bool:
    """Whether a change can leave the read's answer as it is. What is never updated gets new values when it changes."""
    return not (wait.kind == "reference" and is_never_updated(resource_type(wait.target)))


def _uses(workspace: WorkspaceGraph, read: Resource, existing: set[Resource], in_use: set[Resource]) -> list[_Use]:
    """The arguments that the read's result reaches, also through further reads, updates and likely replacements."""
    found: dict[tuple[Resource, str], _Use] = {}
    pending: deque[tuple[_Use, ...]] = deque([()])
    while pending:
        before = pending.popleft()
        source = before[-1].block if before else read
        for block, argument in (*workspace.flow.affected_by(source), *_hidden_consumers(workspace, source)):
            is_live = block in existing
            if argument == REPETITION:
                # A count that needed a resource's result would have failed when that resource was first planned.
                is_live = not is_managed(source) and _is_expanded(workspace, block, in_use)
            if is_live and (block, argument) not in found and _reaches(workspace, source, before, block, argument):
                use = found[block, argument] = _Use(block, argument, _harm(workspace, block, argument), source, before)
                if use.harm != _Harm.FAILS:
                    pending.append((*before, use))
    return [use for use in found.values() if use.harm]


def _is_expanded(workspace: WorkspaceGraph, block: Resource, in_use: set[Resource]) -> bool:
    """Whether the engine works out its count at all, as it does not in a module with no instances."""
    _, *calls = repeaters(block)
    return all(call in in_use or not workspace.graph.declarations[call].repetition for call in calls)


def _hidden_consumers(workspace: WorkspaceGraph, source: Resource) -> Iterator[tuple[Resource, str]]:
    """Plan JSON hides locals, but a stored dependency on a read that nothing else accounts for came through one."""
    graph, flow, stored = workspace.graph, workspace.flow, workspace.stored
    if graph.configuration.complete or is_managed(source):
        return
    users = set(stored.dependents(source))
    for block in sorted(users.intersection(graph.providers)):
        if users.isdisjoint(stored.dependencies[block]) and not graph.waits_for(block, source):
            names = [name for name in flow.watched(block) if flow.hidden_sources(block, name) & graph.bit(source)]
            # Which of them has the value is not known, so they must agree on the harm.
            if len({_harm(workspace, block, name) for name in names}) == 1:
                yield block, names[0]


def _harm(workspace: WorkspaceGraph, block: Resource, argument: str) -> _Harm:
    if argument == REPETITION:
        return _Harm.FAILS
    if not is_managed(block):
        return _Harm.DEFERS
    others = workspace.graph.declarations[block].arguments
    forces = argument == TRIGGER or likely_forces_replacement(resource_type(block), argument, others)
    return _Harm.REPLACES if forces else _Harm.UPDATES


def _reaches(
    workspace: WorkspaceGraph, source: Resource, before: Sequence[_Use], block: Resource, argument: str
) -> bool:
    """Whether the argument takes one of those attributes of the source that become unknown."""
    taken = workspace.flow.taken(block, argument, source)
    if not taken or "" in taken:
        return True
    if before and any(follows_argument(resource_type(source), name, before[-1].argument) for name in taken):
        return True
    # A read or a new object knows only what its own arguments say.
    is_update = before and before[-1].harm == _Harm.UPDATES
    return not is_update and not taken.issubset(workspace.graph.declarations[source].arguments)


def _finding(
    subject: Subject, holder: str, uses: dict[Resource, list[_Use]], waits: dict[Resource, list[Wait]]
) -> Fixable:
    workspace, graph = subject.ahead, subject.ahead.graph
    worst = max(use.harm for found in uses.values() for use in found)
    least = min(worst, _Harm.REPLACES)
    shown = [(read, use) for read, found in uses.items() for use in found if use.harm >= least]
    shown.sort(key=lambda pair: -pair[1].harm)
    reads = list(dict.fromkeys(read for read, _ in shown))
    # An explicit depends_on says more than a reference does.
    held = {read: [wait for wait in waits[read] if wait.holder == holder] for read in reads}
    own = {read: sorted(found, key=lambda wait: wait.kind == "reference") for read, found in held.items()}
    wait = own[reads[0]][0]
    triggers = _triggers(workspace, own[reads[0]])
    trigger = triggers[0]
    victims = list(dict.fromkeys(use.block for _, use in shown if use.harm == worst))
    # Other lines that wait for the same change must go too, or the fix is none.
    bit = graph.bit(trigger)
    to_remove = {read: own[read] + [other for other in waits[read] if other.blocks & bit] for read in reads}
    finding = Finding(
        id=finding_id("deferred-read-risk", holder),
        rule="deferred-read-risk",
        severity="warning" if worst >= _Harm.REPLACES else "info",
        summary=(
            f"Any change to {listed(triggers, 1, 'or')} would delay reading {listed(reads, 2)} until apply, and "
            f"{_RESULTS[worst].format(listed(victims))}."
        ),
        why=(
            f"While such a change is pending, the data source is not read until apply, because {cause_of(wait)}. "
            "Its result is then unknown in the plan."
        ),
        addresses=unique((*reads, *(use.block for _, use in shown), *triggers[:_NAMED_TRIGGERS])),
        scenario=(Step("replace" if is_never_updated(resource_type(trigger)) else "update", trigger),),
        chain=shortened(link for read, use in shown for link in _links(workspace, trigger, read, own[read], use)),
    )
    gain = f"A change to {trigger} no longer delays the data source."
    return Fixable(finding, partial(read_at_plan_time, waits=to_remove, triggers=[trigger], gain=gain))


def _triggers(workspace: WorkspaceGraph, waits: list[Wait]) -> list[Resource]:
    """The blocks whose change defers the read. Those of the first wait lead, and of them the likeliest to change."""
    graph = workspace.graph

    def rank(block: Resource) -> tuple[bool, bool, int, str]:
        is_first = graph.bit(block) & waits[0].blocks
        return not is_first, is_never_updated(resource_type(block)), -graph.reach(block).bit_count(), block

    return sorted({block for wait in waits for block in graph.blocks_in(wait.blocks)}, key=rank)


def _links(workspace: WorkspaceGraph, trigger: Resource, read: Resource, own: list[Wait], use: _Use) -> Iterator[Link]:
    if cause := next((wait for wait in own if wait.blocks & workspace.graph.bit(trigger)), None):
        yield deferral_link(workspace, trigger, read, cause)
    for step in (*use.before, use):
        yield value_link(workspace, step.source, step.block, step.argument, _CONSEQUENCES[step.harm])
