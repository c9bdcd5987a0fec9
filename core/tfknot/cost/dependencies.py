"""The work of walking a graph's edges, and of storing the dependencies that they give."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import log2
from typing import Any

from tfknot.addrs import enclosing_modules, is_managed, module_path
from tfknot.cost.ancestry import Ancestry
from tfknot.cost.plan_work import PlanWork
from tfknot.cost.work import Origin, Work
from tfknot.graph.census import cohorts_of
from tfknot.graph.configuration.nodes import close_node, expand_node
from tfknot.model import Reference

# A state shows no edges. A block has one to its provider, one to its module and, mostly, one reference.
_EDGES_PER_BLOCK = 3


class DependencyWork:
    """Counts that work for the dependencies as they are written, or with each broad `depends_on` narrowed."""

    def __init__(self, plan: PlanWork) -> None:
        self._plan = plan
        self._graph = graph = plan.workspace.graph
        self._configured = dict.fromkeys(filter(plan.workspace.knows, plan.blocks))
        self._members: dict[str, list[Any]] = defaultdict(list)
        self._waiting: set[str] = set()
        self.broad: dict[str, list[Reference]] = {}
        """For each call whose `depends_on` names whole modules, those references."""
        for address in plan.declared:
            if graph.declarations[address].kind == "module":
                self._add_call(address)
            else:
                self._members[graph.paths[address] or address].append(address)

    def _add_call(self, call: str) -> None:
        graph = self._graph
        self._members[call] += (expand_node(call), close_node(call))
        for item in graph.references[expand_node(call)]:
            if item.via == "depends_on" and self._plan.counts.holds(item.target):
                self._waiting.add(call)
                if not item.path and item.target in graph.configuration.modules:
                    self.broad.setdefault(call, []).append(item)

    def narrowed(self) -> Work:
        """As if each call waited for one resource of a module, in place of all of it."""
        graph = self._graph
        last_blocks = {graph.paths[block]: block for block in self._plan.blocks if is_managed(block)}
        edges: dict[Any, Collection[Any]] = dict(graph.edges)
        for call, references in self.broad.items():
            dropped = {target for item in references for target in graph.targets(item)}
            kept = [target for target in graph.edges[expand_node(call)] if target not in dropped]
            edges[expand_node(call)] = [*kept, *filter(None, (last_blocks.get(item.target) for item in references))]
        return self.add_to(Work(), edges)

    def blamed_call(self, address: str) -> str:
        """The call with a broad `depends_on` around this address, or else one that it waits for."""
        return _enclosing(address, self.broad) or next(reversed(self.broad))

    def add_to(self, work: Work, edges: Mapping[Any, Collection[Any]]) -> Work:
        graph, counts = self._graph, self._plan.counts
        degrees = {node: len(edges[node]) for nodes in self._members.values() for node in nodes}
        # Providers cost little themselves, but lead on to other nodes.
        degrees |= {graph.providers[block]: 0 for block in self._plan.blocks}
        ancestry = Ancestry(edges, degrees, self._plan.blocks)
        for owner, nodes in self._members.items():
            work.add(Origin("dependencies", owner), "walked_edge", ancestry.edges_below(nodes) * self._plan.builds)
        total = counts.instances.total()
        for block in self._configured:
            below = ancestry.blocks_below(block)
            if not below:
                continue
            origin = Origin("dependencies", graph.paths[block] or block)
            if is_managed(block):
                work.add(origin, "ancestor", below)
                work.add(origin, "new_dependency", below * counts.created[block])
                _add_lists(work, origin, _comparisons(below) * (counts.instances[block] - counts.created[block]))
            elif _enclosing(graph.paths[block], self._waiting):
                work.add(origin, "awaited_block", below * counts.instances[block])
                work.add(origin, "awaited_change", below * counts.instances[block] * total)
        self._add_stored(work)
        return work

    def _add_stored(self, work: Work) -> None:
        """Where the configuration cannot speak, the state's own lists do."""
        counts = self._plan.counts
        comparisons: dict[str, float] = defaultdict(float)
        ancestors: dict[str, float] = defaultdict(float)
        cohorts = counts.cohorts
        if self._configured:
            cohorts = cohorts_of(item for item in counts.objects if item.block not in self._configured)
        for cohort in cohorts:
            if cohort.dependencies:
                path, length = module_path(cohort.module), counts.count_held(cohort.dependencies)
                owner: str = path or cohort.groups[0].block
                comparisons[owner] += _comparisons(length) * cohort.instances
                ancestors[owner] += length * len(cohort.groups) / counts.copies[path]
        for owner, count in ancestors.items():
            origin = Origin("dependencies", owner)
            _add_lists(work, origin, comparisons[owner])
            work.add(origin, "ancestor", count)
            work.add(origin, "walked_edge", count * _EDGES_PER_BLOCK)


def _comparisons(length: int) -> float:
    """To sort one list."""
    return length * log2(1 + length)


def _add_lists(work: Work, origin: Origin, comparisons: float) -> None:
    work.add(origin, "dependency", comparisons)
    work.add(origin, "module_dependency", comparisons * len(enclosing_modules(origin.address)))


def _enclosing(path: str, calls: Collection[str]) -> str:
    """The innermost of these calls that is, or holds, this module. Empty if none does."""
    return next(filter(calls.__contains__, reversed(enclosing_modules(path))), "")
