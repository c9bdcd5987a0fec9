"""The fleet, one workspace, what changed in it, and one of its findings."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import HTTPException, Query, Response

from tfknot.report import BlockSize, Measure
from tfknot.rules.growth.helpers.whole_plan import EVERY_PLAN_ID
from tfknot.rules.table import RULES_BY_ID
from tfknot_service.pages.pictures import growth
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import PAGE_SIZE, Page, PageNumber, found, signed_in_router
from tfknot_workers import health
from tfknot_workers.alerts.silences import holds
from tfknot_workers.links import views as link_views
from tfknot_workers.store import overview, queries, views

router = signed_in_router()

_MOST_BLOCKS = 300
_ABSENT = BlockSize(0, 0, 0)


@router.get("/")
def fleet(view: Page, q: str = "", source: str = "", page: PageNumber = 1) -> Response:
    database = view.database
    rows = queries.fleet(database, search=q, source=source or None, limit=PAGE_SIZE, offset=(page - 1) * PAGE_SIZE)
    ids = [row.id for row in rows.items]
    return view.render(
        "fleet.html",
        q=q,
        source=source,
        page=page,
        more=page * PAGE_SIZE < rows.total,
        fleet=rows,
        lines=queries.sparklines(database, ids),
        headlines=overview.headlines(database, ids),
        totals=overview.totals(database),
        sources=health.sources(view.context),
    )


@router.get("/goto")
def goto(view: Page, workspace: str, source: str = "") -> Response:
    """For dashboards and alert rules, which know a workspace only by its labels."""
    matching = queries.fleet(view.database, source=source or None, key=workspace, limit=2).items
    if len(matching) == 1:
        return view.redirect(view.url("workspaces", matching[0].id))
    return view.redirect(view.url(q=workspace))


@router.get("/workspaces/{workspace_id}")
def workspace(view: Page, workspace_id: str, measure: Measure | None = None) -> Response:
    detail = found(queries.workspace(view.database, workspace_id), "workspace")
    history = queries.history(view.database, workspace_id)
    measure = measure or _most_pressing(detail)
    blocks = (queries.block_sizes(view.database, workspace_id, history[-1].id) if history else None) or {}
    return view.render(
        "workspace.html",
        workspace=detail,
        history=history,
        measure=measure,
        forecasts={forecast.measure: forecast for forecast in detail.forecasts},
        chart=_chart(view, detail, history, measure),
        findings=queries.findings(view.database, workspace_id=workspace_id),
        plans=queries.plans(view.database, workspace_id=workspace_id, limit=5),
        links=link_views.of_workspace(view.database, workspace_id),
        blocks=sorted(blocks, key=lambda block: -blocks[block].instances)[:_MOST_BLOCKS],
    )


def _chart(
    view: View, detail: views.WorkspaceDetail, history: list[views.Snapshot], measure: Measure
) -> growth.Chart | None:
    shown = [each for each in history if each.lineage == detail.lineage and getattr(each, measure) is not None]
    if measure == "plan_seconds":
        # As in the trend: estimates with and without a configuration would show a step that never happened.
        shown = [each for each in shown if each.plan_seconds_from_state == shown[-1].plan_seconds_from_state]
    readings = [(each.taken_at, getattr(each, measure)) for each in shown]
    forecast = next((forecast for forecast in detail.forecasts if forecast.measure == measure), None)
    return growth.draw(readings, forecast, measure, view.now) if readings and detail.report else None


def _most_pressing(detail: views.WorkspaceDetail) -> Measure:
    """The measure that passes its budget first, or else uses most of it."""
    first = min(
        (forecast for forecast in detail.forecasts if forecast.current),
        key=lambda f: (not f.over, f.passes_at.timestamp() if f.passes_at else float("inf"), -f.current / f.budget),
        default=None,
    )
    return first.measure if first and (first.passes_at or first.current > first.budget / 10) else "edges"


@dataclass(frozen=True)
class BlockChange:
    address: str
    before: BlockSize
    after: BlockSize

    @property
    def weight(self) -> tuple[int, int]:
        return abs(self.after.edges - self.before.edges), abs(self.after.instances - self.before.instances)


@router.get("/workspaces/{workspace_id}/changes")
def changes(
    view: Page, workspace_id: str, start: Annotated[int | None, Query(alias="from")] = None, to: int | None = None
) -> Response:
    """By default the latest snapshot, against the one before it."""
    detail = found(queries.workspace(view.database, workspace_id), "workspace")
    history = queries.history(view.database, workspace_id)
    if len(history) < 2:
        raise HTTPException(404, "This workspace does not have two snapshots to compare yet.")
    places = {snapshot.id: n for n, snapshot in enumerate(history)}
    last = len(history) - 1 if to is None else found(places.get(to), "snapshot")
    first = max(last - 1, 0) if start is None else found(places.get(start), "snapshot")
    before, after = history[min(first, last)], history[max(first, last)]
    blocks = _changed_blocks(view, workspace_id, before, after)
    return view.render(
        "changes.html", workspace=detail, history=history, before=before, after=after, blocks=blocks, most=_MOST_BLOCKS
    )


def _changed_blocks(
    view: View, workspace_id: str, before: views.Snapshot, after: views.Snapshot
) -> list[BlockChange] | None:
    old, new = (queries.block_sizes(view.database, workspace_id, snapshot.id) for snapshot in (before, after))
    if old is None or new is None:
        return None
    blocks = (BlockChange(block, old.get(block, _ABSENT), new.get(block, _ABSENT)) for block in sorted({*old, *new}))
    return sorted((block for block in blocks if block.before != block.after), key=lambda b: b.weight, reverse=True)


@router.get("/workspaces/{workspace_id}/findings/{finding_id}")
def finding(view: Page, workspace_id: str, finding_id: str, plan: str | None = None) -> Response:
    tracked = found(queries.finding(view.database, workspace_id, finding_id, plan), "finding")
    detail = found(queries.workspace(view.database, workspace_id), "workspace")
    rule = RULES_BY_ID.get(tracked.rule)
    timed: Measure = "plan_seconds" if finding_id == EVERY_PLAN_ID else "worst_case_seconds"
    measure = timed if rule and rule.uses_thresholds else _most_pressing(detail)
    about_size = rule is not None and rule.about_size and not tracked.plan_id
    return view.render(
        "finding.html",
        finding=tracked,
        workspace=detail,
        silences=_silences_of(view, tracked),
        measure=measure,
        chart=_chart(view, detail, queries.history(view.database, workspace_id), measure) if about_size else None,
    )


def _silences_of(view: View, finding: views.TrackedFinding) -> list[views.Silence]:
    return [silence for silence in queries.silences(view.database, view.context.now()) if holds(silence, finding)]
