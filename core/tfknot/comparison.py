"""Tells the findings that a change brings from those that stand without it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tfknot.formats.addresses import parse_address, split_block
from tfknot.formats.model import Plan
from tfknot.report import Finding, Report


def compared_with(report: Report, standing: Iterable[Finding]) -> Report:
    """Set `introduced` on each finding, and put those that count first. One that grows worse is introduced."""
    before = {finding.id: finding for finding in standing}
    marked = [
        replace(finding, introduced=finding.id not in before or not before[finding.id].reaches(finding.severity))
        for finding in report.findings
    ]
    return replace(report, findings=tuple(sorted(marked, key=lambda finding: not finding.counts)))


def after_moves(standing: Iterable[Finding], report: Report, plan: Plan | None) -> list[Finding]:
    """Most ids are made of addresses. A finding that the plan only moves gets the id that it has in `report`."""
    names = _new_names(plan) if plan else {}
    # A slow plan's id holds no address, and its kinds name the same blocks.
    ids = {_essence(finding, {}): finding.id for finding in report.findings if finding.rule != "slow-plan"}
    return [
        replace(finding, id=ids.get(_essence(finding, names), finding.id))
        if _essence(finding, names) != _essence(finding, {})
        else finding
        for finding in standing
    ]


def _new_names(plan: Plan) -> dict[str, str]:
    """Of the blocks that move, and of the modules that they leave."""
    names: dict[str, str] = {}
    for change in (change for change in plan.changes if change.moved_from):
        old = parse_address(change.moved_from).block
        names[old] = change.block
        names[split_block(old)[0]] = split_block(change.block)[0]
    return names


def _essence(finding: Finding, names: Mapping[str, str]) -> tuple[str, str | None, frozenset[tuple[str, str]]]:
    return finding.rule, finding.pattern, frozenset(_place(address, names) for address in finding.addresses)


def _place(address: str, names: Mapping[str, str]) -> tuple[str, str]:
    """A data source needs no `moved` block, so it is taken to go where its neighbours go."""
    module, name = split_block(names.get(address, address))
    return names.get(module, module) if name.startswith("data.") else module, name
