"""Walks one configuration over a state in the engine's order, and decides what happens to each instance."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from tfknot.addrs import Resource, is_managed, join, label_of
from tfknot.engine import Engine
from tfknot.graph.state.moves import find_moves
from tfknot.graph.walks import reachable
from tfknot.hcl.parser import parse_expression
from tfknot.hcl.syntax import Body
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope, literal_value
from tfknot.lang.types import Primitive, Type
from tfknot.lang.values import HoldsValues, Unseen, UnseenCause, Value, identical, unseen
from tfknot.options import Limits
from tfknot.planning.prediction.context import Adopt, Evaluated, Revision, WalkContext
from tfknot.planning.prediction.expansion import (
    SINGLE,
    Expansion,
    Repetition,
    UnknownInstancesError,
    expansion_of,
    guessed,
    repetition_of,
    too_many_instances,
)
from tfknot.planning.prediction.files import RepositoryFiles
from tfknot.planning.prediction.imports import Imports
from tfknot.planning.prediction.managed import ManagedResources
from tfknot.planning.prediction.modules import ModuleScope, ModuleTree
from tfknot.planning.prediction.outcomes import Outcomes
from tfknot.planning.prediction.plan_graph import PlanGraph, Visit
from tfknot.planning.prediction.provider_instances import Providers
from tfknot.planning.prediction.reads import DataSources
from tfknot.planning.prediction.removals import plan_deposed, plan_removals
from tfknot.planning.prediction.secret_keys import HIDDEN, Secrecy
from tfknot.planning.prediction.sensitivity import remarked
from tfknot.planning.prediction.stored import StoredIndex, StoredInstance
from tfknot.planning.prediction.variables import Ready
from tfknot.planning.scenario import Scenario

VALUE_KINDS = ("variable", "local", "output", "resource", "data", "ephemeral")


class Setting(HoldsValues, frozen=True, kw_only=True):
    """What stays the same from the base to the new configuration."""

    engine: Engine
    limits: Limits
    instances: Sequence[StoredInstance] = ()
    workspace: str = ""
    folder: Path | None = None
    """The root module's, where it is on disk."""
    sensitive_variables: frozenset[str] = frozenset()
    """The root module's, in either revision: a change cannot bring a secret out by taking its mark away."""
    provider_tables: Path | None = None
    """The folder of learnt tables."""
    providers_in_use: Collection[str] = ()
    """Those that the state names."""

    @property
    def root(self) -> str:
        """The root module's absolute path."""
        return os.path.abspath(self.folder) if self.folder else "/workspace"  # noqa: PTH100 - links stay as named


