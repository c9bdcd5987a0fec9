"""Tells the findings that a change brings from the pre-existing ones."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tfknot.addrs import kind_of, module_of, parse_address, split_module
from tfknot.analysis.findings import run_rules
from tfknot.model import Artifact, Plan
from tfknot.planning.inputs import open_inputs
from tfknot.planning.scenario import Scenario
from tfknot.report import Finding, Report
from tfknot.rules.rule import Subject


def compared_with(report: Report, pre_existing: Iterable[Finding]) -> Report:
    """Set `introduced` on each finding, and put those that count first. One that grows worse is introduced."""
    before = {finding.id: finding for finding in pre_existing}
    marked = [
        replace(finding, introduced=finding.id not in before or not before[finding.id].reaches(finding.severity))
        for finding in report.findings
    ]
    return replace(report, findings=tuple(sorted(marked, key=lambda finding: not finding.counts)))


def compared_with_base(report: Report, subject: Subject) -> Report:
    """Runs the rules on the same state with the base, if there is one, to learn which findings are pre-existing."""
    base = _base_artifact(subject) if report.findings else None
    if base is None:
        return report
    planner = open_inputs(base, engine=report.engine).planner(Scenario())
    before = Subject(result=planner.plan(Scenario()), planner=planner, thresholds=subject.thresholds)
    found, _ = run_rules(before, only={finding.rule for finding in report.findings})
    return compared_with(report, _after_moves((item.finding for item in found), report, subject.result.evidence.plan))


def _base_artifact(subject: Subject) -> Artifact | None:
    evidence = subject.result.evidence
    if evidence.prediction and evidence.prediction.base:
        return evidence.prediction.base
    if subject.base is None:
        return None
    state = (evidence.plan.previous_state if evidence.plan else None) or evidence.artifact.state
    return Artifact("state" if state else "configuration", evidence.artifact.engine, state, subject.base)


def _after_moves(pre_existing: Iterable[Finding], report: Report, plan: Plan | None) -> list[Finding]:
    """Most ids are made of addresses. A finding that the plan only moves gets the id that it has in `report`."""
    names = _new_names(plan) if plan else {}
    # A slow plan's id holds no address, and its kinds name the same blocks.
    ids = {_essence(finding, {}): finding.id for finding in report.findings if finding.rule != "slow-plan"}
    return [
        replace(finding, id=ids.get(_essence(finding, names), finding.id))
        if _essence(finding, names) != _essence(finding, {})
        else finding
        for finding in pre_existing
    ]


def _new_names(plan: Plan) -> dict[str, str]:
    """Of the blocks that move, and of the modules that they leave."""
    names: dict[str, str] = {}
    for change in (change for change in plan.changes if change.moved_from):
        old = parse_address(change.moved_from).block
        names[old] = change.block
        names[module_of(old)] = module_of(change.block)
    return names


def _essence(finding: Finding, names: Mapping[str, str]) -> tuple[str, str | None, frozenset[tuple[str, str]]]:
    return finding.rule, finding.pattern, frozenset(_place(address, names) for address in finding.addresses)


def _place(address: str, names: Mapping[str, str]) -> tuple[str, str]:
    """A data source needs no `moved` block, so it is taken to go where its neighbours go."""
    module, name = split_module(names.get(address, address))
    return names.get(module, module) if kind_of(name) == "data" else module, name
