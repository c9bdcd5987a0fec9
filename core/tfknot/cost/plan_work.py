"""Counts the engine's work on one plan, but for its change and for what follows from the graph's edges."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from tfknot.addrs import Resource, kind_of, module_of, module_path, parse_provider, root_unit
from tfknot.cost.change import VALUE_KINDS
from tfknot.cost.expressions import ExpressionWork
from tfknot.cost.instances import InstanceCounts
from tfknot.cost.rates import provider_cost
from tfknot.cost.work import Origin, Work
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import WorkspaceGraph

LARGE_BLOCK = 20


class PlanWork:
    """The work on instances, modules and expressions that is done whether or not they change."""

    def __init__(self, workspace: WorkspaceGraph, changes: ChangeSet, part: Collection[str] | None) -> None:
        self.workspace = workspace
        self.counts = InstanceCounts(workspace, changes, part)
        self.work = Work()
        self._graph = workspace.graph
        self.declared = self._declarations(part)
        self.blocks = list(filter(self.counts.holds, self._graph.blocks))
        self.builds = 1.5 if self.counts.changing else 1.0
        """A plan with changes builds a third graph."""
        self.module_values = 0
        self._add_instances()
        self._add_modules()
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
        shared = {address for address in declared if kind_of(address) in ("var", "local") and not module_of(address)}
        starts = [
            expand_node(address) if graph.declarations[address].kind == "module" else address for address in inside
        ]
        needed = reachable(starts, lambda node: filter(shared.__contains__, graph.edges[node]))
        return list(dict.fromkeys((*inside, *filter(needed.__contains__, sorted(shared)))))

    def _by_owner(self) -> dict[tuple[str, str], list[Resource]]:
        """The blocks by owner and provider. Small ones are gathered by module, as a state can hold 100,000 of them."""
        graph, counts = self._graph, self.counts
        in_modules: dict[tuple[str, str], list[Resource]] = defaultdict(list)
        for block, item in counts.examples.items():
            in_modules[item.module, item.provider].append(block)
        for block in self.blocks:
            if block not in counts.examples:
                in_modules[graph.paths[block], graph.providers[block]].append(block)
        large = {block for block, size in counts.instances.items() if size >= LARGE_BLOCK}
        owned: dict[tuple[str, str], list[Resource]] = defaultdict(list)
        for (module, provider), blocks in in_modules.items():
            if not (module and large.isdisjoint(blocks)):
                blocks.sort(key=counts.instances.__getitem__, reverse=True)
                owned.update(((block, provider), [block]) for block in blocks if block in large)
                blocks[:] = [block for block in blocks if block not in large]
            if blocks:
                owned[module_path(module) or blocks[0], provider] += blocks
        return owned

    def _add_start(self, providers: Iterable[str]) -> None:
        configurations = dict.fromkeys(providers)
        plugins = {parse_provider(provider).type: provider_cost(provider) for provider in configurations}
        seconds = sum(cost.start_seconds for cost in plugins.values())
        seconds += sum(provider_cost(provider).configuration_seconds for provider in configurations)
        self.work.add(Origin("start"), "start", 1)
        self.work.add(Origin("start"), "provider_second", seconds)

    def _add_instances(self) -> None:
        counts, add = self.counts, self.work.add
        total, owned = counts.instances.total(), self._by_owner()
        self._add_start(provider for _, provider in owned)
        for (owner, provider), blocks in owned.items():
            origin = Origin("instances", owner)
            size = sum(map(counts.instances.__getitem__, blocks))
            stored = size - sum(map(counts.created.__getitem__, blocks)) if counts.created else size
            add(origin, "instance", size)
            add(origin, "provider_second", size * provider_cost(provider).instance_seconds)
            add(origin, "stored_instance", stored)
            add(origin, "instance_pair", size * total)
            if len(blocks) == 1:
                add(origin, "sibling_pair", stored * counts.siblings(blocks[0]))
            add(Origin("blocks", owner), "block", len(blocks) * self.builds)

    def _add_modules(self) -> None:
        graph, copies, add = self._graph, self.counts.copies, self.work.add
        values: Counter[str] = Counter()
        for address in self.declared:
            if graph.declarations[address].kind in VALUE_KINDS:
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
