"""Evidence in, report out: decides what the evidence supports and runs those rules."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from tfknot import actions
from tfknot.change import Proposal, of_plan, of_prediction, of_what_if
from tfknot.comparison import after_moves, compared_with
from tfknot.cost import sizes
from tfknot.cost.change import estimate, load_of
from tfknot.cost.costliest import costliest_replacement
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.evidence import Evidence, gather
from tfknot.foresight import foresee
from tfknot.formats.addresses import Address, parse_address
from tfknot.formats.ignores import read_ignore_file
from tfknot.formats.model import Artifact, Block, Configuration, Gap
from tfknot.formats.module_sources import sources_by_module
from tfknot.formats.reader import read_file
from tfknot.gaps import refusals, with_open_verdict
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.projection import after_apply
from tfknot.graph.changes.request import Request
from tfknot.graph.changes.whatif import Edit, Effect, edit_of
from tfknot.graph.configuration.loops import ConfigurationLoops, find_loops
from tfknot.graph.configuration.ownership import own_first
from tfknot.graph.configuration.rejections import lost_providers, rejections
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.upgrades import upgraded_calls
from tfknot.graph.workspace import Workspace
from tfknot.ignoring import with_ignores
from tfknot.inputs import Input, Inputs, Predictor, open_inputs
from tfknot.locating import with_locations
from tfknot.options import Keys, Limits, Thresholds, Variables
from tfknot.patching.editor import Editor
from tfknot.report import SEVERITIES, BlockSize, Change, Finding, Report, WorstCase
from tfknot.rules.fixes.variable_options import reminding_of_variables
from tfknot.rules.growth.helpers.whole_plan import plan_time_of
from tfknot.rules.rule import Note, Subject
from tfknot.rules.table import RULES_BY_ID
from tfknot.wording import duration, listed, rounded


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
    ignore_file: Path | str | None = None,
    use_ignores: bool = True,
    patches: bool = False,
    thresholds: Thresholds = Thresholds(),
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Analyse a state, a plan or a configuration, given as bytes, a path or what `read` returned.

    For a state with `config` the plan is predicted, and `base` is the configuration that was last applied. With
    `config_age_seconds` the configuration is instead taken to be older than the state. `replace`, `remove`, `update`
    and `destroy` ask a what-if, and `target` narrows a prediction. `ignore_file` counts beside the configuration's own
    ignores. With `patches`, fixes hold source text, and the report is not fit to store. Bad input raises `InputError`.
    """
    asked: tuple[tuple[Effect, Iterable[str]], ...] = (("replace", replace), ("remove", remove), ("update", update))
    edits = [Edit(effect, address) for effect, addresses in asked for address in _parsed(addresses)]
    if destroy and edits:
        raise InputError("a destroy takes everything away, so it cannot be combined with another what-if")
    if isinstance(source, Predictor):
        inputs = source.inputs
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
        )
    request = Request(edits, destroy, _parsed(target))
    evidence = gather(inputs, _predicted(inputs, edits, destroy, request.targets))
    report = _report(evidence, inputs, request, thresholds, patches=patches)
    standing = _standing(evidence, inputs, thresholds) if report.findings else None
    if standing is not None:
        report = compared_with(report, after_moves(standing.findings, report, evidence.plan))
    configuration = inputs.configuration or Configuration()
    report = with_locations(report, configuration)
    if not use_ignores:
        return report
    given = read_ignore_file(read_file(Path(ignore_file), limits), Path(ignore_file).name) if ignore_file else ()
    return with_ignores(report, configuration, _base_configuration(evidence, inputs), given)


def block_sizes(artifact: Artifact) -> dict[str, BlockSize]:
    """Each managed block's share of the state's graph."""
    return sizes.block_sizes(StoredGraph(artifact.state)) if artifact.state else {}


def _parsed(addresses: Iterable[str]) -> list[Address]:
    return [parse_address(address.strip()) for address in ([addresses] if isinstance(addresses, str) else addresses)]


def _predicted(inputs: Inputs, edits: Sequence[Edit], destroy: bool, targets: Sequence[Address]) -> Artifact | None:
    if targets and inputs.planner is None:
        raise InputError("a target narrows a prediction: give a state file and --config")
    if inputs.planner is None:
        return None
    if not (edits or destroy or targets):
        return inputs.planner.artifact
    return inputs.planner.predict(Request(edits, destroy, targets))


