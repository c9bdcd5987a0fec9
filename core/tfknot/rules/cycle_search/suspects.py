"""Where cycles can come from: for each root cause, the few changes that are worth simulating."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, product
from typing import NamedTuple

from tfknot.addrs import Resource, enclosing_modules, is_within, module_of, name_in_module, resource_type
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.changes.whatif import AssumedChange, what_if_of
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped, unique
from tfknot.providers.knowledge import is_never_updated
from tfknot.rules.cycle_search.removals import PossibleRemovals
from tfknot.rules.cycle_search.stale import destroy_first_dependencies, reversed_pairs
from tfknot.wording import listed

_TRIES = 4
_PROVIDER_TRIES = 40
_CALLS_TOLD_APART = 3

RiskCause = tuple[str, str]
"""A kind, and the block that it lies with."""
_Wanted = Sequence[tuple[str, str]]


class Suspect(NamedTuple):
    """A possible cause of a cycle, with the future changes that could set it off."""

    cause: RiskCause
    pattern: patterns.Pattern
    scenarios: Iterable[Sequence[AssumedChange]]
    """The likeliest first; the first that fails is reported."""
    addresses: Sequence[str] = ()
    also: str = ""


def suspects(workspace: WorkspaceGraph, upgraded: Collection[str]) -> Iterator[Suspect]:
    """Those that one change can set off come first, in case the search must stop early."""
    finder = _Finder(workspace, PossibleRemovals(workspace, upgraded))
    yield from chain(finder.deposed_objects(), finder.missing_create_before_destroy(), finder.reversed_dependencies())
    yield from chain(finder.checks(), finder.actions(), finder.provisioners(), finder.providers())
    yield from finder.lost_inheritance()


class _Finder:
    def __init__(self, workspace: WorkspaceGraph, removals: PossibleRemovals) -> None:
        self._workspace = workspace
        self._removals = removals
        self._graph, self._stored, self._orphans = workspace.graph, workspace.stored, workspace.orphans

    def deposed_objects(self) -> Iterator[Suspect]:
        workspace, stored = self._workspace, self._stored
        for block in unique(item.block for item in stored.deposed):
            others = self._nearest({*workspace.dependencies(block), *stored.dependencies.get(block, ())})
            replaced = [[("replace", name)] for name in others if not workspace.create_before_destroy.applies_to(name)]
            removed = [[("remove", other)] for other in others if other not in stored.create_before_destroy]
            scenarios = self._scenarios(replaced[:_TRIES] + removed[:_TRIES], 2 * _TRIES)
            yield Suspect(("deposed", block), patterns.CREATE_BEFORE_DESTROY, scenarios)

    def missing_create_before_destroy(self) -> Iterator[Suspect]:
        for source, pairs in destroy_first_dependencies(self._workspace).items():
            few = sorted(pairs, key=lambda pair: pair[1] not in self._orphans)[:_TRIES]
            both = [[("remove", dependency), ("replace", block)] for block, dependency in few]
            # An orphan is being removed already, so one more change is enough there.
            single = [steps if steps[0][1] in self._orphans else steps[:1] for steps in both]
            scenarios, involved = self._scenarios(single + both, 3 * _TRIES), unique(chain.from_iterable(pairs))
            yield Suspect(("unflagged", source), patterns.CREATE_BEFORE_DESTROY, scenarios, involved)

    def reversed_dependencies(self) -> Iterator[Suspect]:
        for one, other in reversed_pairs(self._workspace):
            wanted = [[("replace", one)], [("replace", other)]]
            wanted += [[(effect, one), (effect, other)] for effect in ("replace", "remove")]
            yield Suspect(("mutual", min(one, other)), patterns.MUTUAL, self._scenarios(wanted, _TRIES))

    def checks(self) -> Iterator[Suspect]:
        for read in self._workspace.check_reads:
            waiting = [block for block in self._stored.objects if self._graph.waits_for(block, read)]
            scenarios = self._scenarios(([("update", block)] for block in waiting), _TRIES)
            yield Suspect(("check", read), patterns.CHECK, scenarios, waiting)

    def actions(self) -> Iterator[Suspect]:
        for block in filter(self._stored.objects.__contains__, self._graph.triggering):
            # What a `before_` action reads counts among the dependencies only while applying.
            upstream = self._nearest(self._graph.applying.dependencies(block))[:_TRIES]
            wanted = [[("update", block)], [("replace", block)], *([("replace", other)] for other in upstream)]
            wanted += [[("replace", other), ("replace", block)] for other in upstream]
            yield Suspect(("action", block), patterns.ACTION, self._scenarios(wanted, 3 * _TRIES))

    def provisioners(self) -> Iterator[Suspect]:
        graph, is_possible = self._graph, self._workspace.engine.behaviour.destroy_provisioners_refer
        for block in filter(self._stored.objects.__contains__, graph.blocks if is_possible else ()):
            references = (item for item in graph.references[block] if item.via == "destroy-provisioner")
            read = (target for item in references for target in graph.targets(item))
            sources = self._nearest({name for node in read for name in graph.blocks_in(graph.reach(node))} - {block})
            wanted = [[("replace", source)] for source in sources[:_TRIES]]
            wanted += [[("replace", source), ("replace", block)] for source in sources]
            yield Suspect(("provisioner", block), patterns.DESTROY_PROVISIONER, self._scenarios(wanted, 2 * _TRIES))

    def providers(self) -> Iterator[Suspect]:
        for provider, objects in self._stored.providers.items():
            if sources := self._nearest(self._workspace.provider_sources.of(provider)):
                users = unique(item.block for item in objects)
                scenarios = self._scenarios(self._provider_changes(sources, users), _PROVIDER_TRIES)
                yield Suspect(("provider", sources[0]), patterns.PROVIDER, scenarios, [*sources, *users])

    def _provider_changes(self, sources: list[Resource], users: Sequence[Resource]) -> Iterator[_Wanted]:
        """The provider's source changes, alone or while its objects, or what lies between the two, go away."""
        yield from ([("replace", source)] for source in sources[:_TRIES])
        stored, upstream, ends = self._stored, set(sources), {*users, *sources}

        def lies_between(block: Resource) -> bool:
            return block not in ends and not upstream.isdisjoint(stored.dependencies.get(block, ()))

        between = {user: next(filter(lies_between, stored.dependencies[user]), None) for user in users}
        orphans, with_setting = self._orphans, stored.create_before_destroy
        users = sorted(users, key=lambda user: (user not in orphans, not between[user], user not in with_setting))
        modules = unique(filter(None, map(module_of, users)))[:_TRIES]
        for source, effect in product(sources[:2], ("update", "replace")):
            seconds: list[tuple[str, str]] = [("remove", users[0])] if users[0] in self._orphans else []
            seconds += [("remove", path) for path in modules if not is_within(module_of(source), path)]
            for user in users[:2]:
                if block := between[user]:
                    seconds += [("replace", block), ("remove", block)]
                seconds.append(("remove", user))
            yield from ([(effect, source), second] for second in seconds)

    def lost_inheritance(self) -> Iterator[Suspect]:
        """A removed block keeps create_before_destroy in the state, but its dependencies stop inheriting it.

        A block that only loses its instances goes on passing it on, so here no input can stand in for its deletion.
        """
        exposures, orphans = self._exposures(), self._orphans
        for source, *copies in self._alike(sorted(exposures, key=lambda block: block not in orphans)):
            found = sorted(exposures[source], key=lambda item: (item[0] not in orphans, not is_within(source, item[0])))
            pairs = [(name, block) for name, exposed in found for block in exposed[:2]]
            scenarios = [
                [*(() if name in orphans else [what_if_of("remove", name)]), what_if_of("replace", block)]
                for name, block in pairs[:_TRIES]
            ]
            others = unique(block for _, exposed in found for block in exposed)
            also = [f"The dependencies at risk are {listed(others)}."] if len(others) > 1 else []
            also += [f"The same happens in {len(copies):,} other calls of this module."] if copies else []
            involved = [source, *(name for name, _ in found), *others, *copies]
            involved += (block for copy in copies for _, exposed in exposures[copy] for block in exposed)
            yield Suspect(("inheritance", source), patterns.CREATE_BEFORE_DESTROY, scenarios, involved, " ".join(also))

    def _alike(self, blocks: Iterable[Resource]) -> Iterator[list[Resource]]:
        """A module that is called many times is one cause, since it is mended in one place."""
        for group in grouped(
            ((self._graph.origin(name) or name, name_in_module(name)), name) for name in blocks
        ).values():
            yield from [group] if len(group) > _CALLS_TOLD_APART else ([block] for block in group)

    def _exposures(self) -> dict[Resource, list[tuple[str, list[Resource]]]]:
        """By the resource that sets create_before_destroy: what could go, and which dependencies then lack it."""
        stored, setting, removals = self._stored, self._workspace.create_before_destroy, self._removals
        if not (recorded := stored.create_before_destroy):
            return {}
        destroying_first = {
            name for name in stored.objects if name not in self._orphans and not setting.applies_to(name)
        }

        def exposed_by(holders: list[Resource], removed: Collection[str]) -> set[Resource]:
            lacking = [among for among in (setting.lost_without(removed), destroying_first) if among]
            found = (among.intersection(stored.dependencies[block]) for block in holders for among in lacking)
            return set(chain.from_iterable(found)).difference(removed)

        exposures: dict[Resource, list[tuple[str, list[Resource]]]] = defaultdict(list)
        covered: set[Resource] = set()
        for block in filter(removals.can_surely_delete, recorded):
            if exposed := exposed_by([block], {block}):
                covered |= exposed
                exposures[setting.source(block) or block].append((block, self._nearest(exposed)))
        modules = grouped((path, name) for name in recorded for path in reversed(enclosing_modules(name)))
        for path in sorted(filter(removals.can_surely_delete, modules), key=len, reverse=True):
            if exposed := exposed_by(modules[path], set(self._workspace.module_contents[path])) - covered:
                covered |= exposed
                nearest = self._nearest(exposed)
                holder = next(block for block in modules[path] if nearest[0] in stored.dependencies[block])
                exposures[setting.source(holder) or holder].append((path, nearest))
        return exposures

    def _scenarios(self, wanted: Iterable[_Wanted], most: int) -> Iterator[list[AssumedChange]]:
        return islice(filter(None, map(self._what_ifs, wanted)), most)

    def _what_ifs(self, wanted: _Wanted) -> list[AssumedChange]:
        """A block that has left the configuration is removed in any case, and can have no other change."""
        what_ifs = []
        for effect, name in (step for step in wanted if step[1] not in self._orphans):
            if effect == "remove":
                what_ifs.append(self._removals.nearest(name))
            else:
                in_place = effect == "update" and not is_never_updated(resource_type(name))
                what_ifs.append(what_if_of("update" if in_place else "replace", name))
        calls = [what_if.address.block for what_if in what_ifs if not what_if.address.resource]
        changed = (what_if.address.block for what_if in what_ifs if what_if.effect != "remove")
        return [] if any(is_within(block, call) for block in changed for call in calls) else list(unique(what_ifs))

    def _nearest(self, blocks: Iterable[Resource]) -> list[Resource]:
        """Those with most dependencies first: little else depends on them, so the scenario stays small."""
        present = [block for block in blocks if block in self._stored.objects]
        return sorted(present, key=lambda block: (-len(self._stored.dependencies[block]), block))
