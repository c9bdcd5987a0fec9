"""Brings a caller's inputs together as one workspace, and says what they cannot show."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tfknot import report
from tfknot.graph.configuration.builder import shared_graph
from tfknot.graph.configuration.cycles import ConfigurationCycles, find_configuration_cycles
from tfknot.graph.configuration.rejections import lost_providers, rejections
from tfknot.graph.gaps import missing_outputs
from tfknot.graph.state.moves import after_moves
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.messages import FAILING_EXPRESSIONS
from tfknot.model import Artifact, Configuration, Diagnostic, Plan, Prediction, State
from tfknot.wording import listed

_FOR_WANT_OF_A_BLOCK = (
    "undeclared-reference",
    "undeclared-depends-on",
    "undeclared-provider",
    "provider-removed",
    "provider-mismatch",
    "nothing-to-override",
    "import-without-target",
)
_UNKNOWN_TO_ENGINE = ("unsupported-setting", "undefined-function")


@dataclass(frozen=True)
class Evidence:
    """The state, the configuration and the plan that a result rests on, as graphs."""

    artifact: Artifact
    workspace: WorkspaceGraph
    """For a plan, with the refreshed state."""
    before_refresh: WorkspaceGraph
    """With the state as it is stored, from which any other plan would start."""
    starting_state: StoredGraph
    configuration_age: float | None
    is_proposed: bool = False
    """The configuration is the state's next one."""
    given: Configuration | None = None
    """The configuration before a what-if removed anything from it, which leaves references to what is gone."""
    is_edited: bool = False
    """A fix has edited the configuration, so no engine has seen it."""

    def with_workspace(self, workspace: WorkspaceGraph) -> "Evidence":
        if workspace is self.before_refresh:
            return self
        return dataclasses.replace(self, workspace=workspace, before_refresh=workspace, is_edited=False)

    @property
    def is_unchecked(self) -> bool:
        """Whether the engine could still reject the configuration for a reason that tfknot can see."""
        return self.before_refresh.graph.configuration.complete and (self.is_edited or not self._has_passed)

    @property
    def _has_passed(self) -> bool:
        """The engine accepted a kept configuration, and that of a saved plan that did not fail."""
        return self.workspace.outdated or bool(self.plan and not self.plan.errored and not self.prediction)

    @property
    def is_failed_plan(self) -> bool:
        """The engine itself marked the saved plan as failed."""
        return bool(self.plan and self.plan.errored and not self.prediction)

    @cached_property
    def configuration_cycles(self) -> ConfigurationCycles:
        if not self.is_unchecked:
            return ConfigurationCycles(self.before_refresh.graph)
        return find_configuration_cycles(self.before_refresh, self.plan if self.prediction else None)

    @cached_property
    def rejections(self) -> list[Diagnostic]:
        if not self.is_unchecked:
            return []
        workspace, configuration = self.workspace, self.given or self.workspace.graph.configuration
        has_next = self.is_proposed and not workspace.graph.missing_modules
        changes = self.plan.changes if self.plan and self.prediction and not self.given else ()
        lost = lost_providers(workspace, configuration) if has_next else ()
        found = [*configuration.refusals, *rejections(configuration, changes), *lost]
        return [item for item in found if not (configuration.unseen_files and item.code in _FOR_WANT_OF_A_BLOCK)]

    @property
    def prediction(self) -> Prediction | None:
        return self.plan.prediction if self.plan else None

    @property
    def predicted(self) -> tuple[Diagnostic, ...]:
        """What the walk of a prediction came across."""
        return self.prediction.diagnostics if self.prediction else ()

    @property
    def plan(self) -> Plan | None:
        return self.artifact.plan

    @property
    def has_state(self) -> bool:
        return self.artifact.state is not None

    @property
    def kinds(self) -> tuple[report.EvidenceKind, ...]:
        present: dict[report.EvidenceKind, object] = {
            "state": self.has_state,
            "configuration": self.workspace.has_configuration,
            "changes": self.plan and not self.prediction,
        }
        return tuple(kind for kind, found in present.items() if found)

    @property
    def partial_kinds(self) -> tuple[report.EvidenceKind, ...]:
        state, plan = self.artifact.state, self.plan
        partial: dict[report.EvidenceKind, object] = {
            "state": state and not state.complete,
            "configuration": not self.workspace.graph.configuration.complete
            or any(gap.hides_change for gap in self.gaps),
            "changes": plan and (plan.errored or plan.targets or plan.mode != "normal"),
        }
        return tuple(kind for kind in self.kinds if partial[kind])

    def diagnostics(self) -> Iterator[Diagnostic]:
        """All that the inputs themselves give rise to, whatever is then planned from them."""
        yield from self.rejections
        yield from (item for item in self.predicted if item.code == "prevent-destroy")
        # A name that the engine refuses is no longer one that tfknot merely does not know.
        refused = {item.arguments.get("name") for item in self.rejections if item.code in _UNKNOWN_TO_ENGINE}
        yield from (
            item for item in self.gaps if item.kind == "rejected" or item.arguments.get("name", "") not in refused
        )
        yield from self.blind_spots()
        yield from self._assumptions()
        yield from (item for item in self.predicted if item.kind == "note")

    @cached_property
    def gaps(self) -> list[Diagnostic]:
        """What keeps part of the configuration or of the plan from being seen."""
        workspace, graph = self.workspace, self.workspace.graph
        found = [Diagnostic.of("generated-file-unseen", name=name) for name in graph.configuration.unseen_files]
        # A module whose source cannot be evaluated has a diagnostic of its own, which `init` would not cure.
        explained = {item.topic for item in workspace.unmodelled}
        explained |= {("source", item.address) for item in self.predicted if item.code == "module-folder-deleted"}
        if missing := [path for path in graph.missing_modules if ("source", path) not in explained]:
            found.append(Diagnostic.of("module-not-installed", missing[0], addresses=listed(missing)))
        if self.is_proposed and not self.plan:
            found.append(Diagnostic.of("no-values"))
        outputs = missing_outputs(graph) if not self._has_passed and graph.configuration.complete else {}
        found += [*workspace.unmodelled, *(self.plan.diagnostics if self.plan else ()), *outputs.values()]
        # Where the text itself is refused, an expression that fails is most likely only an echo of that.
        is_refused = outputs or any(item.kind == "rejected" for item in self.rejections)
        echoes = ("expression-fails", *FAILING_EXPRESSIONS) if is_refused else ()
        found += (
            item for item in self.predicted if item.kind != "note" and item.code not in ("prevent-destroy", *echoes)
        )
        return found

    def blind_spots(self) -> Iterator[Diagnostic]:
        """Why this kind of input, or this engine, can hide a cycle."""
        kind, has_configuration, engine = self.artifact.kind, self.workspace.has_configuration, self.workspace.engine
        if kind == "state" and not has_configuration:
            yield Diagnostic.of("state-only")
        elif kind in ("state-json", "plan-json"):
            yield Diagnostic.of(kind)
        elif kind == "plan" and not has_configuration and not self.prediction:
            yield Diagnostic.of("plan-configuration-not-read")
        if not engine.behaviour.fully_modelled and (self.plan or has_configuration):
            yield Diagnostic.of("engine-partly-modelled", name=str(engine))

    def _assumptions(self) -> Iterator[Diagnostic]:
        workspace, engine = self.workspace, self.workspace.engine
        if self.is_failed_plan:
            yield Diagnostic.of("changes-incomplete")
        is_renamed = self.plan and any(change.pairing for change in self.plan.changes)
        if self.is_proposed and 0 < len(workspace.orphans) == len(workspace.stored.objects) and not is_renamed:
            yield Diagnostic.of("all-resources-removed")
        if self.has_state and engine.version and engine.assumed:
            yield Diagnostic.of("engine-assumed")
        if self.has_state and not engine.version:
            yield Diagnostic.of("engine-version-assumed")


