"""Finds where a state is at odds with itself or with the configuration, and puts that into words."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.graph.changes.change_set import DESTROYING, ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import unique
from tfknot.report import Finding, Fix, finding_id
from tfknot.rules.cycle_search.removals import PossibleRemovals
from tfknot.rules.rule import Subject
from tfknot.wording import counted, listed, verb

_MOST_CAUSES = 3


class _Mismatch(NamedTuple):
    cause: tuple[str, ...]
    summary: str
    why: str
    addresses: Iterable[str]
    what: str
    """What to apply first."""
    outcome: str
    """What that apply does."""


def mismatches(subject: Subject) -> dict[tuple[str, ...], Finding]:
    """By their cause. Where there is a plan, its changes settle whether a mismatch matters."""
    workspace, result = subject.workspace, subject.result
    planned = result.known_changes if result.known_changes.instances and not result.only_clears_deposed else None
    destroyed = planned.blocks(*DESTROYING) if planned else None
    found = list(_reversals(workspace, destroyed))
    if not (planned and result.cycle == "no"):
        found.extend(_deposed_objects(workspace, destroyed))
        found.extend(_missing_create_before_destroy(workspace, planned, PossibleRemovals(workspace, subject.upgraded)))
    findings = {}
    for cause, summary, why, addresses, what, outcome in found:
        remedy = f"Apply {what}, with nothing replaced or removed. That {outcome}."
        fix = Fix(kind="apply-first", summary=remedy, commands=(f"{workspace.engine.command} apply",))
        if destroyed:
            # Run on the new configuration, the fix's command is the very one that fails.
            fix = replace(fix, summary=f"{remedy} Do that without this change, and merge it afterwards.", commands=())
        findings[cause] = Finding(
            id=finding_id("stale-dependency", *cause),
            rule="stale-dependency",
            severity="warning",
            summary=summary,
            why=why,
            addresses=unique(addresses),
            fixes=(fix,),
            pattern=cause[0],
        )
    return findings


def with_stale_cause(subject: Subject, cycle: Finding) -> Finding:
    """The finding of a change's cycle, with the mismatches that lie behind it."""
    behind = (item for item in subject.shared(mismatches).values() if set(item.addresses) & set(cycle.addresses))
    return replace(cycle, why=" ".join((cycle.why, *(item.summary for item in itertools.islice(behind, _MOST_CAUSES)))))


def _deposed_objects(workspace: WorkspaceGraph, destroyed: set[Resource] | None) -> Iterator[_Mismatch]:
    objects = workspace.stored.deposed
    if destroyed is not None:
        # The plan clears them away, which is only a problem beside the destruction of a dependency.
        objects = [item for item in objects if not destroyed.isdisjoint(item.dependencies)]
    if objects:
        instances = list(dict.fromkeys(str(address) for item in objects for address in item.addresses))
        yield _Mismatch(
            ("deposed",),
            "An apply that did not finish left "
            f"{counted(sum(len(item.keys) for item in objects), 'deposed object')} of {listed(instances)}.",
            "A deposed object is always treated as having create_before_destroy. Replacing or removing one of its "
            "dependencies that lacks create_before_destroy fails with a cycle.",
            (*(item.block for item in objects), *instances),
            "the old configuration",
            "destroys the deposed objects",
        )


def _reversals(workspace: WorkspaceGraph, destroyed: set[Resource] | None) -> Iterator[_Mismatch]:
    for one, other in reversed_pairs(workspace):
        if destroyed is None or {one, other} <= destroyed:
            both_stored = one in workspace.stored.cycle_number
            providers = [{item.provider for item in workspace.stored.objects[block]} for block in (one, other)]
            danger = "replacing or removing the two in one apply fails with a cycle"
            if providers[0].isdisjoint(providers[1]) and workspace.engine.behaviour.cross_provider_check != "none":
                danger = (
                    "the order in which the two are destroyed is left to chance: between provider configurations one "
                    "direction is dropped at random, except in a full destroy, which can fail with a cycle"
                )
            yield _Mismatch(
                ("reversed", min(one, other)),
                f"The state says that {one} depends on {other}, and "
                f"{'also' if both_stored else 'the configuration says'} the opposite.",
                f"Until an apply updates the state, both directions count, so {danger}.",
                (one, other),
                "only the reversed dependency",
                "rewrites the stored dependencies",
            )


