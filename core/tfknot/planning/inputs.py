"""Opens what a caller gives, and decides which configuration and which engine count."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from msgspec.structs import replace

from tfknot.addrs import parse_provider
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.graph.changes.whatif import check_what_ifs
from tfknot.model import Artifact, Configuration, Plan, Prediction
from tfknot.options import Checkout, Keys, Limits, Variables
from tfknot.planning.edits.editor import Editor
from tfknot.planning.evaluation import evaluated, validated, with_computed_modules
from tfknot.planning.evidence import Evidence, gather
from tfknot.planning.planner import PlanBudget, Planner, SavedPlanner, StructuralPlanner
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.origin import with_sign_from
from tfknot.readers.reader import OpenedInput, open_input, open_proposed
from tfknot.readers.upgrade import Upgrade, engine_after

# The language and the provider tables are imported on use: a state or a saved plan needs neither.
if TYPE_CHECKING:
    from tfknot.planning.prediction.predictor import PlanPredictor
    from tfknot.readers.configuration.loader import LoadedConfiguration

Input = Artifact | OpenedInput | Checkout | bytes | Path | str
"""A `str` is a path."""


class _EvaluationOptions(TypedDict, total=False):
    variables: Variables
    workspace: str | None
    limits: Limits


class InputOptions(_EvaluationOptions, total=False):
    """The options that `analyze`, `predict` and `Predictor` share. `open_inputs` has their defaults."""

    base: Input | None
    """The configuration that was last applied."""
    engine: Engine | str | None
    keys: Keys
    provider_tables: Path | None
    """A folder that `tfknot learn` wrote to."""


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """All that a caller gave, opened."""

    artifact: Artifact
    """The state or plan, with the configuration and the engine that count."""
    base: Configuration | None = None
    configuration_age: float | None = None
    is_proposed: bool = False
    """The configuration was given as the state's next one."""
    predictor: "PlanPredictor | None" = None
    """Set where the values of a state and of its next configuration are both at hand."""
    loaded: "LoadedConfiguration | None" = None
    """The text of the configuration, where that is at hand."""
    checkout: OpenedInput | None = None
    """The configuration as the caller gave it, whose files a patch edits."""
    limits: Limits = Limits()
    reopen: "Callable[[tuple[Upgrade, ...]], Inputs] | None" = None
    """Set where an upgrade can be predicted."""

    def for_scenario(self, scenario: Scenario) -> "Inputs":
        """An upgrade brings other files. Its base is the present configuration, unless the caller gave one."""
        if not scenario.upgrades:
            return self
        if self.reopen is None:
            raise InputError("an upgrade is predicted from a state file and the folder of its configuration")
        return self.reopen(scenario.upgrades)

    @property
    def is_on_disk(self) -> bool:
        """Whether the configuration is a folder, to which a patch could be applied."""
        return bool(self.checkout and self.checkout.folder)

    @property
    def is_unparsed(self) -> bool:
        """The proposed configuration does not parse, so the artifact is a plan that failed at once."""
        configuration = self.artifact.configuration
        return bool(configuration and configuration.refusals and not configuration.modules)

    @property
    def has_variable_options(self) -> bool:
        return self.predictor is not None and self.predictor.has_variable_options

    def base_configuration(self, result: PlanResult) -> Configuration | None:
        """A stored prediction brings its own."""
        prediction = result.evidence.prediction
        return prediction.base.configuration if prediction and prediction.base else self.base

    def evidence(self) -> Evidence:
        """With no prediction made."""
        return gather(self.artifact, age=self.configuration_age, is_proposed=self.is_proposed)

    def planner(self, scenario: Scenario) -> Planner:
        """The best planner that these inputs allow for the scenario, and for others like it."""
        if self.predictor:
            from tfknot.planning.predicting import PredictingPlanner, predicted

            first = predicted(self.predictor, scenario)
            check_what_ifs(first.workspace, scenario.what_ifs)
            editor, budget = self._editor_and_budget(first.evidence)
            return PredictingPlanner(self.predictor, editor=editor, budget=budget, first=first)
        if scenario.targets and not self.is_unparsed:
            raise InputError.of("target-needs-prediction")
        evidence = self.evidence()
        if scenario.is_what_if and not evidence.has_state:
            raise InputError.of("what-if-needs-state")
        check_what_ifs(evidence.before_refresh, scenario.what_ifs)
        editor, budget = self._editor_and_budget(evidence)
        if (scenario.is_what_if or evidence.is_proposed) and not self.is_unparsed:
            return StructuralPlanner(evidence, editor=editor, budget=budget)
        given = PlanResult.of_plan(evidence, scenario) if evidence.plan else PlanResult.of_nothing(evidence)
        return SavedPlanner(given, editor=editor, budget=budget)

    def _editor_and_budget(self, evidence: Evidence) -> tuple[Editor, PlanBudget]:
        workspace = evidence.workspace
        return Editor(workspace.graph, self.loaded, self.checkout, self.limits), PlanBudget.of(workspace)


