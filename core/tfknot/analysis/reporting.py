"""Writes a plan and its findings down as the public `Report`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from tfknot.cost.change import ChangeWork, estimate, load_of
from tfknot.cost.refresh import refresh_time
from tfknot.engine import Engine
from tfknot.fixes.slow_plans import plan_time_with_fixes
from tfknot.fixes.verifier import Verifier
from tfknot.graph.changes.change_set import REPLACING
from tfknot.model import Diagnostic, Plan, ResourceChange, in_words
from tfknot.options import Thresholds
from tfknot.planning.result import PlanResult
from tfknot.readers.module_sources import sources_by_module
from tfknot.report import Change, Doubt, Finding, InstanceAction, Move, Report, WorstCase
from tfknot.rules.rule import Subject
from tfknot.wording import duration, listed, rounded


def report_of(
    subject: Subject, findings: tuple[Finding, ...], from_rules: Sequence[Diagnostic], verifier: Verifier
) -> Report:
    result, evidence = subject.result, subject.result.evidence
    engine, slowest = result.workspace.engine, subject.slowest_replacement
    refresh = refresh_time(result.workspace, subject.thresholds) if evidence.has_state else None
    # A missing variable that is unused, or the same in the base, cannot affect what the report says.
    diagnostics = [item for item in result.diagnostics if item.hides_change or item.topic[0] != "variable"]
    if result.cycle == "yes" or evidence.is_failed_plan:
        # That a cycle could be missed no longer matters.
        diagnostics = [item for item in diagnostics if item.code != "plan-json" or item.hides_change]
    return Report(
        engine=engine,
        evidence=evidence.kinds,
        graph=subject.sizes.graph(),
        worst_case=WorstCase(replace=slowest[0], **_cost(engine, slowest[2])) if slowest else None,
        change=change_of(result) if result.is_change else None,
        findings=findings,
        plan_time=replace(plan_time_with_fixes(verifier, subject.thresholds), refresh=refresh),
        contributors=subject.sizes.contributors(),
        configuration_age_seconds=evidence.configuration_age,
        partial_evidence=evidence.partial_kinds,
        module_sources=sources_by_module(result.workspace.graph.configuration),
    ).with_diagnostics([*diagnostics, *_slow_alternatives(result, subject.thresholds), *from_rules])


def _slow_alternatives(result: PlanResult, thresholds: Thresholds) -> Iterator[Diagnostic]:
    """Beside the verdict on cycles, a doubt matters where it may hide a slow plan."""
    workspace = result.workspace
    seconds = estimate(workspace.engine, result.load).seconds
    for other in (other for other in result.alternatives if other.is_plausible):
        slowest = estimate(workspace.engine, load_of(other.changes, workspace)).seconds
        if seconds < thresholds.warning_seconds <= slowest:
            blocks = list(dict.fromkeys(item.block for item in other.differences))
            reason = other.differences[0].doubt
            yield Diagnostic.of(
                "plan-time-in-doubt", blocks[0], addresses=listed(blocks), duration=duration(slowest), reason=reason
            )


def _cost(engine: Engine, load: ChangeWork) -> dict[str, Any]:
    """The fields of a `ChangeCost`."""
    time = estimate(engine, load)
    counts = {"instances": load.instances, "destroy_edges": load.destroy_edges, "cross_provider_checks": load.checks}
    return counts | {"estimated_seconds": rounded(time.seconds), "extrapolated": time.extrapolated}


def change_of(result: PlanResult) -> Change:
    plan = result.plan
    moved = {item.moved_from: item.address for item in result.resource_changes if item.moved_from and item.managed}
    return Change(
        **_cost(result.workspace.engine, result.load),
        cycle=result.cycle,
        deferred_reads=result.deferred_reads,
        assumes=in_words(result.assumes),
        predicted=plan is None or plan.prediction is not None,
        actions=_planned_actions(plan) if plan else tuple(_assumed_actions(result)),
        doubts=_doubts(plan) if plan else (),
        moves=tuple(Move(source=source, target=str(moved[source])) for source in sorted(moved)),
        imports=tuple(sorted(str(item.address) for item in result.resource_changes if item.imported)),
        outputs=tuple(sorted(plan.outputs, key=lambda item: item.name)) if plan else (),
    )


def _planned_actions(plan: Plan) -> tuple[InstanceAction, ...]:
    changing = (item for item in plan.changes if item.managed and item.action != "no-op")
    found = (
        InstanceAction(
            address=str(item.address),
            action=item.action,
            certain=not item.alternatives,
            attributes=item.attributes if plan.prediction else _attributes(item),
            deposed=bool(item.deposed),
        )
        for item in changing
    )
    return tuple(sorted(found, key=lambda item: (item.address, not item.deposed)))


def _assumed_actions(result: PlanResult) -> Iterator[InstanceAction]:
    """Those of a what-if that had no values to go by. Where it `assumes`, only what it names is certain."""
    assumes = bool(result.assumes)
    named = [what_if.address for what_if in result.scenario.what_ifs]
    for item in (item for item in result.changes.planned if item.managed):
        for key, address in zip(item.keys, map(str, item.addresses), strict=True):
            yield from (InstanceAction(address=address, action="delete", deposed=True) for _ in item.deposed)
            if item.action != "no-op":
                is_given = not assumes or item.action in ("delete", "forget")
                certain = is_given or any(edited.covers(item.block, item.module, key) for edited in named)
                yield InstanceAction(address=address, action=item.action, certain=certain)


def _doubts(plan: Plan) -> tuple[Doubt, ...]:
    doubtful = (item for item in plan.changes if item.managed and item.alternatives)
    counts = Counter((item.block, (item.action, *item.alternatives), item.doubt, item.imported) for item in doubtful)
    ranked = sorted(counts.items(), key=lambda pair: (pair[0][1][0] == "no-op", pair))
    return tuple(
        Doubt(address=block, instances=count, actions=actions, reason=reason, imported=imported)
        for (block, actions, reason, imported), count in ranked
    )


def _attributes(item: ResourceChange) -> tuple[str, ...]:
    if item.action in REPLACING:
        return item.forced_by
    return tuple(sorted({*item.changed, *item.unknown})) if item.action == "update" else ()
