"""Counts the engine's work on one plan, but for what follows from the graph's edges (`ordering.py`)."""

from collections import Counter, defaultdict
from collections.abc import Collection
from operator import mul

from msgspec.structs import replace

from tfknot.formats.addresses import parse_provider, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.size.cost import Load, estimate
from tfknot.graph.size.counting import load_of
from tfknot.graph.timing.evaluation import Evaluation
from tfknot.graph.timing.expansion import Expansion, root_unit
from tfknot.graph.timing.providers import cost_of
from tfknot.graph.timing.work import Origin, Work
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace

_VALUES = ("variable", "local", "output")


class Tally:
    def __init__(self, workspace: Workspace, changes: ChangeSet, part: Collection[str] | None = None) -> None:
        self.workspace = workspace
        self.expansion = Expansion(workspace, changes, part)
        self.work = Work()
        self._graph = workspace.graph
        self.declared = self._declarations(part)
        self.blocks = [block for block in self._graph.blocks if self.expansion.holds(block)]
        self.builds = 1.5 if self.expansion.changing else 1.0
        """A plan with changes builds a third graph."""
        self.load = load_of(replace(changes, planned=tuple(self.expansion.planned)), workspace.engine, self.block_count)

        self.module_values = 0
        self._providers = {item.block: item.provider for item in self.expansion.objects}
        self._providers |= {item.block: item.provider for item in self.expansion.planned}
        self._providers |= {block: self._graph.providers[block] for block in self.blocks}
        self._add_start()
        self._add_instances()
        self._add_modules()
        self._add_change(self.load)
        evaluation = Evaluation(self._graph, self.expansion, self.work)
        evaluation.add(self.declared)
        self.evaluations = evaluation.times

    @property
    def block_count(self) -> int:
        return max(len(self.blocks), len(self.expansion.instances))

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

    def _add_start(self) -> None:
        configurations = dict.fromkeys(self._providers.values())
        plugins = {parse_provider(provider).type: cost_of(provider) for provider in configurations}
        seconds = sum(cost.start_seconds for cost in plugins.values())
        seconds += sum(cost_of(provider).configuration_seconds for provider in configurations)
        self.work.add(Origin("start"), "start", 1)
        self.work.add(Origin("start"), "provider_second", seconds)

    def _add_instances(self) -> None:
        expansion, add = self.expansion, self.work.add
        total = expansion.instances.total()
        # Single resources are gathered by their module, as a state can hold a hundred thousand.
        members: dict[str, list[Block]] = defaultdict(list)
        for block in self._providers:
            members[block if expansion.instances.get(block, 0) > 1 else split_block(block)[0] or block].append(block)
        for address, blocks in members.items():
            origin = Origin("instances", address)
            sizes = [expansion.instances.get(block, 0) for block in blocks]
            size = sum(sizes)
            costs = (cost_of(self._providers[block]).instance_seconds for block in blocks)
            add(origin, "instance", size)
            add(origin, "provider_second", sum(map(mul, sizes, costs)))
            add(origin, "stored_instance", size - sum(expansion.created.get(block, 0) for block in blocks))
            add(origin, "instance_pair", size * total)
            if sizes[0] > 1:
                add(origin, "sibling_pair", size * expansion.siblings(address))
            add(Origin("blocks", address), "block", len(blocks) * self.builds)

    def _add_modules(self) -> None:
        graph, copies, add = self._graph, self.expansion.copies, self.work.add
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
        created = self.expansion.created.total()
        add(origin, "changed", self.expansion.changing.total() - created)
        add(origin, "destroy_edge", load.destroy_edges)
        add(origin, "reduced_edge", load.destroy_edges * load.instances)
        unchecked = replace(load, checks=0, walked_edges=0)
        add(origin, "check_second", estimate(engine, load).seconds - estimate(engine, unchecked).seconds)