class Walk:
    """One pass over a configuration, which plans each instance for one scenario."""

    def __init__(
        self,
        setting: Setting,
        revision: Revision,
        scenario: Scenario,
        base: Evaluated | None,
        *,
        is_base: bool = False,
        secrecy: Secrecy | None = None,
        reads_at_once: bool = False,
        adopt: Adopt | None = None,
    ) -> None:
        self.loaded = revision.loaded
        self.cut = scenario.cut
        self.base_modules = base.revision.loaded.modules if base else {}
        self.uses_workspace = False
        self.keys: dict[str, None] = {}
        """Those of every for_each."""
        self.computed_keys: dict[str, None] = {}
        """Those of a for_each that may have read the state or a sensitive variable."""
        self.marked: list[Value] = []
        """The values that the configuration calls sensitive."""
        self.marking: list[str] = []
        """The nodes that hold one of them."""
        self.outputs: dict[str, Value] = {}
        """Those of the root module."""
        tree = self.loaded.tree
        hides = bool(secrecy and setting.sensitive_variables)
        self._files = RepositoryFiles(tree, setting.root, setting.limits, hides_variables=hides) if tree else None
        # Whatever nonsensitive() is given has a mark, though maybe one that tfknot cannot see.
        marks = {"sensitive": self._mark, "nonsensitive": self._unmark}
        self.environment = Environment(setting.engine, self._files, setting.limits, marks, self.loaded.parser.syntax)
        self._setting = setting
        self.variables = revision.variables
        self._instance_count = 0
        self.modules = ModuleTree(self)
        self.expansions: dict[tuple[str, str], Expansion] = {}
        """By module instance and name."""
        self.visited: list[Visit] = []
        self.stopped: set[str] = set()
        """The nodes at which the engine's plan stops, and those that wait for them."""

        self.configuration = scenario.without_removed(self.loaded.configuration)
        instances = {item.address: item for item in setting.instances}
        moves = find_moves(instances, self.configuration, setting.engine)
        stored = StoredIndex({moves.get(address, address): item for address, item in instances.items()})
        providers = {block: next(stored.instances(block))[1].objects.provider for block in stored.blocks}
        plan_graph = PlanGraph(
            self.configuration,
            setting.engine,
            {block: provider for block, provider in providers.items() if is_managed(block)},
            setting.providers_in_use,
        )
        targeted = plan_graph.targeted(scenario.targets) if scenario.targets else None
        edges = plan_graph.graph.edges
        self._wanted: Collection[str] | None = targeted.kept if targeted else None
        """The nodes to visit; None for all."""
        if scenario.only_actions_of and not targeted:
            self._wanted = reachable(scenario.only_actions_of, lambda node: edges.get(node, ()))
        evaluated = Evaluated(revision)
        self.context = WalkContext(
            environment=self.environment,
            plan_graph=plan_graph,
            stored=stored,
            providers=Providers(self.loaded, self.modules.at, setting.provider_tables),
            scenario=scenario,
            targeted=targeted,
            outcomes=Outcomes(plan_graph.graph),
            create_before_destroy=plan_graph.create_before_destroy(targeted),
            imports=Imports(self.loaded, self.modules.at, setting.limits),
            evaluated=evaluated,
            base=evaluated if is_base else base,
            remarked=remarked(plan_graph.graph, revision.marks, base.revision.marks) if base else {},
            secrecy=secrecy,
            reads_at_once=reads_at_once,
            adopt=adopt,
        )
        self._managed = ManagedResources(self.context)
        self._data = DataSources(self.context)

    def run(self) -> None:
        """Values are worked out on demand. Going through them in the graph's order keeps the recursion shallow."""
        plan_graph = self.context.plan_graph
        if plan_graph.has_cycle:
            return
        stopped = self.stopped
        with self.environment.memory:
            for block in filter(self._is_wanted, plan_graph.orphans):
                plan_removals(self.context, block, modules=None)
            for visit in plan_graph.visits():
                marked = len(self.marked)
                is_cut_off = bool(stopped) and not stopped.isdisjoint(plan_graph.graph.edges[visit.node])
                if is_cut_off or (self._is_wanted(visit.node) and not self._visit(visit)):
                    stopped.add(visit.node)
                if len(self.marked) > marked:
                    self.marking.append(visit.node)
            plan_deposed(self.context, stopped)

    def _is_wanted(self, node: str) -> bool:
        return self._wanted is None or node in self._wanted

    def _visit(self, visit: Visit) -> bool:
        """False where the engine's plan would stop here."""
        declaration = visit.declaration
        self.visited.append(visit)
        try:
            if visit.starts_module:
                self.modules.at(visit.starts_module)
            if declaration is None or declaration.kind not in VALUE_KINDS:
                return True
            for module in self.modules.at(visit.path):
                value = module.value(declaration.name)
                if declaration.kind == "output" and not visit.path:
                    self.outputs[label_of(declaration.name)] = value
        except UnknownInstancesError as error:
            self.context.outcomes.unplannable.append(str(error))
            return False
        if declaration.kind == "resource":
            modules = {module.address for module in self.modules.at(visit.path)}
            plan_removals(self.context, Resource(visit.node), modules)
        return True

    def resource(self, module: ModuleScope, name: str, body: Body) -> Value:
        expansion = self.expand(module, name, body)
        planner = self._managed.plan if body.type == "resource" else self._data.read
        return planner(module, name, body, expansion)

    def expand(self, module: ModuleScope, name: str, body: Body) -> Expansion:
        repetition, attribute = repetition_of(body)
        expansion, most = SINGLE, self._setting.limits.instances
        if attribute:
            try:
                found = expansion_of(module.scope, repetition, attribute)
            except UnknownInstancesError:
                if not self.context.scenario.removed:
                    raise UnknownInstancesError(join(module.path, name)) from None
                found = unseen(UnseenCause("expression", f"the {repetition} of {join(module.path, name)}"))
            expansion = self._guess(module, name, repetition, found) if isinstance(found, Unseen) else found
        if repetition == "for_each":
            self._note_keys(join(module.path, name), expansion)
        self._instance_count += len(expansion.items)
        if self._instance_count > most:
            raise too_many_instances(most)
        self.expansions[module.address, name] = expansion
        return expansion

    def _note_keys(self, address: str, expansion: Expansion) -> None:
        keys = dict.fromkeys(key for key in expansion.items if isinstance(key, str))
        self.keys |= keys
        has_read_secrets = self.marked or (self._files and self._files.has_read_variables)
        if has_read_secrets or self.context.plan_graph.repeats_over_blocks(address):
            self.computed_keys |= keys

    def _guess(self, module: ModuleScope, name: str, repetition: Repetition, hidden: Unseen) -> Expansion:
        context = self.context
        context.outcomes.notice(hidden)
        context.evaluated.unseen_repetitions[module.address, name] = hidden
        are_kept = bool(context.base and identical(context.base.unseen_repetitions.get((module.address, name)), hidden))
        block = Resource(join(module.path, name))
        keys = context.stored.module_keys.get((module.address, name)) or context.stored.of(block, module.address)
        # Where nothing is stored, instances can only be created, and the doubt on them says all.
        if not are_kept and (keys or hidden.may_be_unknown or any(cause.kind != "read" for cause in hidden.causes)):
            context.outcomes.unseen_instances.update(hidden.causes)
        return guessed(repetition, hidden, keys, are_kept=are_kept)

    def root_variable(self, name: str, body: Body, kind: Type, scope: Scope) -> Value:
        value = self._given(name, body, kind, scope)
        return self.sensitive(value) if name in self._setting.sensitive_variables else value

    def _given(self, name: str, body: Body, kind: Type, scope: Scope) -> Value:
        given = self.variables.get(name)
        if given is None and "default" in body.attributes:
            return scope.evaluate(body.attributes["default"].expression, {})
        if given is None:
            return unseen(UnseenCause("variable", name))
        if given.value is None:
            return unseen(UnseenCause("variable", name), "as it was last applied")
        if isinstance(given.value, Ready):
            return given.value.value
        if not isinstance(given.value, str):
            return literal_value(scope, given.value)
        # From a flag or the environment, only a variable of a complex type is read as an expression.
        if "type" not in body.attributes or (isinstance(kind, Primitive) and kind is not Primitive.ANY):
            return given.value
        return literal_value(scope, parse_expression(given.value, f"{given.origin} {name}", self._setting.limits))

    def sensitive(self, value: Value) -> Value:
        self.marked.append(value)
        return unseen(HIDDEN) if self.context.secrecy else value

    def _mark(self, *arguments: Value) -> Value:
        if len(arguments) != 1:
            raise EvaluationError("sensitive and nonsensitive take one argument")
        return self.sensitive(arguments[0])

    def _unmark(self, *arguments: Value) -> Value:
        return self._mark(*arguments)

    def ambient(self, kind: str, name: str) -> Value:
        if kind == "path" and name in ("root", "cwd"):
            return "." if name == "root" else self._setting.root
        if kind != "path" and name in ("workspace", "env"):
            self.uses_workspace = True
            return self._setting.workspace
        if kind != "path" and name == "applying":
            return False
        raise EvaluationError(f"{kind}.{name} is not known")

    def notice(self, value: Value) -> None:
        self.context.outcomes.notice(value)
