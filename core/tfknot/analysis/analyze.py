"""The pipeline from inputs to a report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from tfknot.analysis.comparison import compared_with_base
from tfknot.analysis.findings import run_rules, with_verified_fixes
from tfknot.analysis.ignoring import with_failure_kept, with_ignores
from tfknot.analysis.locating import with_locations
from tfknot.analysis.reporting import report_of
from tfknot.cost import sizes
from tfknot.errors import InputError
from tfknot.fixes.verifier import Verifier
from tfknot.graph.state.stored import StoredGraph
from tfknot.model import Artifact, Configuration
from tfknot.options import Keys, Limits, Thresholds, Variables
from tfknot.planning.inputs import Input, InputOptions, Inputs, Predictor, open_inputs
from tfknot.planning.scenario import Scenario
from tfknot.readers.ignores import read_ignore_file
from tfknot.readers.reader import read_file
from tfknot.readers.upgrade import Upgrade
from tfknot.report import BlockSize, Report
from tfknot.rules.rule import Subject


def analyze(
    source: Input | Predictor | Inputs,
    *,
    config: Input | None = None,
    config_age_seconds: float | None = None,
    replace: Iterable[str] = (),
    remove: Iterable[str] = (),
    update: Iterable[str] = (),
    destroy: bool = False,
    target: Iterable[str] = (),
    upgrades: Iterable[Upgrade] = (),
    ignore_file: Path | str | None = None,
    use_ignores: bool = True,
    patches: bool = False,
    thresholds: Thresholds = Thresholds(),
    **options: Unpack[InputOptions],
) -> Report:
    """Analyse a state, a plan or a configuration, given as bytes, a path or what `read` returned.

    For a state with `config` the plan is predicted, and `base` is the configuration that was last applied. With
    `config_age_seconds` the configuration is instead taken to be older than the state. `replace`, `remove`, `update`
    and `destroy` ask a what-if, and `target` narrows a prediction. `upgrades` predict it with other versions of
    modules, providers or the engine. `ignore_file` counts beside the configuration's own ignores.
    With `patches`, fixes hold source text, and the report is not fit to store. Bad input raises `InputError`.
    """
    scenario = Scenario.parse({"replace": replace, "remove": remove, "update": update}, destroy, target, upgrades)
    inputs = _opened(source, config, config_age_seconds, options).for_scenario(scenario)

    planner = inputs.planner(scenario)
    result = planner.plan(scenario)

    subject = Subject(result=result, planner=planner, thresholds=thresholds, base=inputs.base_configuration(result))
    # Where the configuration does not parse, only the state is left, and its risks have nothing to do with the change.
    found, diagnostics = run_rules(subject, ("change",) if inputs.is_unparsed else ("change", "workspace"))

    verifier = Verifier(planner, result, planner.editor if patches and inputs.is_on_disk else None)
    findings = with_verified_fixes(found, verifier, takes_variables=inputs.has_variable_options)

    configuration = inputs.artifact.configuration or Configuration()
    report = report_of(subject, findings, diagnostics, verifier)
    report = compared_with_base(report, subject)
    report = with_locations(report, configuration, subject.base)
    if not use_ignores:
        return report
    given = read_ignore_file(read_file(Path(ignore_file), inputs.limits), Path(ignore_file).name) if ignore_file else ()
    return with_failure_kept(with_ignores(report, configuration, subject.base, given), result)


def block_sizes(artifact: Artifact) -> dict[str, BlockSize]:
    """Each managed resource's share of the state's graph."""
    return sizes.block_sizes(StoredGraph(artifact.state)) if artifact.state else {}


def _opened(
    source: Input | Predictor | Inputs, config: Input | None, age: float | None, options: InputOptions
) -> Inputs:
    if not isinstance(source, Predictor | Inputs):
        return open_inputs(source, config, age=age, **options)
    inputs = source.inputs if isinstance(source, Predictor) else source
    # These are open already, so an option would have no effect.
    for name, value in {"config": config, "config_age_seconds": age, **options}.items():
        if value not in (None, Variables(), Limits(), Keys(), inputs.limits):
            raise InputError(f"analyze() cannot change the `{name}` of a Predictor: pass it to Predictor() instead")
    return inputs