def gather(
    artifact: Artifact,
    *,
    age: float | None = None,
    is_proposed: bool = False,
    given: Configuration | None = None,
    is_edited: bool = False,
) -> Evidence:
    """`age` is set where the configuration is older than the state. The other options are fields of `Evidence`."""
    engine, configuration = artifact.engine, artifact.configuration
    state = artifact.state or State()
    plan = artifact.plan or Plan()
    previous, changes = plan.previous_state, plan.changes
    providers = dict.fromkeys([*state.providers, *(item.provider for item in changes)])
    graph = shared_graph(configuration or Configuration(), engine, providers)
    moved = state if artifact.plan else after_moves(state, graph, outdated=age is not None)
    # The sizes of a prediction are those of the state that was given, as they are with no configuration.
    starting = previous if previous and plan.prediction else state
    # Both states in a saved plan have had their moves.
    unmoved = None if age is not None or (artifact.plan and not plan.prediction) else starting
    workspace = WorkspaceGraph(engine, moved, graph, outdated=age is not None, unmoved=unmoved)
    before_refresh = (
        WorkspaceGraph(engine, after_moves(previous, graph), graph, unmoved=unmoved) if previous else workspace
    )
    stored = workspace.stored if starting is moved else StoredGraph(starting)
    return Evidence(artifact, workspace, before_refresh, stored, age, is_proposed, given, is_edited)
