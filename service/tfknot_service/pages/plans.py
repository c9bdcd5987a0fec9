"""Plans, and how the predicted ones agree with the real ones."""

from fastapi import Response

from tfknot.analysis.comparison import compared_with
from tfknot_service.pages.routing import Page, PageQuery, found, signed_in_router
from tfknot_workers import scores
from tfknot_workers.db import overview, queries, repository_views, views
from tfknot_workers.jobs import removing

router = signed_in_router()


@router.get("/plans")
def plans(view: Page, pager: PageQuery, status: views.PlanStatus = "proposed", q: str = "") -> Response:
    rows = pager.cut(queries.plans(view.database, status=status, search=q, **pager.window))
    return view.render(
        "plans.html",
        status=status,
        pager=pager,
        q=q,
        plans=rows,
        labels=overview.plan_labels(view.database, [row.id for row in rows]),
        problems=[each for each in repository_views.problems(view.database) if each.branch and status == "proposed"],
        names=overview.workspace_names(view.database, (row.workspace_id for row in rows)),
        folders=overview.root_folders(view.database, [row.workspace_id for row in rows if row.workspace_id]),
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
    found(removing.withdraw(view.context, plan_id), "plan")
    return view.redirect(view.url("plans", plan_id))


@router.get("/score")
def score(view: Page) -> Response:
    return view.render("score.html", score=scores.latest(view.database))
