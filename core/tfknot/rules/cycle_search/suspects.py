"""Where cycles can come from: for each root cause, the few changes that are worth simulating."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tfknot.addrs import (
    Resource,
    enclosing_modules,
    is_within,
    module_of,
    name_in_module,
    resource_type,
)
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.changes.whatif import AssumedChange, what_if_of
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.providers.knowledge import is_never_updated
from tfknot.rules.cycle_search.mismatches import destroy_first_dependencies, reversed_pairs
from tfknot.rules.cycle_search.removals import PossibleRemovals
from tfknot.wording import listed

_TRIES = 4
_PROVIDER_TRIES = 40
_CALLS_TOLD_APART = 3

RiskCause = tuple[str, str]
"""A kind, and the block that it lies with."""
_Wanted = Sequence[tuple[str, str]]
_Scenarios = Callable[[Iterable[_Wanted], int], Iterator[list[AssumedChange]]]


class Suspect(NamedTuple):
    """A possible cause of a cycle, with the future changes that could set it off."""

    cause: RiskCause
    pattern: patterns.Pattern
    scenarios: Iterable[Sequence[AssumedChange]]
    """The likeliest first; the first that fails is reported."""
    addresses: Sequence[str] = ()
    also: str = ""


def suspects(workspace: WorkspaceGraph, removals: PossibleRemovals) -> Iterator[Suspect]:
    """Those that one change can set off come first, in case the search must stop early."""
    scenarios = partial(_scenarios, workspace, removals)
    for find in (
        _deposed_objects,
        _missing_create_before_destroy,
        _cycles_in_dependencies,
        _checks,
        _actions,
        _provisioners,
    ):
        yield from find(workspace, scenarios)
    yield from _providers(workspace, scenarios)
    yield from _lost_inheritance(workspace, removals)


def _what_ifs(workspace: WorkspaceGraph, removals: PossibleRemovals, wanted: _Wanted) -> list[AssumedChange]:
    """A block that has left the configuration is removed in any case, and can have no other change."""
    what_ifs = []
    for effect, name in wanted:
        if name in workspace.orphans:
            continue
        if effect == "remove":
            what_ifs.append(removals.nearest(name))
        else:
            in_place = effect == "update" and not is_never_updated(resource_type(name))
            what_ifs.append(what_if_of("update" if in_place else "replace", name))
    calls = [what_if.address.block for what_if in what_ifs if not what_if.address.resource]
    is_moot = any(
        is_within(what_if.address.block, call) for what_if in what_ifs if what_if.effect != "remove" for call in calls
    )
    return [] if is_moot else list(dict.fromkeys(what_ifs))


def _scenarios(
    workspace: WorkspaceGraph, removals: PossibleRemovals, wanted: Iterable[_Wanted], most: int
) -> Iterator[list[AssumedChange]]:
    possible = (what_ifs for steps in wanted if (what_ifs := _what_ifs(workspace, removals, steps)))
    return itertools.islice(possible, most)


def _nearest(workspace: WorkspaceGraph, blocks: Iterable[Resource]) -> list[Resource]:
    """Those with most dependencies first: little else depends on them, so the scenario stays small."""
    present = [block for block in blocks if block in workspace.stored.objects]
    return sorted(present, key=lambda block: (-len(workspace.stored.dependencies[block]), block))


def _deposed_objects(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for block in dict.fromkeys(item.block for item in workspace.stored.deposed):
        dependencies = _nearest(
            workspace, {*workspace.dependencies(block), *workspace.stored.dependencies.get(block, ())}
        )
        wanted = [
            [("replace", other)] for other in dependencies if not workspace.create_before_destroy.applies_to(other)
        ][:_TRIES]
        wanted += [[("remove", other)] for other in dependencies if other not in workspace.stored.creating_first][
            :_TRIES
        ]
        yield Suspect(("deposed", block), patterns.CREATE_BEFORE_DESTROY, scenarios(wanted, 2 * _TRIES))


def _missing_create_before_destroy(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for source, pairs in destroy_first_dependencies(workspace).items():
        few = sorted(pairs, key=lambda pair: pair[1] not in workspace.orphans)[:_TRIES]
        wanted = [[("remove", dependency)] for _, dependency in few if dependency not in workspace.orphans]
        wanted = [
            [("remove", dependency), ("replace", block)] for block, dependency in few if dependency in workspace.orphans
        ] + wanted
        wanted += [[("remove", dependency), ("replace", block)] for block, dependency in few]
        involved = list(dict.fromkeys(itertools.chain.from_iterable(pairs)))
        yield Suspect(("unflagged", source), patterns.CREATE_BEFORE_DESTROY, scenarios(wanted, 3 * _TRIES), involved)


def _cycles_in_dependencies(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for one, other in reversed_pairs(workspace):
        wanted = [
            [("replace", one)],
            [("replace", other)],
            [("replace", one), ("replace", other)],
            [("remove", one), ("remove", other)],
        ]
        yield Suspect(("mutual", min(one, other)), patterns.MUTUAL, scenarios(wanted, _TRIES))


def _checks(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for read in workspace.check_reads:
        waiting = [block for block in workspace.stored.objects if workspace.graph.waits_for(block, read)]
        yield Suspect(
            ("check", read),
            patterns.CHECK,
            scenarios(([("update", block)] for block in waiting), _TRIES),
            waiting,
        )


def _actions(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for block in filter(workspace.stored.objects.__contains__, workspace.graph.triggering):
        # What a `before_` action reads counts among the dependencies only while applying.
        upstream = _nearest(workspace, workspace.graph.applying.dependencies(block))[:_TRIES]
        wanted = [[("update", block)], [("replace", block)], *([("replace", other)] for other in upstream)]
        wanted += [[("replace", other), ("replace", block)] for other in upstream]
        yield Suspect(("action", block), patterns.ACTION, scenarios(wanted, 3 * _TRIES))


def _provisioners(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    graph = workspace.graph
    for block in graph.blocks if workspace.engine.behaviour.destroy_provisioners_refer else ():
        read = [
            target
            for item in graph.references[block]
            if item.via == "destroy-provisioner"
            for target in graph.targets(item)
        ]
        sources = _nearest(
            workspace, {name for target in read for name in graph.blocks_in(graph.reach(target))} - {block}
        )
        if block in workspace.stored.objects:
            wanted = [[("replace", source)] for source in sources[:_TRIES]] + [
                [("replace", source), ("replace", block)] for source in sources
            ]
            yield Suspect(("provisioner", block), patterns.DESTROY_PROVISIONER, scenarios(wanted, 2 * _TRIES))


def _providers(workspace: WorkspaceGraph, scenarios: _Scenarios) -> Iterator[Suspect]:
    for provider, objects in workspace.stored.providers.items():
        sources = _nearest(workspace, workspace.provider_sources.of(provider))
        if sources:
            users = list(dict.fromkeys(item.block for item in objects))
            changes = scenarios(_provider_changes(workspace, sources, users), _PROVIDER_TRIES)
            yield Suspect(("provider", sources[0]), patterns.PROVIDER, changes, [*sources, *users])


def _provider_changes(
    workspace: WorkspaceGraph, sources: list[Resource], users: list[Resource]
) -> Iterator[Sequence[tuple[str, str]]]:
    """The provider's source changes, alone or while its objects, or what lies between the two, go away."""
    stored, own = workspace.stored, set(users)
    yield from ([("replace", source)] for source in sources[:_TRIES])
    upstream = set(sources)
    between = {user: _between(workspace, user, own, upstream) for user in users}
    users = sorted(
        users, key=lambda user: (user not in workspace.orphans, not between[user], user not in stored.creating_first)
    )
    modules = [path for path in dict.fromkeys(module_of(user) for user in users) if path]
    for source in sources[:2]:
        for effect in ("update", "replace"):
            yield from ([(effect, source), ("remove", user)] for user in users[:1] if user in workspace.orphans)
            yield from (
                [(effect, source), ("remove", path)]
                for path in modules[:_TRIES]
                if not is_within(module_of(source), path)
            )
            for user in users[:2]:
                yield from (
                    [(effect, source), (change, block)]
                    for block in between[user][:1]
                    for change in ("replace", "remove")
                )
                yield [(effect, source), ("remove", user)]


