"""Brings a caller's inputs together as one workspace, and says what they cannot show."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tfknot import report
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.cycles import ConfigurationCycles, find_configuration_cycles
from tfknot.graph.configuration.rejections import lost_providers, rejections
from tfknot.graph.gaps import missing_outputs
from tfknot.graph.state.moves import after_moves
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import Workspace
from tfknot.model import Artifact, Configuration, Gap, Plan, Prediction, State
from tfknot.wording import listed

_NO_VALUES = (
    "Which blocks change is not seen, only which are removed. That takes a state file of version 4 and the "
    "configuration's own files."
)


@dataclass(frozen=True)
class Evidence:
    """The state, the configuration and the plan that a result rests on, as graphs."""

    artifact: Artifact
    workspace: Workspace
    """For a plan, with the refreshed state."""
    before_refresh: Workspace
    """With the state as it is stored, from which any other plan would start."""
    starting_state: StoredGraph
    configuration_age: float | None
    is_proposed: bool = False
    """The configuration is the state's next one."""
    given: Configuration | None = None
    """The configuration before a what-if removed anything from it, which leaves references to what is gone."""
    is_edited: bool = False
    """A fix has edited the configuration, so no engine has seen it."""

    def with_workspace(self, workspace: Workspace) -> "Evidence":
        if workspace is self.before_refresh:
            return self
        return dataclasses.replace(self, workspace=workspace, before_refresh=workspace, is_edited=False)

    @property
    def is_unchecked(self) -> bool:
        """Whether the engine could still reject the configuration for a reason that tfknot can see.

        A kept configuration, and that of a saved plan that did not fail, have passed. Plan JSON shows too little.
        """
        now = self.before_refresh
        has_passed = now.outdated or (self.plan and not self.plan.errored and not self.prediction)
        return now.graph.configuration.complete and (self.is_edited or not has_passed)

    @cached_property
    def configuration_cycles(self) -> ConfigurationCycles:
        if not self.is_unchecked:
            return ConfigurationCycles(self.before_refresh.graph)
        return find_configuration_cycles(self.before_refresh, self.plan if self.prediction else None)

    @cached_property
    def rejections(self) -> list[Gap]:
        if not self.is_unchecked:
            return []
        workspace, configuration = self.workspace, self.given or self.workspace.graph.configuration
        has_next = self.is_proposed and not workspace.graph.missing_modules
        return [*rejections(configuration), *(lost_providers(workspace, configuration) if has_next else ())]

    @property
    def prediction(self) -> Prediction | None:
        return self.plan.prediction if self.plan else None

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
            or any(gap.hides_change for gap in self.gaps()),
            "changes": plan and (plan.errored or plan.targets or plan.mode != "normal"),
        }
        return tuple(kind for kind in self.kinds if partial[kind])

    def notes(self) -> list[str]:
        predicted = self.prediction.notes if self.prediction else ()
        return [*self.blind_spots(), *self._missing_from_workspace(), *predicted]

    def gaps(self) -> Iterator[Gap]:
        yield from self._not_installed()
        if self.is_proposed and not self.plan:
            yield Gap("values", "state", _NO_VALUES)
        yield from self.workspace.unmodelled
        if self.plan:
            yield from self.plan.gaps
        is_accepted = self.workspace.outdated or (self.plan and not self.plan.errored and not self.prediction)
        graph = self.workspace.graph
        outputs = missing_outputs(graph) if not is_accepted and graph.configuration.complete else {}
        yield from outputs.values()
        # An expression that fails on a missing output tells nothing more.
        told = tuple(f"{file}:{line}:" for file, line, _ in outputs)
        for gap in self.prediction.gaps if self.prediction else ():
            if not (gap.kind == "error" and gap.name.startswith(told)):
                yield gap

    def _not_installed(self) -> Iterator[Gap]:
        """A module whose source cannot be evaluated has a gap of its own, which `init` would not close."""
        explained = {gap.name for gap in self.workspace.unmodelled if gap.kind == "source"}
        if missing := [path for path in self.workspace.graph.missing_modules if path not in explained]:
            message = (
                f"Not installed in the version asked for, and so not seen: {listed(missing)}. Run "
                f"`{self.workspace.engine.command} init` in the root module, and give the whole folder with its local "
                "modules."
            )
            yield Gap("module", missing[0], message)

    def blind_spots(self) -> Iterator[str]:
        """Why this kind of input, or this engine, can hide a cycle."""
        kind, has_configuration, engine = self.artifact.kind, self.workspace.has_configuration, self.workspace.engine
        if kind == "state" and not has_configuration:
            yield (
                "A state alone shows no references or lifecycle settings. A binary plan or --config allows a full "
                "check for cycles and deferred reads."
            )
        elif kind == "state-json":
            yield (
                "The output of `show -json` has no provider aliases and no create_before_destroy flags. The state "
                "file itself has both."
            )
        elif kind == "plan-json":
            yield (
                "Plan JSON lacks locals, create_before_destroy flags and the aliases of removed resources, so a "
                "cycle can go unseen. The binary plan has them."
            )
        elif kind == "plan" and not has_configuration:
            yield "The configuration inside this plan could not be parsed, so only its state and changes were used."
        if not engine.behaviour.fully_modelled and (self.plan or has_configuration):
            yield f"{engine} has edges that tfknot does not model, so a cycle can go unseen."

    def _missing_from_workspace(self) -> Iterator[str]:
        workspace, engine = self.workspace, self.workspace.engine
        if self.plan and self.plan.errored and not self.prediction:
            yield "The engine marked this plan as failed, so its list of changes is incomplete."
        if self.is_proposed and 0 < len(workspace.orphans) == len(workspace.stored.objects):
            yield "No block of the state is in the configuration. Is it the right folder?"
        yield from (gap.message for gap in self._not_installed())
        if self.has_state and engine.version and engine.assumed:
            yield "Nothing tells Terraform from OpenTofu here, so Terraform is modelled. Set it with --engine."
        if self.has_state and not engine.version:
            yield "The input names no engine version, so a current one is assumed. Set it with --engine."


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
    previous = artifact.plan.previous_state if artifact.plan else None
    changes = artifact.plan.changes if artifact.plan else ()
    providers = dict.fromkeys([*(item.provider for item in state.objects), *(item.provider for item in changes)])
    graph = ConfigurationGraph(configuration or Configuration(), engine, providers)
    moved = state if artifact.plan else after_moves(state, graph, outdated=age is not None)
    # The sizes of a prediction are those of the state that was given, as they are with no configuration.
    starting = previous if previous and artifact.plan and artifact.plan.prediction else state
    # Both states in a saved plan have had their moves.
    unmoved = None if age is not None or (artifact.plan and not artifact.plan.prediction) else starting
    workspace = Workspace(engine, moved, graph, outdated=age is not None, unmoved=unmoved)
    before_refresh = Workspace(engine, after_moves(previous, graph), graph, unmoved=unmoved) if previous else workspace
    stored = workspace.stored if starting is moved else StoredGraph(starting)
    return Evidence(artifact, workspace, before_refresh, stored, age, is_proposed, given, is_edited)