def _standing(evidence: Evidence, inputs: Inputs, thresholds: Thresholds) -> Report | None:
    """The report of the same state with the base, if there is one."""
    if evidence.prediction and evidence.prediction.base:
        return analyze(evidence.prediction.base, engine=inputs.engine, thresholds=thresholds, use_ignores=False)
    if inputs.base is None:
        return None
    state = (evidence.plan.previous_state if evidence.plan else None) or evidence.artifact.state
    return analyze(
        Artifact("state" if state else "configuration", inputs.engine, state, inputs.base),
        thresholds=thresholds,
        use_ignores=False,
    )


def _report(evidence: Evidence, inputs: Inputs, request: Request, thresholds: Thresholds, *, patches: bool) -> Report:
    now, edits = evidence.before_refresh, request.edits

    def judge(given: Evidence, has_loop: bool) -> Proposal | None:
        return _proposal(given, inputs, edits, request.destroy, configuration_fails=has_loop)

    loops = _configuration_loops(evidence)
    proposal = judge(evidence, bool(loops))
    is_planned = proposal is not None and proposal.plan is not None
    measured = sizes.Sizes(evidence.starting_state)
    subject = Subject(
        workspace=now,
        ahead=_ahead(now, proposal),
        loops=loops,
        proposal=proposal,
        costliest_replacement=_costliest(now, measured, inputs),
        upgraded=upgraded_calls(now, _base_configuration(evidence, inputs)),
        foresee=partial(foresee, inputs),
        thresholds=thresholds,
        editor=Editor(inputs, evidence, request, judge, patches=patches),
        planner=inputs.planner,
    )
    findings, notes = _run_rules(subject, {*evidence.kinds, *(["state", "changes"] if is_planned else [])})
    if inputs.planner and inputs.planner.has_variable_options:
        findings = tuple(reminding_of_variables(finding, now.engine) for finding in findings)
    rejected = list(_rejections(evidence, inputs))
    change = _change(proposal, edits, bool(rejected)) if proposal else None
    gaps = (*rejected, *refusals(proposal), *evidence.gaps(), *(_gaps_of(proposal, thresholds) if proposal else ()))
    return Report(
        engine=now.engine,
        evidence=evidence.kinds,
        graph=measured.graph(),
        worst_case=_worst_case(subject),
        change=change,
        findings=findings,
        plan_time=subject.shared(plan_time_of),
        contributors=measured.contributors(),
        configuration_age_seconds=evidence.configuration_age,
        notes=(*evidence.notes(), *_notes_on(proposal, evidence), *notes),
        gaps=with_open_verdict(gaps, change.cycle if change else None, evidence),
        partial_evidence=evidence.partial_kinds,
        module_sources=sources_by_module(now.graph.configuration),
    )


def _base_configuration(evidence: Evidence, inputs: Inputs) -> Configuration | None:
    base_plan = evidence.prediction.base if evidence.prediction else None
    return base_plan.configuration if base_plan else inputs.base


def _costliest(now: Workspace, measured: sizes.Sizes, inputs: Inputs) -> sizes.Replacement | None:
    def predict(block: Block) -> ChangeSet | None:
        foreseen = foresee(inputs, [edit_of("replace", block)])
        return foreseen.heaviest if foreseen else None

    by_state = measured.worst_case(now)
    return costliest_replacement(now, by_state.block, predict) if by_state and now.shows_references else by_state


def _is_unchecked(evidence: Evidence) -> bool:
    """A kept configuration, and that of a plan that did not fail, have passed the engine. Plan JSON has too little."""
    now = evidence.before_refresh
    has_passed = now.outdated or (evidence.plan and not evidence.plan.errored and not evidence.prediction)
    return now.graph.configuration.complete and not has_passed


def _rejections(evidence: Evidence, inputs: Inputs) -> Iterator[Gap]:
    """Of the configuration as it was given, since a what-if leaves references to what it removes."""
    if inputs.configuration and _is_unchecked(evidence):
        yield from rejections(inputs.configuration)
        if inputs.is_proposed and not evidence.workspace.graph.missing_modules:
            yield from lost_providers(evidence.workspace, inputs.configuration)


def _configuration_loops(evidence: Evidence) -> ConfigurationLoops:
    now = evidence.before_refresh
    if not _is_unchecked(evidence):
        return ConfigurationLoops(now.graph)
    return find_loops(now, evidence.plan if evidence.prediction else None)


