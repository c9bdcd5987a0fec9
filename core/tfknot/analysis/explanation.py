"""Explains a failed run from its log and whatever else is at hand."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.addrs import LoggedNode, without_keys
from tfknot.analysis.analyze import analyze
from tfknot.analysis.findings import with_verified_fixes
from tfknot.analysis.locating import with_locations
from tfknot.analysis.logged_cycle import from_log_alone, likely_pattern
from tfknot.analysis.logged_nodes import place
from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.fixes.verifier import Verifier
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.logged import addresses_in, readings
from tfknot.graph.configuration.cycles import self_reference
from tfknot.model import Artifact, Diagnostic
from tfknot.options import Keys, Limits
from tfknot.planning.cycles import find_cycle
from tfknot.planning.evidence import Evidence
from tfknot.planning.inputs import Input, Inputs, open_inputs
from tfknot.planning.planner import SavedPlanner
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.archives import Unpacker, is_compressed
from tfknot.readers.origin import identify_engine
from tfknot.readers.reader import OpenedInput, could_be_artifact, open_input
from tfknot.report import Finding, GraphSize, Link, Report
from tfknot.rules.cycle_search.findings import between_instances, in_apply_graph
from tfknot.rules.rule import Fixable
from tfknot.wording import counted

if TYPE_CHECKING:
    from tfknot.readers.cycle_nodes import LoggedCycle

_PRINTED_MARKS = ("", "expand", "close", "validation", "orphan", "destroy", "destroy deposed", "forget")


def explain(
    log: str | bytes,
    *,
    plan: Input | None = None,
    state: Input | None = None,
    config: Input | None = None,
    engine: Engine | str | None = None,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Explain each `Error: Cycle` in a log, given as its text. Only the cycles are reported.

    A plan, or a state and its configuration, gives the exact cycle. The log alone gives the likely pattern, and a cycle
    only where its nodes allow one order.
    """
    cycles = _logged_cycles(log, limits)
    if plan is not None and state is not None:
        raise InputError("give a plan or a state, not both: a plan file already contains its state")
    if source := [item for item in (plan, state) if item is not None]:
        return _from_files(cycles, open_inputs(source[0], config, engine=engine, limits=limits, keys=keys))
    chosen = Engine.parse(engine) if isinstance(engine, str) else engine
    if config is None:
        return _from_log(cycles, chosen)
    if not isinstance(config, Artifact | OpenedInput):
        config = open_input(config, limits=limits, keys=keys, engine=chosen, as_configuration=True)
    return _from_files(cycles, open_inputs(config, engine=chosen, limits=limits))


def _from_log(cycles: "list[LoggedCycle]", chosen: Engine | None) -> Report:
    engine = chosen or identify_engine(None, (node.address for nodes in cycles for node in nodes))
    findings = _unique(from_log_alone(nodes, nodes.skipped, engine) for nodes in cycles)
    report = Report(engine=engine, evidence=("log",), graph=GraphSize(), findings=findings)
    return report.with_diagnostics([*_on_skipped(cycles), Diagnostic.of("log-only")])


def _from_files(cycles: "list[LoggedCycle]", inputs: Inputs) -> Report:
    report, evidence = analyze(inputs, use_ignores=False), inputs.evidence()
    if inputs.is_unparsed:
        raise InputError(evidence.rejections[0].cause(report.engine))
    workspace = evidence.before_refresh
    known = [finding for finding in report.findings if finding.rule == "cycle"]
    # The log settles what a prediction left in doubt, so a cycle that is rebuilt from it comes before a hedged one.
    certain = [finding for finding in known if finding.severity == "critical"]
    sees_all = workspace.shows_references and evidence.has_state
    findings, diagnostics = [], [*_on_skipped(cycles), *report.diagnostics]
    is_explained = True
    # One run printed them all, so a fix must get past them all.
    together = list(_rebuilt(evidence, [node for nodes in cycles for node in nodes])) if len(cycles) > 1 else []
    for nodes in cycles:
        candidates = itertools.chain([certain], together, _rebuilt(evidence, nodes), [known])
        if matching := _best_fit(candidates, nodes, workspace.has_configuration):
            findings += [_with_logged_keys(item, nodes) for item in matching]
        else:
            findings.append(from_log_alone(nodes, nodes.skipped, report.engine))
            is_explained = False
            diagnostics.append(Diagnostic.of("log-not-matched" if sees_all else "log-needs-more-files"))
    report = replace(
        report,
        evidence=(*report.evidence, "log"),
        findings=_unique(findings),
        change=report.change if report.change and report.change.cycle in ("yes", "maybe") else None,
    )
    # What was not seen matters only while it could hide the cycle.
    report = report.with_diagnostics(item for item in diagnostics if item.kind == "note" or not is_explained)
    return with_locations(report, workspace.graph.configuration)


