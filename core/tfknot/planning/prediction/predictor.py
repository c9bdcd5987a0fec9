"""Predicts the plan of one configuration over one state, as often as it is asked and with whatever is asked."""

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from tfknot.engine import Engine
from tfknot.errors import LimitError
from tfknot.messages import DOUBTS, FAILING_EXPRESSIONS
from tfknot.model import Artifact, Diagnostic, Plan, Prediction, ResourceChange, State
from tfknot.options import UNSEEN_OPTION, Limits, Variables
from tfknot.planning.prediction.applied import Start, after_apply
from tfknot.planning.prediction.caveats import (
    deleted_modules,
    lacking_inputs,
    prevented_destroys,
    terragrunt_refusals,
    unfollowed_options,
)
from tfknot.planning.prediction.context import Adopt, Evaluated, Revision, WalkContext
from tfknot.planning.prediction.gaps import gaps_of
from tfknot.planning.prediction.hidden_edits import keep_new_doubts, may_hide_edits, reveal_edits
from tfknot.planning.prediction.obstacles import with_predicted_obstacles
from tfknot.planning.prediction.outputs import StoredOutput, output_changes, read_outputs
from tfknot.planning.prediction.refreshed import refreshed_state
from tfknot.planning.prediction.refusals import refusals
from tfknot.planning.prediction.removals import destroy_all
from tfknot.planning.prediction.renames import with_pairings
from tfknot.planning.prediction.secret_keys import Secrecy, marked_by_schemas
from tfknot.planning.prediction.stored import read_instances
from tfknot.planning.prediction.variables import (
    Given,
    applied_values,
    edits_not_read,
    given_values,
    required_variables,
    root_variables,
    secret_variables,
)
from tfknot.planning.prediction.walk import Setting, Walk
from tfknot.planning.scenario import Scenario
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.hidden_keys import KeyMask, keys_of
from tfknot.readers.reader import OpenedInput
from tfknot.readers.secrets import Secrets, marked_in_state
from tfknot.wording import listed


