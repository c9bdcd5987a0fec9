"""One workspace, a what-if of it, and what changed in it."""

from typing import Annotated, NamedTuple

from fastapi import HTTPException, Query, Response

from tfknot.report import BlockSize, Measure
from tfknot_service.pages import budgets, what_if
from tfknot_service.pages.forms import PlainForm, QueryForm
from tfknot_service.pages.routing import Page, found, signed_in_router
from tfknot_workers import analyses, db
from tfknot_workers.db import overview, queries, views
from tfknot_workers.links import views as link_views

router = signed_in_router()

_MOST_BLOCKS = 300
_LATEST = 5
_LINKS_LISTED = 20
_MOST_LINKS_FOLLOWED = 100
_ABSENT = BlockSize(0, 0, 0)


@router.get("/workspaces/{workspace_id}/what-if")
def back_to_what_if(view: Page, workspace_id: str) -> Response:
    return view.redirect(f"{view.url('workspaces', workspace_id)}?{view.request.url.query}#what-if")


@router.post("/workspaces/{workspace_id}/what-if")
def simulate(view: Page, workspace_id: str, form: PlainForm) -> Response:
    with form.blaming(""):
        asked = what_if.read(view, workspace_id, form)
        analysis_id = analyses.of_workspace(view.context, workspace_id, asked, reread=False)
        return view.redirect(view.url("analyses", analysis_id))
    return workspace(view, workspace_id, form)


@router.get("/workspaces/{workspace_id}")
def workspace(view: Page, workspace_id: str, form: QueryForm, measure: Measure | None = None) -> Response:
    """The query fills the what-if form, or else a refused what-if does."""
    detail = found(queries.workspace(view.database, workspace_id), "workspace")
    history = queries.history(view.database, workspace_id)
    measure = measure or budgets.most_pressing(detail)
    blocks = (queries.block_sizes(view.database, workspace_id, history[-1].id) if history else None) or {}
    with view.database.read() as connection:
        assignment = db.assignments.by_id(connection, [workspace_id]).get(workspace_id)
        stored = db.workspaces.get(connection, workspace_id, db.workspaces.WorkspaceRow)
    findings = queries.findings(view.database, workspace_id=workspace_id)
    plans = queries.plans(view.database, workspace_id=workspace_id, limit=_LATEST)
    plan_ids = {*(plan.id for plan in plans), *(each.plan_id for each in findings if each.plan_id)}
    links = link_views.of_workspace(view.database, workspace_id, _LINKS_LISTED + 1, _MOST_LINKS_FOLLOWED)
    return view.render(
        "workspace.html",
        form.status,
        workspace=detail,
        assignment=assignment,
        from_git=stored and stored.is_configured_from_git,
        configuration_at=views.moment(stored.configuration_at) if stored else None,
        history=history,
        measure=measure,
        forecasts={forecast.measure: forecast for forecast in detail.forecasts},
        chart=budgets.chart(detail, history, measure, view.now, budgets.jumps(view.context, detail, history, measure)),
        findings=findings,
        plans=plans,
        labels=overview.plan_labels(view.database, plan_ids),
        earlier=queries.analyses(view.database, workspace_id=workspace_id, limit=_LATEST),
        links=links,
        links_listed=_LINKS_LISTED,
        form=form,
        steps=what_if.rows(form),
        blocks=sorted(blocks, key=lambda block: -blocks[block].instances)[:_MOST_BLOCKS],
    )


class BlockChange(NamedTuple):
    """A resource's size before and after an apply."""

    address: str
    before: BlockSize
    after: BlockSize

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
        raise HTTPException(404, "Only one version of this state is known, so there is nothing to compare yet.")
    places = {snapshot.id: n for n, snapshot in enumerate(history)}
    last = len(history) - 1 if to is None else found(places.get(to), "version of this state")
    first = max(last - 1, 0) if start is None else found(places.get(start), "version of this state")
    before, after = history[min(first, last)], history[max(first, last)]
    old, new = (queries.block_sizes(view.database, workspace_id, snapshot.id) for snapshot in (before, after))
    blocks = None if old is None or new is None else _changed_blocks(old, new)
    return view.render(
        "changes.html", workspace=detail, history=history, before=before, after=after, blocks=blocks, most=_MOST_BLOCKS
    )


def _changed_blocks(old: dict[str, BlockSize], new: dict[str, BlockSize]) -> list[BlockChange]:
    blocks = (BlockChange(block, old.get(block, _ABSENT), new.get(block, _ABSENT)) for block in sorted({*old, *new}))
    return sorted((block for block in blocks if block.before != block.after), key=BlockChange.weight, reverse=True)