def _missing_create_before_destroy(
    workspace: WorkspaceGraph, planned: ChangeSet | None, removals: PossibleRemovals
) -> Iterator[_Mismatch]:
    actions = {(item.block, item.action) for item in planned.planned} if planned else set()

    def matters(block: Resource, dependency: Resource) -> bool:
        if planned:
            return (block, "create-delete") in actions and (dependency, "delete") in actions
        is_unseen = not workspace.knows(dependency) and removals.can_delete(dependency)
        return dependency in workspace.orphans or is_unseen or removals.can_lose_instances(dependency)

    for source, pairs in destroy_first_dependencies(workspace).items():
        if pairs := [pair for pair in pairs if matters(*pair)]:
            yield _mismatch(workspace, source, pairs, in_plan=planned is not None)


def _mismatch(
    workspace: WorkspaceGraph, source: Resource, pairs: list[tuple[Resource, Resource]], *, in_plan: bool
) -> _Mismatch:
    """`source` sets create_before_destroy. Each pair is a block that has it and a stored dependency that lacks it."""
    pairs.sort(key=lambda pair: pair[1] not in workspace.orphans)
    block = pairs[0][0]
    dependencies = [dependency for other, dependency in pairs if other == block]
    setting = "has create_before_destroy" if block == source else f"inherits create_before_destroy from {source}"
    if in_plan:
        danger = f"This change replaces {block} and removes instances of what it depends on, which"
    elif gone := [name for name in dependencies if name in workspace.orphans]:
        danger = f"This change removes {listed(gone)}. If it also replaces {block}, it"
    else:
        danger = f"An apply that replaces {block} and removes any of those objects"
    recorded = workspace.stored.create_before_destroy
    what = "the configuration once more" if block in recorded else "only the new create_before_destroy first"
    # The apply that creates them stores create_before_destroy only where a literal index names the instance.
    partly = " some instances of" if all(name in recorded for name in dependencies) else ""
    return _Mismatch(
        ("unflagged", source),
        f"{block} {setting}, but the state does not record that setting for{partly} its "
        f"{verb(dependencies, 'dependency', 'dependencies')} {listed(dependencies)}.",
        f"A removed resource is destroyed with the create_before_destroy setting that the state has for it. {danger} "
        "fails with a cycle.",
        (name for pair in pairs for name in pair),
        what,
        "stores create_before_destroy on the dependencies",
    )


def destroy_first_dependencies(workspace: WorkspaceGraph) -> dict[Resource, list[tuple[Resource, Resource]]]:
    """Pairs of a create_before_destroy block and a stored dependency with an object that lacks it.

    They are grouped by the resource that sets create_before_destroy.
    """
    stored, setting = workspace.stored, workspace.create_before_destroy
    if not (workspace.state.complete and workspace.engine.behaviour.fully_modelled and setting.declaring):
        return {}
    destroying_first = {item.block for item in stored.current if not item.create_before_destroy}
    found = defaultdict(list)
    for block, dependencies in stored.dependencies.items():
        if block not in workspace.orphans and setting.applies_to(block):
            for dependency in filter(destroying_first.__contains__, dependencies):
                found[setting.source(block) or block].append((block, dependency))
    return dict(found)


def reversed_pairs(workspace: WorkspaceGraph) -> list[tuple[Resource, Resource]]:
    """Pairs in which the first stores a dependency on the second, while the second depends on the first."""
    stored, graph = workspace.stored, workspace.graph
    # As after any complete apply. A cycle among these is the configuration's own.
    if all(workspace.knows(name) and found == graph.dependencies(name) for name, found in stored.dependencies.items()):
        return []
    pairs = []
    for members in stored.cycles if workspace.engine.behaviour.stores_exact_dependencies else ():
        first = min(members)
        pairs.append((first, next(name for name in stored.dependencies[first] if name in members and name != first)))
    paired = set(stored.cycle_number)
    for block in filter(workspace.knows, stored.dependencies) if workspace.has_configuration else ():
        for other in sorted(set(stored.dependencies[block]).difference(graph.dependencies(block))):
            is_new = block not in paired and other not in paired and other in stored.objects
            if is_new and graph.waits_for(other, block):
                pairs.append((block, other))
                paired.update((block, other))
    return pairs