class PlanPredictor:
    """Walks a configuration over a state. It holds the values of both, but no plan that it returns does."""

    def __init__(
        self,
        state: OpenedInput,
        config: OpenedInput,
        base: OpenedInput | None,
        *,
        variables: Variables,
        workspace: str | None,
        engine: Engine,
        limits: Limits,
        provider_tables: Path | None = None,
    ) -> None:
        assert state.artifact.state and state.state_text and config.loaded
        self.state: State = state.artifact.state
        self.loaded = config.loaded
        self._state_text = state.state_text
        self._writer = state.artifact.engine
        self._hidden: dict[str, None] = {}
        """The keys that any plan has hidden so far, so that each has one number in all of them."""
        self._named_workspace = named_workspace(config.loaded, workspace, variables)
        self._setting = Setting(
            engine=engine,
            limits=limits,
            instances=read_instances(self.state, state.state_text),
            workspace=self._named_workspace or "default",
            folder=config.folder,
            sensitive_variables=secret_variables(config, base, variables),
            provider_tables=provider_tables,
            providers_in_use=self.state.providers,
        )
        self._variables = given_values(config.loaded.tree, [config.variables, variables], limits)
        self._options = dict.fromkeys(name for name, _ in (*config.variables.in_order, *variables.in_order))
        self.has_variable_options = "var" in self._options or "var-file" in self._options
        self._proposed = Revision(config.loaded, self._variables)
        self._base = None
        self._latest: Walk | None = None
        self.unread_edits: dict[str, set[str]] = {}
        if base and base.loaded:
            applied = applied_values(base.loaded.tree, base.variables, variables, config.folder, limits)
            if "var-file" not in self._options:
                self.unread_edits = edits_not_read(config.loaded, base.loaded, self._variables, limits)
            # A missing variable must not cancel out when the change edits a file that gives it a value.
            required = required_variables(config.loaded)
            for file, names in self.unread_edits.items():
                applied |= {name: Given(file, None) for name in names.intersection(required)}
            self._base = Revision(base.loaded, applied)

    @cached_property
    def artifact(self) -> Artifact:
        """The plan of the configuration as it is."""
        return self._predict(Scenario(), None)

    def predict(self, scenario: Scenario, loaded: LoadedConfiguration | None = None) -> Artifact:
        """`loaded` is the configuration with the scenario's edits made."""
        return self.artifact if scenario == Scenario() else self._predict(scenario, loaded)

    def after(self, scenario: Scenario, loaded: LoadedConfiguration | None = None) -> "PlanPredictor":
        """A predictor that starts from the state which the apply of this scenario leaves."""
        walk = self._base_walk if scenario.base else self._latest
        if walk is None or not (scenario.base or walk.context.scenario == scenario):
            walk = self._walk(scenario, self._revision(loaded))
        start = self._start
        later = copy.copy(self)
        vars(later).pop("artifact", None)
        later._start = after_apply(start, walk.context, _changes(walk.context, start.state))
        later._latest = None
        return later

    @cached_property
    def _start(self) -> Start:
        base = self._base_walk
        return Start(self.state, self._setting.instances, base.context.evaluated if base else None)

    def _walk(
        self,
        scenario: Scenario,
        revision: Revision,
        base: Evaluated | None = None,
        *,
        reads_at_once: bool = False,
        adopt: Adopt | None = None,
    ) -> Walk:
        start = self._start
        setting = replace(self._setting, instances=start.instances, providers_in_use=start.state.providers)
        return _run(Walk(setting, revision, scenario, base or start.base, reads_at_once=reads_at_once, adopt=adopt))

    def _predict(self, scenario: Scenario, loaded: LoadedConfiguration | None) -> Artifact:
        revision = self._revision(loaded)
        # Dropped first, so that two walks are never held at once.
        self._latest = None
        walk = self._latest = self._walk(scenario, revision)
        if not scenario.only_actions_of and may_hide_edits(walk.context.outcomes.changes):
            unwaited = self._walk(scenario, revision, reads_at_once=True)
            reveal_edits(walk.context.outcomes.changes, unwaited.context.outcomes.changes)
        has_doubts = not scenario.only_actions_of and any(item.is_new_doubt for item in walk.context.outcomes.changes)
        if has_doubts and walk.context.base and (trusted := walk.context.base.as_if_applied()):
            trusting = self._walk(scenario, revision, trusted).context.outcomes.changes
            keep_new_doubts(walk.context.outcomes.changes, trusting)
        if not (scenario.is_what_if or scenario.edits):
            paired = with_pairings(walk.context, lambda adopt: self._walk(scenario, revision, adopt=adopt).context)
            walk.context.outcomes.changes = paired
        mask = self._mask(walk, revision)
        refused = [] if scenario.only_actions_of else self._refusals(walk)
        base = self._base_with_refusals if refused else self.base_artifact
        diagnostics = (*refused, *self._diagnostics(walk, mask, refused))
        prediction = Prediction(diagnostics, base, self._changed_providers(walk))
        return self._artifact(walk, mask, prediction, self._start.state)

    def _changed_providers(self, walk: Walk) -> dict[str, str]:
        base = self._base_walk
        if base is None or base.context.plan_graph.has_cycle or walk.context.plan_graph.has_cycle:
            return {}
        return walk.context.providers.changes_since(base.context.providers, self.state.providers)

    def _revision(self, loaded: LoadedConfiguration | None) -> Revision:
        return Revision(loaded, self._variables) if loaded else self._proposed

    def _mask(self, walk: Walk, revision: Revision) -> KeyMask | None:
        secret = [key for key in walk.computed_keys if key not in self._stored_keys]
        if not secret:
            return None
        marked = (self._marked_in_state, walk.marked, self._base_walk.marked if self._base_walk else ())
        secrecy = Secrecy(Secrets(marked), self._writer.behaviour.stores_schema_sensitivity)
        # An identifier can come from a stored object, or from what the change makes of it.
        for as_applied in (True, False):
            if secret:
                hiding = Walk(self._setting, revision, walk.context.scenario, None, is_base=as_applied, secrecy=secrecy)
                shown = _run(hiding).keys
                secret = [key for key in secret if key not in shown]
        self._hidden |= dict.fromkeys(secret)
        return KeyMask(self._hidden) if secret else None

    @cached_property
    def _marked_in_state(self) -> list[object]:
        by_schemas = marked_by_schemas(self._setting.instances, self._setting.provider_tables)
        return [*marked_in_state(self._state_text), *by_schemas]

    @cached_property
    def _stored_outputs(self) -> dict[str, StoredOutput]:
        return read_outputs(self._state_text)

    @cached_property
    def _stored_keys(self) -> set[str]:
        return {key for instance in self._setting.instances for key in keys_of(instance.address)}

    @cached_property
    def _base_walk(self) -> Walk | None:
        return _run(Walk(self._setting, self._base, Scenario(), None, is_base=True)) if self._base else None

    @cached_property
    def base_artifact(self) -> Artifact | None:
        walk = self._base_walk
        if not (walk and self._base):
            return None
        return self._artifact(walk, self._mask(walk, self._base), Prediction(), self.state)

    @cached_property
    def _base_with_refusals(self) -> Artifact | None:
        """They only tell which of the change's refusals are pre-existing, so most predictions can do without."""
        base, walk = self.base_artifact, self._base_walk
        if not (base and base.plan and walk):
            return base
        return replace(base, plan=replace(base.plan, prediction=Prediction(tuple(self._refusals(walk)))))

    def _refusals(self, walk: Walk) -> list[Diagnostic]:
        context = walk.context
        # A resource that a what-if takes out of the configuration loses its prevent_destroy.
        changes = (item for item in _changes(context, self._start.state) if item.block not in walk.cut)
        found = refusals(walk, knows_workspace=bool(self._named_workspace))
        if self._base_walk:
            found = [*found, *deleted_modules(walk.loaded, self._base_walk.loaded)]
        lost = sorted(context.outcomes.lost_files)
        found = [*found, *(Diagnostic.of("read-file-deleted", block).in_doubt(DOUBTS["built-file"]) for block in lost)]
        if self.unread_edits or UNSEEN_OPTION in self._options:
            found = [item.in_doubt(DOUBTS["unread-variables"]) for item in found]
        elif walk.loaded.configuration.unseen_files:
            found = [item.in_doubt(DOUBTS["generated-file"]) for item in found]
        stops = terragrunt_refusals(walk.loaded, self._base.loaded if self._base else None)
        return [*prevented_destroys(walk.loaded, changes), *stops, *found]

    def _artifact(self, walk: Walk, mask: KeyMask | None, prediction: Prediction, state: State) -> Artifact:
        context, scenario = walk.context, walk.context.scenario
        refreshed = refreshed_state(context, state)
        changes = with_predicted_obstacles(_changes(context, state), context, walk.configuration)
        if mask:
            refreshed, state, changes = mask.state(refreshed), mask.state(state), tuple(mask.changes(changes))
        plan = Plan(
            changes,
            "destroy" if scenario.destroy else "normal",
            errored=context.plan_graph.has_cycle or bool(context.outcomes.unplannable),
            targets=tuple(map(str, scenario.targets)),
            previous_state=state,
            prediction=prediction,
            null_outputs=tuple(name for name, value in walk.outputs.items() if value is None),
            outputs=tuple(output_changes(walk, self._base_walk, self._stored_outputs)),
        )
        return Artifact("plan", self._setting.engine, refreshed, walk.configuration, plan)

    def _diagnostics(self, walk: Walk, mask: KeyMask | None, refused: list[Diagnostic]) -> Iterator[Diagnostic]:
        is_explained = any(item.code in FAILING_EXPRESSIONS for item in refused)
        outcomes = walk.context.outcomes
        for gap in gaps_of(outcomes, lacking_inputs(self._proposed, self._base, outcomes.noticed)):
            if not (is_explained and gap.code == "expression-fails"):
                yield gap
        # The name is not repeated: where it was forgotten, the start of the value stands in its place.
        declared = root_variables(walk.loaded)
        if any(given.origin == "--var" and name not in declared for name, given in self._variables.items()):
            yield Diagnostic.of("undeclared-variable")
        yield from unfollowed_options(self._options, walk.context.outcomes.changes)
        # The plan was predicted with no var file, so nothing shows that such a file is another workspace's.
        yield from (Diagnostic.of("var-file-not-used", "", (file, 0)) for file in self.unread_edits)
        yield from walk.context.providers.missing_tables(walk.context.outcomes)
        if self._base_walk:
            yield from walk.context.providers.upgrades_since(self._base_walk.context.providers)
        if walk.uses_workspace and not self._named_workspace:
            yield Diagnostic.of("workspace-assumed")
        if self._base_walk and (missing := self._base_walk.context.plan_graph.graph.missing_modules):
            yield Diagnostic.of("base-module-not-installed", missing[0], addresses=listed(missing))
        if imports := walk.context.outcomes.imports:
            addresses = [str(mask.address(address) if mask else address) for address in imports]
            yield Diagnostic.of("imports-assumed", addresses[0], addresses=listed(addresses))
        if mask:
            yield Diagnostic.of("keys-hidden")


def _changes(context: WalkContext, state: State) -> Iterable[ResourceChange]:
    if context.scenario.destroy:
        return destroy_all(context, refreshed_state(context, state))
    return context.outcomes.changes


def _run(walk: Walk) -> Walk:
    try:
        walk.run()
    except RecursionError:
        raise LimitError("a value or an expression is nested too deeply") from None
    return walk


def named_workspace(loaded: LoadedConfiguration, given: str | None, variables: Variables) -> str | None:
    if name := given or variables.environment.get("TF_WORKSPACE"):
        return name
    return loaded.locator.directory.selected_workspace() if loaded.locator else None
