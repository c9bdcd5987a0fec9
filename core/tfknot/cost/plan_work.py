"""Counts the engine's work on one plan, but for what follows from the graph's edges (`dependencies.py`)."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile

from msgspec.structs import replace

from tfknot.cost.change import Load, estimate, load_of
from tfknot.cost.expressions import ExpressionWork
from tfknot.cost.instances import InstanceCounts, root_unit
from tfknot.cost.providers import cost_of
from tfknot.cost.work import Origin, Work
from tfknot.formats.addresses import module_path, parse_provider, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import REPLACING, ChangeSet
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace

_VALUES = ("variable", "local", "output")
LARGE_BLOCK = 20


class PlanWork:
    def __init__(
        self, workspace: Workspace, changes: ChangeSet, part: Collection[str] | None, load: Load | None
    ) -> None:
        self.workspace = workspace
        self.counts = InstanceCounts(workspace, changes, part)
        self.work = Work()
        self._graph = workspace.graph
        self.declared = self._declarations(part)
        self.blocks = list(filter(self.counts.holds, self._graph.blocks))
        self.builds = 1.5 if self.counts.changing else 1.0
        """A plan with changes builds a third graph."""
        own_changes = replace(changes, planned=tuple(self.counts.planned))
        self.load = load or load_of(own_changes, workspace.engine, self.block_count)

        self.module_values = 0
        self._add_instances()
        self._add_modules()
        self._add_change(self.load)
        expressions = ExpressionWork(self._graph, self.counts, self.work)
        expressions.add(self.declared)
        self.reads = expressions.times

    @property
    def block_count(self) -> int:
        return max(len(self.blocks), len(self.counts.instances))

    def _declarations(self, part: Collection[str] | None) -> list[str]:
        """A part also holds the root's variables and locals that it needs."""
        graph = self._graph
        declared = [address for address, item in graph.declarations.items() if item.kind != "provider"]
        if part is None:
            return declared
        inside = [address for address in declared if root_unit(address) in part]
        shared = {address for address in declared if address.startswith(("var.", "local."))}
        starts = [
            expand_node(address) if graph.declarations[address].kind == "module" else address for address in inside
        ]
        needed = reachable(starts, lambda node: filter(shared.__contains__, graph.edges[node]))
        return list(dict.fromkeys((*inside, *filter(needed.__contains__, sorted(shared)))))

    def _cohorts(self) -> dict[tuple[str, str], list[Block]]:
        """The blocks by owner and provider. Small ones are gathered by module, as a state can hold 100,000 of them."""
        graph, counts = self._graph, self.counts
        in_modules: dict[tuple[str, str], list[Block]] = defaultdict(list)
        for block, item in counts.examples.items():
            in_modules[item.module, item.provider].append(block)
        for block in self.blocks:
            if block not in counts.examples:
                in_modules[graph.paths[block], graph.providers[block]].append(block)
        size = counts.instances.__getitem__
        cohorts: dict[tuple[str, str], list[Block]] = defaultdict(list)
        for (module, provider), blocks in in_modules.items():
            blocks.sort(key=size, reverse=True)
            large = list(takewhile(lambda block: size(block) >= LARGE_BLOCK, blocks))
            cohorts.update(((block, provider), [block]) for block in large)
            if small := blocks[len(large) :]:
                cohorts[module_path(module) or small[0], provider] += small
        return cohorts

    def _add_start(self, providers: Iterable[str]) -> None:
        configurations = dict.fromkeys(providers)
        plugins = {parse_provider(provider).type: cost_of(provider) for provider in configurations}
        seconds = sum(cost.start_seconds for cost in plugins.values())
        seconds += sum(cost_of(provider).configuration_seconds for provider in configurations)
        self.work.add(Origin("start"), "start", 1)
        self.work.add(Origin("start"), "provider_second", seconds)

    def _add_instances(self) -> None:
        counts, add = self.counts, self.work.add
        total, cohorts = counts.instances.total(), self._cohorts()
        self._add_start(provider for _, provider in cohorts)
        for (owner, provider), blocks in cohorts.items():
            origin = Origin("instances", owner)
            size = sum(map(counts.instances.__getitem__, blocks))
            stored = size - sum(map(counts.created.__getitem__, blocks)) if counts.created else size
            add(origin, "instance", size)
            add(origin, "provider_second", size * cost_of(provider).instance_seconds)
            add(origin, "stored_instance", stored)
            add(origin, "instance_pair", size * total)
            if len(blocks) == 1:
                add(origin, "sibling_pair", stored * counts.siblings(blocks[0]))
            add(Origin("blocks", owner), "block", len(blocks) * self.builds)

    def _add_modules(self) -> None:
        graph, copies, add = self._graph, self.counts.copies, self.work.add
        values: Counter[str] = Counter()
        for address in self.declared:
            if graph.declarations[address].kind in _VALUES:
                values[graph.paths[address]] += 1
        self.module_values = values.total() - values[""]
        nodes = values.total() + self.block_count + 2 * len(copies)
        outputs = sum(count * len(graph.outputs(path)) for path, count in copies.items())
        modules = copies.total()
        add(Origin("blocks"), "value", values[""] * self.builds)
        for path, count in copies.items():
            if path:
                origin = Origin("module-calls", path)
                add(origin, "call", self.builds)
                add(origin, "call_node", nodes * self.builds)
                add(origin, "value", values[path] * self.builds)
                add(origin, "module_instance", count)
                add(origin, "module_instance_pair", count * (modules + self.block_count))
                add(origin, "value_instance", count * values[path])
                add(origin, "output_instance", count * len(graph.outputs(path)))
                add(origin, "output_pair", count * len(graph.outputs(path)) * outputs)

    def _add_change(self, load: Load) -> None:
        origin, add, engine = Origin("change"), self.work.add, self.workspace.engine
        created = self.counts.created.total()
        changed = self.counts.changing.total() - created
        add(origin, "changed", changed)
        add(origin, "changed_pair", changed * self.counts.instances.total())
        add(origin, "skipped_pair", self._skipped_pairs())
        add(origin, "destroy_edge", load.destroy_edges)
        add(origin, "reduced_edge", load.destroy_edges * load.instances)
        if load.checks:
            searched = replace(load, blocks=self._searched_nodes())
            unchecked = replace(load, checks=0, walked_edges=0)
            add(origin, "check_second", estimate(engine, searched).seconds - estimate(engine, unchecked).seconds)

    def _skipped_pairs(self) -> int:
        """Changes in different instances of one module get no edge, but the engine looks at every pair to see that."""
        changing = self.counts.changing
        pairs = 0
        for item in {item.block: item for item in self.counts.planned if "[" in item.module}.values():
            path = module_path(item.module)
            awaited = sum(changing[block] for block in item.dependencies if split_block(block)[0] == path)
            pairs += changing[item.block] * awaited * (3 if item.action in REPLACING else 1)
        return pairs

    def _searched_nodes(self) -> int:
        """A search for a cycle also meets each module's two nodes, and the values that are used."""
        graph = self._graph
        read = {item.target for address in self.declared for item in graph.references.get(address, ())}
        values = sum(address in read and graph.declarations[address].kind in _VALUES for address in self.declared)
        return self.block_count + 2 * (len(self.counts.copies) - 1) + values