def _between(workspace: WorkspaceGraph, user: Resource, users: set[Resource], sources: set[Resource]) -> list[Resource]:
    """The blocks of other providers through which a provider's object depends on that provider's sources."""
    stored = workspace.stored
    others = (block for block in stored.dependencies[user] if block not in users and block not in sources)
    return [block for block in others if not sources.isdisjoint(stored.dependencies.get(block, ()))]


def _lost_inheritance(workspace: WorkspaceGraph, removals: PossibleRemovals) -> Iterator[Suspect]:
    """A removed block keeps create_before_destroy in the state, but its dependencies stop inheriting it.

    A block that only loses its instances goes on passing the flag on, so here no input can stand in for its deletion.
    """
    exposures = _exposures(workspace, removals)
    for source, *copies in _alike(workspace, sorted(exposures, key=lambda block: block not in workspace.orphans)):
        found = sorted(
            exposures[source], key=lambda item: (item[0] not in workspace.orphans, not is_within(source, item[0]))
        )
        pairs = [(name, block) for name, exposed in found for block in exposed[:2]]
        others = list(dict.fromkeys(block for _, exposed in found for block in exposed))
        also = [f"The dependencies at risk are {listed(others)}."] if len(others) > 1 else []
        also += [f"The same happens in {len(copies):,} other calls of this module."] if copies else []
        involved = [source, *(name for name, _ in found), *others, *copies]
        involved += (block for copy in copies for _, exposed in exposures[copy] for block in exposed)
        yield Suspect(
            ("inheritance", source),
            patterns.CREATE_BEFORE_DESTROY,
            [_delete_and_replace(workspace, *pair) for pair in pairs[:_TRIES]],
            involved,
            " ".join(also),
        )


