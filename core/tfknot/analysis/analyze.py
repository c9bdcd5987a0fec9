"""The pipeline from inputs to a report."""

from collections.abc import Iterable
from pathlib import Path

from tfknot.addrs import Address, parse_address
from tfknot.analysis.comparison import compared_with_base
from tfknot.analysis.findings import run_rules, with_verified_fixes
from tfknot.analysis.ignoring import with_failure_kept, with_ignores
from tfknot.analysis.locating import with_locations
from tfknot.analysis.reporting import report_of
from tfknot.cost import sizes
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.fixes.verifier import Verifier
from tfknot.graph.changes.whatif import AssumedChange, Effect
from tfknot.graph.state.stored import StoredGraph
from tfknot.model import Artifact, Configuration
from tfknot.options import Keys, Limits, Thresholds, Variables
from tfknot.planning.inputs import Input, Predictor, open_inputs
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.ignores import read_ignore_file
from tfknot.readers.reader import read_file
from tfknot.readers.upgrade import Upgrade
from tfknot.report import BlockSize, Report
from tfknot.rules.rule import Subject


def analyze(
    source: Input | Predictor,
    *,
    config: Input | None = None,
    base: Input | None = None,
    variables: Variables = Variables(),
    workspace: str | None = None,
    config_age_seconds: float | None = None,
    engine: Engine | str | None = None,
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
    limits: Limits = Limits(),
    keys: Keys = Keys(),
    provider_tables: Path | None = None,
) -> Report:
    """Analyse a state, a plan or a configuration, given as bytes, a path or what `read` returned.

    For a state with `config` the plan is predicted, and `base` is the configuration that was last applied. With
    `config_age_seconds` the configuration is instead taken to be older than the state. `replace`, `remove`, `update`
    and `destroy` ask a what-if, and `target` narrows a prediction. `upgrades` predict it with other versions of
    modules, providers or the engine. `ignore_file` counts beside the configuration's own ignores.
    With `patches`, fixes hold source text, and the report is not fit to store.
    `provider_tables` is a folder that `tfknot learn` wrote to. Bad input raises `InputError`.
    """
    scenario = _scenario({"replace": replace, "remove": remove, "update": update}, destroy, target, upgrades)
    if isinstance(source, Predictor):
        inputs = source.inputs
        _refuse_reopening(config=config, base=base, variables=variables, workspace=workspace, engine=engine)
        _refuse_reopening(config_age_seconds=config_age_seconds, keys=keys, provider_tables=provider_tables)
        _refuse_reopening(limits=None if limits == inputs.limits else limits)
    else:
        inputs = open_inputs(
            source,
            config,
            base=base,
            age=config_age_seconds,
            variables=variables,
            workspace=workspace,
            engine=engine,
            limits=limits,
            keys=keys,
            provider_tables=provider_tables,
        )

    inputs = inputs.for_scenario(scenario)
    planner = inputs.planner(scenario)
    result = planner.plan(scenario)

    subject = Subject(result=result, planner=planner, thresholds=thresholds, base=inputs.base_configuration(result))
    found, diagnostics = run_rules(subject, ("change",) if _cannot_be_parsed(result) else ("change", "workspace"))

    verifier = Verifier(planner, result, planner.editor if patches and inputs.is_on_disk else None)
    findings = with_verified_fixes(found, verifier, takes_variables=inputs.has_variable_options)

    configuration = inputs.artifact.configuration or Configuration()
    report = report_of(subject, findings, diagnostics, verifier)
    report = with_locations(compared_with_base(report, subject), configuration, subject.base)
    if not use_ignores:
        return report
    given = read_ignore_file(read_file(Path(ignore_file), inputs.limits), Path(ignore_file).name) if ignore_file else ()
    return with_failure_kept(with_ignores(report, configuration, subject.base, given), result)


def block_sizes(artifact: Artifact) -> dict[str, BlockSize]:
    """Each managed resource's share of the state's graph."""
    return sizes.block_sizes(StoredGraph(artifact.state)) if artifact.state else {}


def _cannot_be_parsed(result: PlanResult) -> bool:
    """Then only the state is left, and its risks have nothing to do with the proposed configuration."""
    is_rejected = any(item.kind == "rejected" and item.file for item in result.diagnostics)
    return result.is_change and is_rejected and "configuration" not in result.evidence.kinds


def _refuse_reopening(**arguments: object) -> None:
    """A `Predictor` has opened its inputs already, so these would have no effect."""
    for name, value in arguments.items():
        if value not in (None, Variables(), Limits(), Keys()):
            raise InputError(f"analyze() cannot change the `{name}` of a Predictor: pass it to Predictor() instead")


def _scenario(
    asked: dict[Effect, Iterable[str]], destroy: bool, targets: Iterable[str], upgrades: Iterable[Upgrade]
) -> Scenario:
    what_ifs = tuple(
        AssumedChange(effect, address) for effect, addresses in asked.items() for address in _parsed(addresses)
    )
    if destroy and what_ifs:
        raise InputError(
            "a destroy removes everything, so it cannot be combined with replacing, removing or updating a resource"
        )
    return Scenario(what_ifs=what_ifs, destroy=destroy, targets=_parsed(targets), upgrades=tuple(upgrades))


def _parsed(addresses: Iterable[str]) -> tuple[Address, ...]:
    return tuple(parse_address(text.strip()) for text in ([addresses] if isinstance(addresses, str) else addresses))