def _on_skipped(cycles: "list[LoggedCycle]") -> Iterator[Diagnostic]:
    if skipped := sum(nodes.skipped for nodes in cycles):
        yield Diagnostic.of("log-nodes-skipped", count=counted(skipped, "item"))


def _logged_cycles(log: str | bytes, limits: Limits) -> "list[LoggedCycle]":
    # Imported here because compiling its patterns would slow every start of the command line.
    from tfknot.readers.cycle_log import read_cycles

    if len(log) > limits.log_size:
        raise LimitError(f"the log is larger than the limit of {limits.log_size:,} bytes: paste only its end")
    if isinstance(log, bytes) and is_compressed(log):
        log = Unpacker(replace(limits, unpacked_size=limits.log_size)).decompress(log)
    if cycles := read_cycles(log):
        return cycles
    if isinstance(log, bytes) and could_be_artifact(log[:4096]):
        raise InputError.of("input-is-not-log")
    raise InputError("the log holds no `Error: Cycle:` with a list of nodes: paste the output of the run that failed")


def _unique(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The engine prints a cycle again for each instance of its module."""
    return tuple({item.id: item for item in findings}.values())


def _best_fit(candidates: Iterable[Sequence[Finding]], nodes: "LoggedCycle", is_grounded: bool) -> list[Finding]:
    """The first cycles that use only logged nodes, and as many others as could not be read.

    Old engines mark nodes differently, so logged blocks are enough where the cycle `is_grounded` in a configuration.
    A log and a report's cycle both hold nodes only as the engine prints them, so they are compared as text.
    """
    exact = _spellings(nodes)
    any_mark = _spellings(node._replace(mark=mark) for node in nodes for mark in _PRINTED_MARKS) | exact

    def fits(finding: Finding, logged: set[str]) -> bool:
        names = {without_keys(link.source) for link in finding.loop or ()}
        return len(names - logged) <= min(nodes.skipped, len(names) // 2)

    loose: list[Finding] = []
    for findings in candidates:
        if fitting := [item for item in findings if fits(item, exact)]:
            return fitting
        loose = loose or [item for item in findings if fits(item, any_mark)]
    return loose if is_grounded else []


def _spellings(nodes: Iterable[LoggedNode]) -> set[str]:
    """With and without the deposed key, which a cycle has only for an object that the state holds."""
    return {without_keys(str(form)) for node in nodes for form in (node, node._replace(deposed=""))}


def _rebuilt(evidence: Evidence, nodes: list[LoggedNode]) -> Iterator[Sequence[Finding]]:
    """The findings of each set of changes that the logged nodes could stand for."""
    workspace = evidence.before_refresh

    def verified(found: list[Fixable], changes: ChangeSet) -> Sequence[Finding]:
        result = PlanResult(scenario=Scenario(), evidence=evidence, workspace=workspace, changes=changes)
        return with_verified_fixes(found, Verifier(SavedPlanner(result), result))

    if likely_pattern(list(map(place, nodes))) is patterns.OWN_INSTANCES:
        instances = addresses_in(nodes)
        if instances and instances[0].block in workspace.graph.providers:
            own = self_reference(workspace.graph, instances[0].block, instances)
            yield verified([between_instances(workspace.graph, own)], ChangeSet()) if own else []
    for changes in readings(workspace, nodes):
        if found := find_cycle(workspace, changes):
            yield verified(in_apply_graph(found, workspace.stored), changes)


def _with_logged_keys(finding: Finding, nodes: list[LoggedNode]) -> Finding:
    """The engine draws a new deposed key on each run, so only the log knows it."""
    spelled = {f"{node.address} ({node.mark})": str(node) for node in nodes if node.deposed}

    def respell(link: Link) -> Link:
        return replace(link, source=spelled.get(link.source, link.source), target=spelled.get(link.target, link.target))

    return replace(finding, loop=tuple(map(respell, finding.loop or ())))
