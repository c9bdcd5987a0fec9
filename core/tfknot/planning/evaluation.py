"""Adds to a configuration what only its values show, before they are dropped."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model import Artifact, Configuration, State
from tfknot.options import Checkout, Keys, Limits, Variables
from tfknot.readers.hidden_keys import new_keys, with_keys_hidden
from tfknot.readers.reader import OpenedInput, open_input

if TYPE_CHECKING:
    from tfknot.readers.configuration.loader import LoadedConfiguration


def read(
    source: bytes | Path | str | Checkout,
    *,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
    engine: Engine | None = None,
) -> Artifact:
    """Read a state, a plan or a configuration, and drop its attribute values.

    A `str` is a path. `engine` decides whether `.tofu` files count; by default they do.
    """
    opened = evaluated(open_input(source, limits=limits, keys=keys, engine=engine), limits)
    return validated(opened, opened.artifact, engine, limits).artifact


def validated(
    config: OpenedInput, applied_to: Artifact, asked: Engine | None, limits: Limits, learnt: Path | None = None
) -> OpenedInput:
    """With what the engine refuses in the configuration's text. `applied_to` has the engine, and any state or plan."""
    loaded, plan = config.loaded, applied_to.plan
    if loaded is None and (earlier := config.artifact.configuration) and applied_to.engine.numbers < (1, 0, 0):
        # It was checked by itself, by the rules of a current engine.
        return _with_configuration(config, replace(earlier, refusals=()))
    if loaded is None or (plan and not plan.errored):
        return config
    from tfknot.planning.validation.validator import validate

    # A saved plan names the very release that made it.
    is_version_given = bool(plan or (asked and asked.version))
    refusals = validate(
        loaded, applied_to.engine, limits, is_version_given=is_version_given, state=applied_to.state, learnt=learnt
    )
    return _with_configuration(config, replace(loaded.configuration, refusals=refusals))


def with_computed_modules(
    config: OpenedInput,
    base: OpenedInput | None = None,
    *,
    variables: Variables = Variables(),
    workspace: str | None = None,
    engine: Engine | None = None,
    limits: Limits = Limits(),
) -> tuple[OpenedInput, OpenedInput | None]:
    """A module whose source or version is an expression can only be loaded once the variables are at hand."""
    if not any(each and each.loaded and each.loaded.has_calls_to_evaluate for each in (config, base)):
        return config, base
    from tfknot.planning.prediction.computed_sources import load_computed_modules

    return load_computed_modules(config, base, variables, workspace, engine or config.artifact.engine, limits)


def evaluated(
    opened: OpenedInput,
    limits: Limits,
    variables: Variables = Variables(),
    engine: Engine | None = None,
    *,
    state: State | None = None,
) -> OpenedInput:
    """`state` is the one that the configuration will be applied to."""
    opened, _ = with_computed_modules(opened, variables=variables, engine=engine, limits=limits)
    opened = dataclasses.replace(opened, artifact=_without_unmarked_keys(opened, limits))
    loaded, artifact = opened.loaded, opened.artifact
    if loaded is None or not (_may_be_warned_of(loaded.configuration) or _may_be_slow(loaded)):
        return opened
    # The language is imported on use: a state needs none of it.
    from tfknot.planning.prediction.survey import survey
    from tfknot.planning.prediction.variables import given_values, planned_values

    try:
        if artifact.plan:
            given = planned_values(opened.plan_variables)
        else:
            given = given_values(loaded.tree, [opened.variables, variables], limits)
    except InputError:
        # A stray file that the user did not name must not stop the analysis, which then goes by references.
        if variables.in_order:
            raise
        return opened
    evaluation = survey(loaded, given, engine or artifact.engine, limits, state or artifact.state)
    return _with_configuration(opened, replace(loaded.configuration, evaluation=evaluation))


def _with_configuration(opened: OpenedInput, configuration: Configuration) -> OpenedInput:
    loaded = opened.loaded and dataclasses.replace(opened.loaded, configuration=configuration)
    return dataclasses.replace(opened, artifact=replace(opened.artifact, configuration=configuration), loaded=loaded)


def _without_unmarked_keys(saved: OpenedInput, limits: Limits) -> Artifact:
    """A binary plan's reader knows a secret by its text, and so not what a function has made of it."""
    loaded, artifact = saved.loaded, saved.artifact
    if not (loaded and artifact.plan):
        return artifact
    texts = (text for module in loaded.modules.values() for _, text in module.files)
    if not (any(b"nonsensitive" in text for text in texts) and (keys := new_keys(artifact))):
        return artifact
    from tfknot.planning.prediction.survey import repeated_by_secrets
    from tfknot.planning.prediction.variables import planned_values

    secret = repeated_by_secrets(loaded, planned_values(saved.plan_variables), artifact.engine, limits)
    return with_keys_hidden(artifact, (key for key, blocks in keys.items() if blocks & secret))


def _may_be_warned_of(configuration: Configuration) -> bool:
    """The warnings about reads, providers and blocks that refer to themselves ask for an evaluation."""
    return any(
        item.kind == "data"
        or (item.kind == "provider" and item.references)
        or (item.repetition and any(reference.target == item.name for reference in item.references))
        for _, item in configuration.all_declarations()
    )


def _may_be_slow(loaded: "LoadedConfiguration") -> bool:
    # Imported on use, as the reader of configurations is.
    from tfknot.readers.configuration.costly import distinct_callers, repeated_without_resources

    return any(distinct_callers(loaded)) or any(repeated_without_resources(loaded.configuration))
