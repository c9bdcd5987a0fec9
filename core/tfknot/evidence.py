"""Brings a caller's inputs together as one workspace, and says what they cannot show."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfknot import report
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.formats.model import Artifact, Configuration, Plan, State
from tfknot.formats.reader import read
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.state.moves import after_moves
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import Workspace
from tfknot.options import Keys, Limits
from tfknot.wording import listed

Input = Artifact | bytes | Path | str
"""A `str` is a path."""


@dataclass(frozen=True)
class Evidence:
    artifact: Artifact
    workspace: Workspace
    """For a plan, with the refreshed state."""
    before_refresh: Workspace
    """With the state as it is stored, from which any other plan would start."""
    starting_state: StoredGraph
    configuration_age: float | None

    @property
    def plan(self) -> Plan | None:
        return self.artifact.plan

    @property
    def has_state(self) -> bool:
        return self.artifact.state is not None

    @property
    def kinds(self) -> tuple[report.Evidence, ...]:
        present: dict[report.Evidence, object] = {
            "state": self.has_state,
            "configuration": self.workspace.has_configuration,
            "changes": self.plan,
        }
        return tuple(kind for kind, found in present.items() if found)

    def notes(self) -> list[str]:
        return [*self._missing_from_artifact(), *self._missing_from_workspace()]

    def _missing_from_artifact(self) -> Iterator[str]:
        kind, has_configuration = self.artifact.kind, self.workspace.has_configuration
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
        if self.plan and self.plan.errored:
            yield "The engine marked this plan as failed, so its list of changes is incomplete."

    def _missing_from_workspace(self) -> Iterator[str]:
        workspace, engine = self.workspace, self.workspace.engine
        if not self.plan and 0 < len(workspace.orphans) == len(workspace.stored.objects):
            yield "No block of the state is in the configuration. Is it the right folder?"
        if missing := workspace.graph.missing_modules:
            yield (
                f"Not installed in the version asked for, and so not seen: {listed(missing)}. Run "
                f"`{engine.command} init` in the root module, and give the whole folder with its local modules."
            )
        if not engine.behaviour.fully_modelled and (self.plan or workspace.has_configuration):
            yield f"{engine} has edges that tfknot does not model, so a cycle can go unseen."
        if self.has_state and not engine.version:
            yield "The input names no engine version, so a current one is assumed. Set it with --engine."


def gather(
    source: Input, config: Input | None, age: float | None, engine: Engine | str | None, limits: Limits, keys: Keys
) -> Evidence:
    chosen = Engine.parse(engine) if isinstance(engine, str) else engine
    artifact = source if isinstance(source, Artifact) else read(source, limits=limits, keys=keys, engine=chosen)
    if chosen and not chosen.version:
        chosen = Engine(chosen.name, artifact.engine.version)
    configuration = artifact.configuration
    if config is not None:
        given = config if isinstance(config, Artifact) else read(config, limits=limits, keys=keys, engine=chosen)
        if given.configuration is None:
            raise InputError("the configuration must be a folder of .tf files, an archive of one, or a plan")
        if artifact.kind == "configuration":
            raise InputError("two configurations were given: the artifact must be a state or a plan")
        # A binary plan holds the very configuration that it was made from.
        if artifact.kind != "plan" or configuration is None:
            configuration = given.configuration
        if (
            not chosen
            and given.engine.name == "opentofu"
            and not any("registry.terraform.io" in item.provider for item in (artifact.state or State()).objects)
        ):
            chosen = Engine("opentofu", artifact.engine.version)
    if config is None or artifact.kind == "plan":
        age = None

    engine = chosen or artifact.engine
    state = artifact.state or State()
    previous = artifact.plan.previous_state if artifact.plan else None
    changes = artifact.plan.changes if artifact.plan else ()
    providers = dict.fromkeys([*(item.provider for item in state.objects), *(item.provider for item in changes)])
    graph = ConfigurationGraph(configuration or Configuration(), engine, providers)
    moved = state if artifact.plan else after_moves(state, graph)
    workspace = Workspace(engine, moved, graph, outdated=age is not None)
    before_refresh = Workspace(engine, after_moves(previous, graph), graph) if previous else workspace
    return Evidence(
        artifact, workspace, before_refresh, workspace.stored if moved is state else StoredGraph(state), age
    )
