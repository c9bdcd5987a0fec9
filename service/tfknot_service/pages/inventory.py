"""What the watcher has seen besides workspaces: plans, sources, and objects that it cannot read."""

from fastapi import Response

from tfknot.analysis.comparison import compared_with
from tfknot_service.pages.routing import PAGE_SIZE, Page, PageNumber, found, missing, signed_in_router
from tfknot_workers import health
from tfknot_workers.db import overview, queries, repository_views, views
from tfknot_workers.jobs import removing

router = signed_in_router()


@router.get("/plans")
def plans(view: Page, status: views.PlanStatus = "proposed", q: str = "", page: PageNumber = 1) -> Response:
    rows = queries.plans(view.database, status=status, search=q, limit=PAGE_SIZE + 1, offset=(page - 1) * PAGE_SIZE)
    if page > 1 and not rows:
        return view.redirect(view.url("plans", status=status, q=q))
    return view.render(
        "plans.html",
        status=status,
        page=page,
        more=len(rows) > PAGE_SIZE,
        q=q,
        plans=rows[:PAGE_SIZE],
        labels=overview.plan_labels(view.database, [row.id for row in rows]),
        problems=[each for each in repository_views.problems(view.database) if each.branch and status == "proposed"],
        names=overview.workspace_names(view.database, (row.workspace_id for row in rows)),
        worst=overview.plan_findings(view.database, [row.id for row in rows]),
        totals=overview.totals(view.database),
    )


@router.get("/plans/{plan_id}")
@router.get("/plans/{plan_id}/withdraw")
def plan(view: Page, plan_id: str) -> Response:
    detail = found(queries.plan(view.database, plan_id), "plan")
    workspace = queries.workspace(view.database, detail.workspace_id or "")
    tracked = queries.findings(view.database, workspace_id=workspace.id) if workspace else []
    report = detail.report
    # Once a plan is applied, what it brought stands in the workspace too, and the two can no longer be told apart.
    if report and detail.status == "proposed" and not any(each.introduced is False for each in report.findings):
        report = compared_with(report, [finding for finding in tracked if not finding.plan_id])
    return view.render(
        "plan.html",
        plan=detail,
        report=report,
        workspace=workspace,
        label=overview.plan_labels(view.database, [plan_id])[plan_id],
        silenced={finding.id for finding in tracked if finding.silenced and finding.plan_id in (None, plan_id)},
    )


@router.post("/plans/{plan_id}/withdraw")
def withdraw(view: Page, plan_id: str) -> Response:
    if not removing.withdraw(view.context, plan_id):
        raise missing("plan")
    return view.redirect(view.url("plans", plan_id))


@router.get("/sources")
def sources(view: Page, page: PageNumber = 1) -> Response:
    unreadable = queries.unreadable_objects(view.database, limit=PAGE_SIZE + 1, offset=(page - 1) * PAGE_SIZE)
    problems = repository_views.problems(view.database)[(page - 1) * PAGE_SIZE :]
    if page > 1 and not (unreadable or problems):
        return view.redirect(view.url("sources"))
    statuses = health.sources(view.context)
    return view.render(
        "sources.html",
        empty=health.empty_sources(view.context, statuses),
        repositories=repository_views.statuses(view.database, [each.name for each in view.settings.repositories]),
        problems=problems[:PAGE_SIZE],
        sources=statuses,
        page=page,
        more=max(len(unreadable), len(problems)) > PAGE_SIZE,
        unreadable=unreadable[:PAGE_SIZE],
    )
