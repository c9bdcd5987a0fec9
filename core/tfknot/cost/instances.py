"""How many instances a plan goes through: those of the state, and those that the change adds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from tfknot.addrs import Resource, module_calls, module_of, module_path, parent_module, root_unit
from tfknot.graph.census import cohorts_of
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Declaration, Objects, State


class InstanceCounts:
    """The number of instances of each block and module that a plan, or one part of it, goes through."""

    def __init__(self, workspace: WorkspaceGraph, changes: ChangeSet, part: Collection[str] | None) -> None:
        self._graph = workspace.graph
        self._part = part
        stored = workspace.stored
        holds = self.holds if part is None else cache(self.holds)
        if part is not None:
            held = tuple(item for item in stored.state.objects if holds(item.block))
            stored = stored if len(held) == len(stored.state.objects) else StoredGraph(State(held))
        self.objects = stored.state.objects
        self.cohorts = [*stored.census.cohorts, *cohorts_of(stored.others)]
        self.planned = [item for item in changes.changing.groups if holds(item.block)]
        self.instances: Counter[str] = Counter(stored.sizes)
        """By block, over all instances of its module. Data sources count too."""
        self.copies: Counter[str] = Counter({"": 1})
        """The instances of each module path."""
        self.created: Counter[str] = Counter()
        self.changing: Counter[str] = Counter()
        self.uncounted: list[str] = []
        """Blocks and calls for whose `count` or `for_each` there is no evidence. Each is taken as one instance."""
        self.examples: dict[Resource, Objects | Planned] = {}
        """For each block that the state or the change holds, some of its instances."""
        self._squares: dict[str, int] = defaultdict(int)

        self._count_known(stored.others)
        if workspace.has_configuration:
            self._count_declared(is_applied=bool(workspace.state.objects or changes.planned))

    def holds(self, address: str) -> bool:
        return self._part is None or root_unit(address) in self._part

    def count_held(self, blocks: Collection[str]) -> int:
        return len(blocks) if self._part is None else sum(map(self.holds, blocks))

    def per_module(self, block: str) -> float:
        """A block's mean size in one instance of its module."""
        return self.instances[block] / max(1, self.copies[module_of(block)])

    def siblings(self, block: str) -> float:
        """A block's size as its own instances meet it, so that large module instances weigh more."""
        return self._squares[block] / self.instances[block] if block in self._squares else self.per_module(block)

    def _count_known(self, others: list[Objects]) -> None:
        for change in self.planned:
            self.changing[change.block] += len(change.keys)
            if change.action == "create":
                self.created[change.block] += len(change.keys)
        read = {(item.block, item.module) for item in others if not item.managed}
        added = [
            item
            for item in self.planned
            if item.action == "create" or (item.action == "read" and (item.block, item.module) not in read)
        ]
        items: list[Objects | Planned] = [*self.objects, *added]
        for change in added:
            self.instances[change.block] += len(change.keys)
        sizes: dict[tuple[str, str], int] = defaultdict(int)
        for item in items:
            if item.keys != (None,):
                sizes[item.block, item.module] += len(item.keys)
        for (block, _), size in sizes.items():
            self._squares[block] += size * size
        self.examples = {item.block: item for item in items}
        self.copies.update(map(module_path, _with_parents([item.module for item in items])))

    def _count_declared(self, *, is_applied: bool) -> None:
        """What neither the state nor the change holds. In an applied workspace, that mostly has a count of zero."""
        graph = self._graph
        with_resources = _with_parents(graph.paths[block] for block in graph.blocks)
        for path in sorted(graph.configuration.modules, key=len):
            if path and self.holds(path) and (call := graph.declarations.get(path)):
                parents = self.copies[parent_module(path)]
                if path in graph.configuration.evaluation.module_instances:
                    self.copies[path] = graph.configuration.evaluation.module_instances[path]
                elif not (call.repetition and self.copies[path]):
                    is_off = is_applied and path in with_resources
                    self.copies[path] = max(self.copies[path], parents * self._declared_size(path, call, is_off))
        for block in graph.blocks:
            if block not in self.instances and self.holds(block) and (copies := self.copies[graph.paths[block]]):
                self.instances[block] = copies * self._declared_size(block, graph.declarations[block], is_applied)
                if not is_applied and graph.declarations[block].kind == "resource":
                    self.created[block] = self.changing[block] = self.instances[block]

    def _declared_size(self, address: str, item: Declaration, is_off: bool) -> int:
        if not item.repetition:
            return 1
        if item.literal_size is not None:
            return item.literal_size
        if is_off:
            return 0
        self.uncounted.append(address)
        return 1


def _with_parents(modules: Iterable[str]) -> dict[str, None]:
    return dict.fromkeys(call.instance for module in dict.fromkeys(modules) for call in module_calls(module))
