"""Evidence in, report out: decides what the evidence supports and runs those rules."""

from collections.abc import Iterable, Iterator, Sequence

from tfknot.change import Proposal, of_plan, of_what_if
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.evidence import Evidence, Input, gather
from tfknot.formats.addresses import parse_address
from tfknot.formats.model import Artifact
from tfknot.graph.changes.projection import after_apply
from tfknot.graph.changes.whatif import Edit, Effect
from tfknot.graph.configuration.loops import ConfigurationLoops, find_loops
from tfknot.graph.size import sizes
from tfknot.graph.size.cost import estimate
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import Workspace
from tfknot.options import Keys, Limits, Thresholds
from tfknot.report import SEVERITIES, BlockSize, Change, Finding, Report, WorstCase
from tfknot.rules.cycles import cycle_risk
from tfknot.rules.rule import Note, Subject
from tfknot.rules.table import RULES_BY_ID


def analyze(
    source: Input,
    *,
    config: Input | None = None,
    config_age_seconds: float | None = None,
    engine: Engine | str | None = None,
    replace: Iterable[str] = (),
    remove: Iterable[str] = (),
    update: Iterable[str] = (),
    destroy: bool = False,
    thresholds: Thresholds = Thresholds(),
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Analyse a state, a plan or a configuration, given as bytes, a path or what `read` returned.

    A state with `config` is a pre-merge check: blocks that left the configuration are removals. With
    `config_age_seconds` the configuration is instead taken to be older than the state. `replace`, `remove`, `update`
    and `destroy` ask a what-if. Raises `InputError` for input that cannot be analysed.
    """
    asked: tuple[tuple[Effect, Iterable[str]], ...] = (("replace", replace), ("remove", remove), ("update", update))
    edits = [
        Edit(effect, parse_address(address.strip()))
        for effect, addresses in asked
        for address in ([addresses] if isinstance(addresses, str) else addresses)
    ]
    if destroy and edits:
        raise InputError("a destroy takes everything away, so it cannot be combined with another what-if")
    evidence = gather(source, config, config_age_seconds, engine, limits, keys)
    return _report(evidence, edits, destroy, thresholds)


def block_sizes(artifact: Artifact) -> dict[str, BlockSize]:
    """Each managed block's share of the state's graph."""
    return sizes.block_sizes(StoredGraph(artifact.state)) if artifact.state else {}


def _report(evidence: Evidence, edits: Sequence[Edit], destroy: bool, thresholds: Thresholds) -> Report:
    now = evidence.before_refresh
    loops = _configuration_loops(evidence)
    proposal = _proposal(evidence, edits, destroy, configuration_fails=bool(loops))
    is_planned = proposal is not None and proposal.plan is not None
    measured = sizes.Sizes(evidence.starting_state)
    subject = Subject(
        workspace=now,
        ahead=_ahead(now, proposal),
        loops=loops,
        proposal=proposal,
        costliest_replacement=measured.worst_case(now.engine),
        thresholds=thresholds,
    )
    findings, notes = _run_rules(subject, {*evidence.kinds, *(["state", "changes"] if is_planned else [])})
    return Report(
        engine=now.engine,
        evidence=evidence.kinds,
        graph=measured.graph(),
        worst_case=_worst_case(subject),
        change=_change(proposal, findings) if proposal else None,
        findings=findings,
        contributors=measured.contributors(),
        configuration_age_seconds=evidence.configuration_age,
        notes=(*evidence.notes(), *_notes_on(proposal, evidence), *notes),
    )


def _configuration_loops(evidence: Evidence) -> ConfigurationLoops:
    now = evidence.before_refresh
    # A kept configuration, and that of a plan that did not fail, have passed the engine.
    has_passed = now.outdated or (evidence.plan and not evidence.plan.errored)
    return ConfigurationLoops(now.graph) if has_passed or not now.graph.configuration.complete else find_loops(now)


def _proposal(
    evidence: Evidence, edits: Sequence[Edit], destroy: bool, *, configuration_fails: bool
) -> Proposal | None:
    now, is_asked = evidence.before_refresh, bool(edits or destroy)
    if is_asked and not evidence.has_state:
        raise InputError("a what-if needs a state or a plan: give one, and the folder with --config")
    if evidence.plan and not is_asked:
        return of_plan(evidence.workspace, evidence.plan, configuration_fails=configuration_fails)
    if is_asked or now.orphans or (configuration_fails and evidence.has_state):
        return of_what_if(now, edits, destroy=destroy, configuration_fails=configuration_fails)
    return None


def _ahead(now: Workspace, proposal: Proposal | None) -> Workspace:
    if proposal and proposal.plan and proposal.changes.instances:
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
                findings.setdefault(item.id, item)
    return tuple(sorted(findings.values(), key=_rank)), notes


def _rank(finding: Finding) -> tuple[int, str, str]:
    return -SEVERITIES.index(finding.severity), finding.rule, finding.summary


def _notes_on(proposal: Proposal | None, evidence: Evidence) -> Iterator[str]:
    if proposal is None:
        return
    own_changes = evidence.plan.changes if evidence.plan and proposal.scenario else ()
    if any(item.managed and item.action != "no-op" for item in own_changes):
        yield "The what-if starts from the plan's state and configuration, without the plan's own changes."
    yield from proposal.notes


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
        estimated_seconds=_rounded(cost.seconds),
        extrapolated=cost.extrapolated,
    )


def _change(proposal: Proposal, findings: Sequence[Finding]) -> Change:
    load, verdict = proposal.load, proposal.verdict
    cost = estimate(proposal.workspace.engine, load)
    # With neither a plan nor a what-if, the change may be the very one that a cycle risk warns of.
    is_at_risk = any(item.rule == cycle_risk.RULE.id and item.reaches("warning") for item in findings)
    if verdict == "no" and is_at_risk and not (proposal.plan or proposal.scenario):
        verdict = "unknown"
    return Change(
        instances=load.instances,
        destroy_edges=load.destroy_edges,
        cross_provider_checks=load.checks,
        estimated_seconds=_rounded(cost.seconds),
        extrapolated=cost.extrapolated,
        cycle=verdict,
        deferred_reads=proposal.deferred_reads,
        assumes=proposal.assumes,
    )


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")
