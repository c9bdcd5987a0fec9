"""One finding of a workspace, where an alert's link lands."""

from collections.abc import Sequence

from fastapi import Response

from tfknot.report import Measure
from tfknot.report.history import EVERY_PLAN_ID, jump_id
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.pages import budgets
from tfknot_service.pages.forms import Form, QueryForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, found, signed_in_router
from tfknot_workers.alerts.silences import holds
from tfknot_workers.db import overview, queries, views

router = signed_in_router()


@router.get("/workspaces/{workspace_id}/findings/{finding_id}")
def finding(view: Page, workspace_id: str, finding_id: str, form: QueryForm) -> Response:
    return finding_page(view, workspace_id, finding_id, form.text("plan") or None, form)


def finding_page(view: View, workspace_id: str, finding_id: str, plan_id: str | None, form: Form) -> Response:
    """`form` is the one that silences it."""
    tracked = found(queries.finding(view.database, workspace_id, finding_id, plan_id), "finding")
    workspace = found(queries.workspace(view.database, workspace_id), "workspace")
    rule = RULES_BY_ID.get(tracked.rule)
    history = queries.history(view.database, workspace_id) if rule and rule.about_size and not tracked.plan_id else []
    measure, jump = _measure(tracked, workspace), _jump(tracked, history)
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


def _jump(finding: views.TrackedFinding, history: Sequence[views.Snapshot]) -> views.Snapshot | None:
    """The snapshot that the apply left, if the finding is about one apply."""
    return next((each for each in reversed(history) if jump_id(each.serial, each.taken_at) == finding.id), None)