def _proposal(
    evidence: Evidence, inputs: Inputs, edits: Sequence[Edit], destroy: bool, *, configuration_fails: bool
) -> Proposal | None:
    now, is_asked = evidence.before_refresh, bool(edits or destroy)
    if is_asked and not evidence.has_state:
        raise InputError("a what-if needs a state or a plan: give one, and the folder with --config")
    if evidence.plan and evidence.prediction and (inputs.planner or not is_asked):
        return of_prediction(evidence.workspace, evidence.plan, edits, configuration_fails=configuration_fails)
    if evidence.plan and not is_asked:
        return of_plan(evidence.workspace, evidence.plan, configuration_fails=configuration_fails)
    if is_asked or evidence.is_proposed:
        return of_what_if(now, edits, destroy=destroy, configuration_fails=configuration_fails)
    return None


def _ahead(now: Workspace, proposal: Proposal | None) -> Workspace:
    if not (proposal and proposal.plan) or proposal.only_clears_deposed:
        return now
    # Until the apply, the stored dependencies name a moved block by its old address.
    if proposal.changes.instances or proposal.has_moves:
        return after_apply(proposal.workspace, proposal.changes)
    return now


def _run_rules(subject: Subject, at_hand: set[str]) -> tuple[tuple[Finding, ...], list[str]]:
    findings: dict[str, Finding] = {}
    notes = []
    for rule in RULES_BY_ID.values():
        if rule.find is None or not at_hand.issuperset(rule.needs):
            continue
        for item in rule.find(subject):
            if isinstance(item, Note):
                notes.append(item.text)
            else:
                findings.setdefault(item.id, structs.replace(item, fixes=own_first(item.fixes)))
    return tuple(sorted(findings.values(), key=_rank)), notes


def _rank(finding: Finding) -> tuple[int, str, str]:
    return -SEVERITIES.index(finding.severity), finding.rule, finding.summary


def _notes_on(proposal: Proposal | None, evidence: Evidence) -> Iterator[str]:
    if proposal is None:
        return
    own_changes = evidence.plan.changes if evidence.plan and not proposal.plan else ()
    if any(item.managed and item.action != "no-op" for item in own_changes):
        yield "The what-if starts from the plan's state and configuration, without the plan's own changes."
    yield from proposal.notes


def _gaps_of(proposal: Proposal, thresholds: Thresholds) -> Iterator[Gap]:
    """Beside the verdict, a doubt matters where it may hide a slow plan."""
    yield from proposal.gaps
    workspace = proposal.workspace
    seconds = estimate(workspace.engine, proposal.load).seconds
    for other in (other for other in proposal.alternatives if other.is_plausible):
        slowest = estimate(workspace.engine, load_of(other.changes, workspace)).seconds
        if seconds < thresholds.warning_seconds <= slowest:
            blocks = list(dict.fromkeys(item.block for item in other.differences))
            reason = other.differences[0].doubt
            message = (
                f"If {listed(blocks)} is replaced, the plan takes {duration(slowest)}. That is in doubt: {reason}."
            )
            yield Gap("doubt", blocks[0], message)


def _worst_case(subject: Subject) -> WorstCase | None:
    if subject.costliest_replacement is None:
        return None
    block, _, load = subject.costliest_replacement
    cost = estimate(subject.workspace.engine, load)
    return WorstCase(
        replace=block,
        instances=load.instances,
        destroy_edges=load.destroy_edges,
        cross_provider_checks=load.checks,
        estimated_seconds=rounded(cost.seconds),
        extrapolated=cost.extrapolated,
    )


def _change(proposal: Proposal, edits: Sequence[Edit], is_rejected: bool) -> Change:
    load, verdict, plan = proposal.load, proposal.verdict, proposal.plan
    cost = estimate(proposal.workspace.engine, load)
    # With neither values nor a what-if, nothing is known of the blocks that stay.
    if verdict == "no" and (is_rejected or not (plan or proposal.scenario)):
        verdict = "unknown"
    named = [edit.address for edit in edits]
    assumed = actions.assumed_actions(proposal.changes, named, assumes=bool(proposal.assumes))
    return Change(
        instances=load.instances,
        destroy_edges=load.destroy_edges,
        cross_provider_checks=load.checks,
        estimated_seconds=rounded(cost.seconds),
        extrapolated=cost.extrapolated,
        cycle=verdict,
        deferred_reads=proposal.deferred_reads,
        assumes=proposal.assumes,
        predicted=plan is None or plan.prediction is not None,
        actions=actions.planned_actions(plan) if plan else tuple(assumed),
        doubts=actions.doubts(plan) if plan else (),
    )
