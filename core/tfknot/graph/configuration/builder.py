"""The graph of a configuration: one node for each block and value, however it is indexed."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec.structs import replace

from tfknot.addrs import (
    Key,
    Resource,
    enclosing_modules,
    is_managed,
    is_within,
    join,
    kind_of,
    label_of,
    parent_module,
    split_module,
)
from tfknot.engine import Engine
from tfknot.errors import NotMechanicalError
from tfknot.graph.configuration.nodes import (
    RESOURCE_KINDS,
    ConfigurationNode,
    TriggerKind,
    close_node,
    expand_node,
    validation_node,
)
from tfknot.graph.configuration.providers import ProviderResolver
from tfknot.graph.edges import Edge, Why
from tfknot.graph.walks import ReachableMarks, components, reachable
from tfknot.grouping import grouped
from tfknot.model import Configuration, Declaration, Objects, Reference


class ConfigurationGraph:
    """The graph that the engine builds from a configuration, with the reason for each edge.

    `edges[x][y]` says why x waits for y. Both are keys of `nodes`; a block's key is its address.
    """

    def __init__(
        self,
        configuration: Configuration,
        engine: Engine,
        providers_in_use: Collection[str] = (),
        *,
        applying: bool = False,
    ) -> None:
        self.configuration = configuration
        self.engine = engine
        self.nodes: dict[str, ConfigurationNode] = {}
        self.edges: dict[str, dict[str, Edge]] = {}
        self.declarations: dict[str, Declaration] = {}
        """By absolute address; a module call's is its module path."""
        self.paths: dict[str, str] = {}
        """The module in which each declaration stands."""
        self.references: dict[str, list[Reference]] = {}
        """What each node reads, with `target` made absolute."""
        self.providers: dict[Resource, str] = {}
        self.missing_modules: list[str] = []
        self._outputs: dict[str, list[str]] = defaultdict(list)
        self._arguments: dict[tuple[str, str], list[Reference]] = defaultdict(list)
        """By module call and variable."""
        self._action_providers: dict[str, str] = {}
        self._called_providers: list[str] = []
        self._providers_in_use = providers_in_use
        self._resolver = ProviderResolver(configuration, engine, providers_in_use)

        self._add_declarations()
        self._add_imports()
        self._add_providers(providers_in_use)
        for node in self.references:
            self._connect_references(node)
        self._connect_modules()
        self.triggering = [block for block in self.providers if self.declarations[block].action_triggers]
        """The blocks that trigger actions."""
        if engine.behaviour.triggers_are_nodes:
            for kind in ("trigger-before", "trigger-after") if applying else ("trigger",):
                self._add_triggers(kind)

        self.blocks = list(self.providers)
        self._positions: dict[str, int] = {block: position for position, block in enumerate(self.blocks)}
        self.reach = ReachableMarks(self.edges.__getitem__, self.bit)
        """The blocks that a node is or waits for, as bits."""
        self._decoded: dict[int, tuple[Resource, ...]] = {}

    @cached_property
    def applying(self) -> "ConfigurationGraph":
        """The configuration's part of the apply graph. Only action triggers make it differ."""
        if not self.triggering:
            return self
        return ConfigurationGraph(self.configuration, self.engine, self._providers_in_use, applying=True)

    @cached_property
    def forgets(self) -> dict[str, tuple[int, bool]]:
        """For what each `removed` block names: the block's rank, of which the lowest wins, and whether objects stay."""
        found: dict[str, tuple[int, bool]] = {}
        for path, module in self.configuration.modules.items():
            for names, forgets in (
                (module.forgotten, True),
                (module.destroyed, False),
                (module.removed_by_default, self.engine.behaviour.removed_forgets_by_default),
            ):
                for name in filter(None, names):
                    found.setdefault(join(path, name), (len(found), forgets))
        return found

    def is_forgotten(self, item: Objects, *, is_declared: bool) -> bool:
        """Whether removing these objects leaves the real ones alone. `is_declared` says that their block stays."""
        if is_declared:
            declaration = self.declarations.get(item.block)
            return item.skip_destroy or (declaration is not None and declaration.skip_destroy)
        # A `removed` block is the later word, so it overrides what the state records.
        said = [self.forgets[name] for name in (item.block, *enclosing_modules(item.block)) if name in self.forgets]
        return min(said)[1] if said else item.skip_destroy

    def written_in(self, key: str) -> tuple[str, str]:
        """The module and the declaration that hold a node's references. A module's variable has them in its call."""
        node = self.node(key)
        if node.address not in self.declarations:
            raise NotMechanicalError
        path = self.paths[node.address]
        if node.kind == "variable" and path:
            return parent_module(path), self.declarations[path].name
        return path, self.declarations[node.address].name

    def bit(self, node: str) -> int:
        return 1 << self._positions[node] if node in self._positions else 0

    def bits(self, nodes: Iterable[str]) -> int:
        return sum(map(self.bit, set(nodes)))

    def blocks_in(self, bits: int) -> tuple[Resource, ...]:
        if bits not in self._decoded:
            digits = f"{bits:b}"[::-1]
            found, position = [], digits.find("1")
            while position >= 0:
                found.append(self.blocks[position])
                position = digits.find("1", position + 1)
            self._decoded[bits] = tuple(found)
        return self._decoded[bits]

    def dependencies(self, node: str) -> tuple[Resource, ...]:
        """What the engine would store: every block that the node waits for, directly or not."""
        return self.blocks_in(self.reach(node) & ~self.bit(node)) if node in self.edges else ()

    def carried_references(self, node: str) -> list[Reference]:
        """Those that the node has in the apply graph. The rest only its changing instances have."""
        references = self.references.get(node, [])
        if self.engine.behaviour.blocks_carry_references or node not in self.providers:
            return references
        return [item for item in references if item.via in ("count", "for_each")]

    def ancestry(self, changing: Collection[str]) -> Callable[[str], tuple[Resource, ...]]:
        """As `dependencies`, but in the apply graph, where only these blocks have instances."""
        if self.engine.behaviour.blocks_carry_references:
            return self.dependencies

        def awaited(node: str) -> Iterable[str]:
            if node in changing or node not in self.providers:
                return self.edges[node]
            referred = (target for item in self.carried_references(node) for target in self.targets(item))
            return [*referred, *(target for target, edge in self.edges[node].items() if not edge.reference)]

        reach = ReachableMarks(awaited, self.bit)
        return lambda node: self.blocks_in(reach(node) & ~self.bit(node)) if node in self.edges else ()

    def waits_for(self, node: str, block: str) -> bool:
        return node in self.edges and node != block and bool(self.reach(node) & self.bit(block))

    @cached_property
    def components(self) -> list[list[str]]:
        """Nodes that wait for each other share an entry, and each entry comes after all that it waits for."""
        return list(components(self.edges, self.edges.__getitem__))

    @cached_property
    def managed_bits(self) -> int:
        return self.bits(filter(is_managed, self.blocks))

    @cached_property
    def literal_keys(self) -> dict[str, set[Key]]:
        """The instance keys that references spell out, by block."""
        keyed = (item for references in self.references.values() for item in references if item.key is not None)
        return {block: set(keys) for block, keys in grouped((item.target, item.key) for item in keyed).items()}

    @cached_property
    def waiters(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {node: [] for node in self.edges}
        for node, targets in self.edges.items():
            for target in targets:
                found[target].append(node)
        return found

    @cached_property
    def declaring(self) -> list[Resource]:
        """The resources that set create_before_destroy themselves."""
        return [block for block in self.blocks if self.declarations[block].create_before_destroy]

    @cached_property
    def create_before_destroy(self) -> Collection[str]:
        """Nodes that a create_before_destroy block is, or waits for."""
        return reachable(self.declaring, self.edges.__getitem__)

    def covers(self, block: str) -> bool:
        """Whether the module that would declare this block was read."""
        return bool(self.configuration.modules) and not any(is_within(block, path) for path in self.missing_modules)

    def node(self, key: str) -> ConfigurationNode:
        """A block that only the state knows counts as a resource."""
        return self.nodes.get(key) or ConfigurationNode("resource", *split_module(key))

    def origin(self, key: str) -> str:
        item = self.declarations.get(self.node(key).address)
        return f"{item.file}:{item.line}" if item and item.file else ""

    def targets(self, reference: Reference) -> list[str]:
        """The nodes that an absolute reference waits for."""
        item = self.declarations.get(reference.target)
        if item is None:
            return []
        if item.has_conditions and (validation := validation_node(reference.target)) in self.edges:
            return [reference.target, validation]
        if item.kind != "module":
            return [reference.target]
        module = reference.target
        if reference.path and not reference.dynamic:
            output = join(module, "output", reference.path[0])
            if output in self.edges:
                return [output]
            if module in self.missing_modules:
                return [expand_node(module)]
            if not self.engine.behaviour.missing_output_means_module:
                return []
        return [expand_node(module), close_node(module), *self.outputs(module)]

    def missing_output(self, reference: Reference) -> str | None:
        """The output that a reference names, if its module has none such."""
        call = self.declarations.get(reference.target)
        if call is None or call.kind != "module" or not reference.path or reference.target in self.missing_modules:
            return None
        # Straight after a call with for_each, a name is an instance's key.
        if call.repetition and reference.key is None and not reference.dynamic:
            return None
        return None if join(reference.target, "output", reference.path[0]) in self.edges else reference.path[0]

    def outputs(self, module: str) -> list[str]:
        return self._outputs.get(module, [])

    def _add_declarations(self) -> None:
        for path, module in self.configuration.modules.items():
            for item in module.declarations.values():
                if item.kind == "provider":
                    continue
                address = join(path, item.name)
                self.declarations[address] = item
                self.paths[address] = path
                if item.kind == "module":
                    self._add_call(address, path, item)
                elif item.kind == "variable":
                    self._add_variable(address, path, item)
                else:
                    self._add_node(ConfigurationNode(item.kind, path, item.name), path, item.references)
                if item.kind == "output":
                    self._outputs[path].append(address)
                elif item.kind == "action":
                    self._action_providers[address] = self._resolver.resolve(path, item.provider)
                elif item.kind in RESOURCE_KINDS:
                    self.providers[Resource(address)] = self._resolver.resolve(path, item.provider)

    def _add_imports(self) -> None:
        for path, module in self.configuration.modules.items():
            for name, references in module.imports.items():
                if (block := join(path, name)) in self.providers:
                    counts = self.engine.behaviour.import_keys_refer
                    kept = (replace(item, via="import") for item in references if counts or item.via != "import_key")
                    self.references[block] += self._absolute(path, kept)

    def _add_triggers(self, kind: TriggerKind) -> None:
        """A node for each action that an `action_trigger` block lists, whether or not it will run.

        In the plan graph each comes after its resource. In the apply graph one with a `before_` event comes first:

            plan:    trigger ──▶ resource, action
            apply:   resource ──▶ trigger (before) ──▶ action          trigger (after) ──▶ resource, action
        """
        for block in self.triggering:
            path, earlier = self.paths[block], None
            for position, trigger in enumerate(self.declarations[block].action_triggers):
                if not {"trigger": True, "trigger-before": trigger.before, "trigger-after": trigger.after}[kind]:
                    continue
                node = ConfigurationNode(kind, path, trigger.references[0].target, block, position)
                self._add_node(node, path, trigger.references)
                self._connect_references(node.key)
                edges = self.edges[node.key]
                if earlier:
                    edges[earlier] = Edge(Why.EARLIER_ACTION)
                if kind == "trigger-before":
                    self.edges[block][node.key] = Edge(Why.ACTION_FIRST)
                else:
                    edges[block] = Edge(Why.RESOURCE_FIRST)
                if path:
                    edges[expand_node(path)] = Edge(Why.MODULE_START)
                    self.edges[close_node(path)][node.key] = Edge(Why.MODULE_END)
                earlier = node.key

    def _add_node(self, node: ConfigurationNode, scope: str, references: Iterable[Reference]) -> None:
        """`scope` is the module in which the references are written."""
        key = node.key
        self.nodes[key] = node
        self.edges[key] = {}
        self.references[key] = list(self._absolute(scope, references)) if references else []

    def _absolute(self, scope: str, references: Iterable[Reference]) -> Iterator[Reference]:
        for reference in references:
            if kind_of(reference.target) != "provider":
                yield replace(reference, target=f"{scope}.{reference.target}") if scope else reference
            elif self.engine.behaviour.functions_need_provider:
                provider = self._resolver.resolve(scope, reference.target)
                self._called_providers.append(provider)
                yield replace(reference, target=provider)

    def _add_call(self, module: str, path: str, call: Declaration) -> None:
        installed = module in self.configuration.modules
        start = ConfigurationNode("module-start", path, call.name)
        end = start._replace(kind="module-end")
        self._add_node(start, path, (item for item in call.references if item.via != "value"))
        # With no variables to receive the arguments, only the end of the module is known to wait for them.
        self._add_node(end, path, (item for item in call.references if item.via == "value" and not installed))
        for item in call.references:
            if item.via == "value" and item.into:
                self._arguments[module, item.into[0]].append(item)
        if not installed:
            self.missing_modules.append(module)

    def _add_variable(self, node: str, path: str, variable: Declaration) -> None:
        name = label_of(variable.name)
        given = self._arguments.get((path, name), ())
        own = ConfigurationNode("variable", path, variable.name)
        self._add_node(own, parent_module(path), [replace(item, into=item.into[1:]) for item in given])
        if variable.has_conditions and self.engine.behaviour.validations_are_nodes:
            validation = own._replace(kind="validation")
            self._add_node(validation, path, (item for item in variable.references if item.target != variable.name))
            self.edges[validation.key][node] = Edge(Why.VALIDATES)

    def _add_providers(self, in_use: Collection[str]) -> None:
        """The engine drops a provider configuration that nothing uses."""
        users = self.providers | self._action_providers
        # A provider's own arguments can call functions, so the last list can grow on the way.
        for provider in itertools.chain(users.values(), in_use, self._called_providers):
            if provider in self.nodes:
                continue
            path, item = self._resolver.declared.get(provider, ("", None))
            self._add_node(ConfigurationNode("provider", path, provider), path, item.references if item else ())
            if item:
                self.declarations[provider] = item
                self.paths[provider] = path
        for user, provider in users.items():
            self.edges[user][provider] = Edge(Why.PROVIDER)

    def _connect_references(self, node: str) -> None:
        edges = self.edges[node]
        for reference in self.references[node]:
            if reference.via == "destroy-provisioner":
                continue
            for target in self.targets(reference):
                if target != node and target not in edges:
                    edges[target] = Edge(Why.REFERENCE, reference)

    def _connect_modules(self) -> None:
        to_start, to_end = Edge(Why.MODULE_START), Edge(Why.MODULE_END)
        ends = {path: (expand_node(path), close_node(path)) for path in self.configuration.modules}
        for path, node in self._contents():
            item = self.declarations.get(node)
            first, last = (expand_node(node), close_node(node)) if item and item.kind == "module" else (node, node)
            if first != last:
                self.edges[last].setdefault(first, to_start)
            if path:
                start, end = ends[path]
                self.edges[first].setdefault(start, to_start)
                is_check = item is not None and (item.kind == "check" or bool(item.check))
                if self.engine.behaviour.modules_wait_for_checks or not is_check:
                    self.edges[end][last] = to_end

    def _contents(self) -> Iterator[tuple[str, str]]:
        for node, path in self.paths.items():
            yield path, node
            if self.declarations[node].has_conditions and validation_node(node) in self.edges:
                yield path, validation_node(node)


# A graph holds its modules, so that their identity is not given to others while the entry lasts.
_in_use: WeakValueDictionary[tuple[int, Engine, frozenset[str]], ConfigurationGraph] = WeakValueDictionary()


def shared_graph(configuration: Configuration, engine: Engine, providers_in_use: Collection[str]) -> ConfigurationGraph:
    """For callers that leave it as it is. A prediction, its what-ifs and their reports then build it only once."""
    key = id(configuration.modules), engine, frozenset(providers_in_use)
    graph = _in_use.get(key) or ConfigurationGraph(configuration, engine, providers_in_use)
    if graph.configuration is not configuration:
        # Only what lies beside the modules differs, such as an evaluation, and that changes no edge.
        graph = copy.copy(graph)
        graph.configuration = configuration
        vars(graph).pop("applying", None)
    _in_use[key] = graph
    return graph