class Predictor:
    """A state and its next configuration, opened once for `artifact` and for `analyze`. It holds their values."""

    def __init__(self, state: Input, config: Input, **options: Unpack[InputOptions]) -> None:
        self.inputs = open_inputs(state, config, **options)
        if self.inputs.predictor is None and not self.inputs.is_unparsed:
            raise InputError(
                "a plan is predicted from a state file of version 4 and the configuration's own files, and not from a "
                "plan, the output of `show -json` or what `read` returned"
            )

    @property
    def artifact(self) -> Artifact:
        """The predicted plan, which holds no value."""
        return self.inputs.predictor.artifact if self.inputs.predictor else self.inputs.artifact


def predict(state: Input, config: Input, **options: Unpack[InputOptions]) -> Artifact:
    """The plan that the engine would make of `config`."""
    return Predictor(state, config, **options).artifact


def open_inputs(
    source: Input,
    config: Input | None = None,
    *,
    base: Input | None = None,
    age: float | None = None,
    variables: Variables = Variables(),
    workspace: str | None = None,
    engine: Engine | str | None = None,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
    provider_tables: Path | None = None,
) -> Inputs:
    """`age` says that the configuration is this many seconds older than the state, and so is not its next one."""
    asked = Engine.parse(engine) if isinstance(engine, str) else engine

    def opened(given: Input, lender: OpenedInput | None = None, *, is_config: bool = True) -> OpenedInput:
        if isinstance(given, OpenedInput):
            return given
        if isinstance(given, Artifact):
            return OpenedInput(given)
        return open_input(given, limits=limits, keys=keys, engine=asked, lender=lender, as_configuration=is_config)

    state = opened(source, is_config=False)
    artifact = state.artifact
    is_next = artifact.state is not None and not artifact.plan and age is None
    if is_next and config is not None and not isinstance(config, OpenedInput | Artifact):
        config = open_proposed(config, limits=limits, keys=keys, engine=asked)
    if isinstance(config, OpenedInput) and config.unparsed:
        if not is_next:
            raise config.unparsed
        return _refused_whole(artifact, config, _engine(asked, artifact, None), limits)
    given = None if config is None else _with_configuration(opened(config), "configuration")
    if given and artifact.kind == "configuration":
        raise InputError("two configurations were given: the first input must be a state or a plan")
    # A binary plan holds the very configuration that it was made from.
    has_own = artifact.kind == "plan" and artifact.configuration is not None
    chosen = state if has_own or given is None else given
    earlier = None if base is None else _with_configuration(opened(base, chosen), "base")
    if earlier and (chosen.artifact.configuration is None or age is not None):
        raise InputError.of("base-needs-configuration")

    age = age if given and artifact.kind != "plan" else None
    modelled = _engine(asked, artifact, given)
    shared = _EvaluationOptions(variables=variables, workspace=workspace, limits=limits)
    chosen, earlier = with_computed_modules(chosen, earlier, engine=modelled, **shared)
    chosen = evaluated(chosen, limits, variables, modelled, state=artifact.state)
    earlier = earlier and evaluated(earlier, limits, engine=modelled, state=artifact.state)
    if age is None:
        chosen = validated(chosen, replace(artifact, engine=modelled), asked, limits, provider_tables)
    is_proposed = bool(artifact.state and not artifact.plan and chosen.artifact.configuration and age is None)
    predictor = None
    if is_proposed and state.state_text and chosen.loaded:
        from tfknot.planning.prediction.predictor import PlanPredictor

        predictor = PlanPredictor(state, chosen, earlier, engine=modelled, provider_tables=provider_tables, **shared)

    def reopen(upgrades: tuple[Upgrade, ...]) -> Inputs:
        assert chosen.loaded
        upgraded, later = chosen.with_loaded(chosen.loaded.upgraded(upgrades)), engine_after(upgrades) or asked
        return open_inputs(
            state, upgraded, base=earlier or chosen, engine=later, provider_tables=provider_tables, **shared
        )

    return Inputs(
        reopen=reopen if predictor else None,
        artifact=replace(
            chosen.artifact if has_own else artifact, engine=modelled, configuration=chosen.artifact.configuration
        ),
        base=earlier.artifact.configuration if earlier else None,
        configuration_age=age,
        is_proposed=is_proposed,
        predictor=predictor,
        loaded=chosen.loaded,
        checkout=given if has_own and given else chosen,
        limits=limits,
    )


def _refused_whole(state: Artifact, config: OpenedInput, engine: Engine, limits: Limits) -> Inputs:
    """The engine plans nothing of a configuration that it cannot parse."""
    plan = Plan((), errored=True, previous_state=state.state, prediction=Prediction())
    return Inputs(artifact=Artifact("plan", engine, state.state, config.artifact.configuration, plan), limits=limits)


def _with_configuration(opened: OpenedInput, role: str) -> OpenedInput:
    if opened.artifact.configuration is None:
        raise InputError(f"the {role} must be .tf files, in a folder or an archive, or a plan")
    return opened


def _engine(asked: Engine | None, artifact: Artifact, config: OpenedInput | None) -> Engine:
    if asked:
        return asked if asked.version else Engine(asked.name, artifact.engine.version)
    # A state with only built-in resources does not show which engine wrote it, and its configuration may.
    objects = artifact.state.objects if artifact.state else ()
    is_terraform = any(parse_provider(item.provider).host == "registry.terraform.io" for item in objects)
    if config and config.artifact.engine.name == "opentofu" and not is_terraform:
        return Engine("opentofu", artifact.engine.version)
    return with_sign_from(artifact.engine, config.artifact.engine) if config else artifact.engine
