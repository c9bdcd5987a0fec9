"""One finding of a workspace, where an alert's link lands."""

from fastapi import Response

from tfknot.report import Measure
from tfknot.report.history import EVERY_PLAN_ID, jump_id
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.pages import budgets
from tfknot_service.pages.forms import QueryForm
from tfknot_service.pages.routing import Page, found, signed_in_router
from tfknot_workers.alerts.silences import holds
from tfknot_workers.db import overview, queries, views

router = signed_in_router()


@router.get("/workspaces/{workspace_id}/findings/{finding_id}")
def finding_page(view: Page, workspace_id: str, finding_id: str, form: QueryForm) -> Response:
    """`form` is the one that silences it. It also names the plan, if the finding is one's."""
    tracked = found(queries.finding(view.database, workspace_id, finding_id, form.text("plan") or None), "finding")
    workspace = found(queries.workspace(view.database, workspace_id), "workspace")
    rule = RULES_BY_ID.get(tracked.rule)
    history = queries.history(view.database, workspace_id) if rule and rule.about_size and not tracked.plan_id else []
    measure = _measure(tracked, workspace)
    # A finding about one apply has the snapshot that it left.
    jump = next((each for each in reversed(history) if jump_id(each.serial, each.taken_at) == tracked.id), None)
    return view.render(
        "finding.html",
        form.status,
        finding=tracked,
        workspace=workspace,
        silences=[each for each in queries.silences(view.database, view.context.now()) if holds(each, tracked)],
        form=form,
        label=overview.plan_labels(view.database, [tracked.plan_id or ""]).get(tracked.plan_id or ""),
        measure=measure,
        jump=jump,
        chart=budgets.chart(workspace, history, measure, view.now, [jump] if jump else []),
    )


def _measure(finding: views.TrackedFinding, workspace: views.WorkspaceDetail) -> Measure:
    if finding.rule == "slow-plan":
        return "plan_seconds" if finding.id == EVERY_PLAN_ID else "worst_case_seconds"
    return finding.measure or budgets.most_pressing(workspace)