def _delete_and_replace(workspace: WorkspaceGraph, name: str, block: Resource) -> list[AssumedChange]:
    deletion = [] if name in workspace.orphans else [what_if_of("remove", name)]
    return [*deletion, what_if_of("replace", block)]


def _alike(workspace: WorkspaceGraph, blocks: Iterable[Resource]) -> Iterator[list[Resource]]:
    """A module that is called many times is one cause, since it is mended in one place."""
    groups: dict[tuple[str, str], list[Resource]] = defaultdict(list)
    for block in blocks:
        groups[workspace.graph.origin(block) or block, name_in_module(block)].append(block)
    for group in groups.values():
        yield from [group] if len(group) > _CALLS_TOLD_APART else ([block] for block in group)


def _exposures(
    workspace: WorkspaceGraph, removals: PossibleRemovals
) -> dict[Resource, list[tuple[str, list[Resource]]]]:
    """By the resource that sets create_before_destroy: what could be removed, and which dependencies then lack it."""
    stored = workspace.stored
    if not stored.creating_first:
        return {}
    destroying_first = {
        block
        for block in stored.objects
        if block not in workspace.orphans and not workspace.create_before_destroy.applies_to(block)
    }

    def exposed_by(creating_first: list[Resource], removed: Collection[str]) -> set[Resource]:
        lost = workspace.create_before_destroy.lost_without(removed)
        lists = [stored.dependencies[block] for block in creating_first]
        found = {
            name for names in lists for among in (lost, destroying_first) if among for name in among.intersection(names)
        }
        return found.difference(removed)

    exposures: dict[Resource, list[tuple[str, list[Resource]]]] = defaultdict(list)
    modules: dict[str, list[Resource]] = defaultdict(list)
    covered: set[Resource] = set()
    for block in stored.creating_first:
        if removals.can_surely_delete(block) and (exposed := exposed_by([block], {block})):
            covered |= exposed
            exposures[workspace.create_before_destroy.source(block) or block].append(
                (block, _nearest(workspace, exposed))
            )
        for enclosing in reversed(enclosing_modules(module_of(block))):
            modules[enclosing].append(block)
    for path in sorted(filter(removals.can_surely_delete, modules), key=len, reverse=True):
        if exposed := exposed_by(modules[path], set(workspace.module_contents[path])) - covered:
            covered |= exposed
            nearest = _nearest(workspace, exposed)
            holder = next(block for block in modules[path] if nearest[0] in stored.dependencies[block])
            exposures[workspace.create_before_destroy.source(holder) or holder].append((path, nearest))
    return exposures
