"""The graph that a state's stored dependencies describe, block by block."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from tfknot.addrs import Key, Resource
from tfknot.graph.census import Census
from tfknot.graph.walks import components
from tfknot.model import Objects, State


class StoredGraph:
    """The objects of a state, and the graph of resources that their stored dependencies describe."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.current = [item for item in state.objects if item.managed and not item.deposed]
        # The deposed data source that split.sh leaves in an old state is no object.
        self.deposed = [item for item in state.objects if item.deposed and item.managed]
        self.objects: dict[Resource, list[Objects]] = {}
        """The current objects of each managed block."""
        self.dependencies: dict[Resource, tuple[Resource, ...]] = {}
        """All that any of a block's objects stores; some of these blocks may be absent."""
        merged: dict[Resource, dict[int, tuple[Resource, ...]]] = defaultdict(dict)
        for item in self.current:
            if (known := self.objects.get(item.block)) is None:
                self.objects[item.block] = [item]
                self.dependencies[item.block] = item.dependencies
            else:
                known.append(item)
                if item.dependencies is not self.dependencies[item.block]:
                    merged[item.block][id(item.dependencies)] = item.dependencies
        for block, lists in merged.items():
            names = (name for listed in (self.dependencies[block], *lists.values()) for name in listed)
            self.dependencies[block] = tuple(dict.fromkeys(names))

    @cached_property
    def census(self) -> Census:
        return Census((item, len(item.keys)) for item in self.current)

    @cached_property
    def data(self) -> dict[Resource, list[Objects]]:
        found = defaultdict(list)
        for item in self.state.objects:
            if not item.managed:
                found[item.block].append(item)
        return dict(found)

    @cached_property
    def leftovers(self) -> dict[tuple[Resource, str, Key], tuple[str, ...]]:
        """The deposed keys of each instance that has any."""
        found: dict[tuple[Resource, str, Key], tuple[str, ...]] = defaultdict(tuple)
        for item in self.deposed:
            for key in item.keys:
                found[item.block, item.module, key] += (item.deposed,)
        return dict(found)

    @cached_property
    def tainted(self) -> list[Objects]:
        return [item for item in self.current if item.tainted]

    @cached_property
    def creating_first(self) -> dict[Resource, None]:
        return dict.fromkeys(item.block for item in self.current if item.create_before_destroy)

    @cached_property
    def providers(self) -> dict[str, list[Objects]]:
        found = defaultdict(list)
        for item in self.current:
            found[item.provider].append(item)
        return dict(found)

    @cached_property
    def _cohorts(self) -> dict[Resource, list[list[Resource]]]:
        """For each dependency, the groups of blocks that name it. Blocks with one list share a group."""
        groups: dict[int, list[Resource]] = {}
        naming: dict[Resource, list[list[Resource]]] = defaultdict(list)
        for block, listed in self.dependencies.items():
            if (group := groups.get(id(listed))) is None:
                group = groups[id(listed)] = []
                for dependency in listed:
                    naming[dependency].append(group)
            group.append(block)
        return naming

    def dependents(self, block: Resource) -> Iterable[Resource]:
        return (dependent for group in self._cohorts.get(block, ()) for dependent in group)

    def closure(self, starts: Iterable[Resource]) -> dict[Resource, None]:
        """These blocks and all that depend on them, also where old states store only direct dependencies."""
        found = dict.fromkeys(starts)
        pending = list(found)
        visited: set[int] = set()
        while pending:
            for group in self._cohorts.get(pending.pop(), ()):
                if id(group) not in visited:
                    visited.add(id(group))
                    found.update(dict.fromkeys(group))
                    pending.extend(group)
        return found

    @cached_property
    def order(self) -> list[list[Resource]]:
        """The blocks that have dependents, dependencies first. Blocks that depend on each other share an entry."""
        present = self.dependencies
        named = [block for block in self._cohorts if block in present]
        return list(components(named, lambda block: filter(present.__contains__, present[block])))

    @cached_property
    def cycle_number(self) -> dict[Resource, int]:
        """A number for each set of blocks whose stored dependencies form a cycle."""
        return {block: number for number, members in enumerate(self.order) if len(members) > 1 for block in members}
