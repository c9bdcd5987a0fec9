"""Analyses that people ask for: an upload or a pasted cycle error, their results, and the earlier ones."""

from contextlib import suppress

from fastapi import Response

from tfknot.errors import InputError
from tfknot_service.pages import picking
from tfknot_service.pages.forms import Form, UploadForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, PageNumber, found, signed_in_router
from tfknot_service.pages.what_if import as_query
from tfknot_workers import analyses
from tfknot_workers.db import overview, queries
from tfknot_workers.db.views import WhatIf

router = signed_in_router()

_EARLIER_ON_A_PAGE = 15


@router.get("/analyses")
@router.get("/analyses/explain")
def forms(view: Page, workspace: str = "", page: PageNumber = 1) -> Response:
    return _forms(view, workspace, page)


@router.post("/analyses")
def upload(view: Page, form: UploadForm, workspace: str = "") -> Response:
    with form.blaming("artifact"):
        if not (file := form.files.get("artifact")):
            raise InputError("Choose a plan or a state, or a configuration.")
        analysis_id = analyses.of_upload(
            view.context,
            file.data,
            _workspace_id(view, form, workspace),
            WhatIf(engine=form.engine()),
            name=file.name,
            config=form.files.get("config"),
            base=form.files.get("base"),
            passphrase=form.text("passphrase"),
        )
        return view.redirect(view.url("analyses", analysis_id))
    return _forms(view, workspace, upload=form)


@router.post("/analyses/explain")
def explain(view: Page, form: UploadForm, workspace: str = "") -> Response:
    log = form.text("log")
    with form.blaming("log"):
        if not log:
            raise InputError("Paste the output of the run that failed.")
        analysis_id = analyses.of_log(
            view.context,
            log.encode(errors="replace"),
            _workspace_id(view, form, workspace),
            plan=form.files.get("plan"),
            state=form.files.get("state"),
            config=form.files.get("config"),
            engine=form.engine(),
            passphrase=form.text("passphrase"),
        )
        return view.redirect(view.url("analyses", analysis_id))
    # The rest of a log holds attribute values, so only its cycles go back into the form.
    form.fields["log"] = [""]
    if log:
        with suppress(InputError):
            form.fields["log"] = [analyses.cycle_errors(view.context, log)]
    return _forms(view, workspace, explain=form)


@router.get("/analyses/{analysis_id}")
def result(view: Page, analysis_id: str) -> Response:
    analysis = found(queries.analysis(view.database, analysis_id), "analysis")
    response = view.render(
        "analysis.html",
        analysis=analysis,
        workspace=queries.workspace(view.database, analysis.workspace_id or ""),
        plan=queries.plan(view.database, analysis_id),
        asked=as_query(analysis.what_if),
    )
    if analysis.status == "pending":
        response.headers["Refresh"] = "1"
    return response


def _workspace_id(view: View, form: Form, in_address: str) -> str | None:
    if "workspace" in form.fields:
        return picking.picked(view, form.text("workspace"))
    return found(queries.workspace(view.database, in_address), "workspace").id if in_address else None


def _forms(view: View, workspace_id: str, page: int = 1, **sent: Form) -> Response:
    """`sent` is the form that was refused, by its name."""
    workspace = found(queries.workspace(view.database, workspace_id), "workspace") if workspace_id else None
    blank = Form({"workspace": [picking.label(view, workspace.key, workspace.source)] if workspace else []})
    for form in sent.values():
        form.fields = blank.fields | form.fields
    earlier = queries.analyses(
        view.database, workspace_id=workspace_id, limit=_EARLIER_ON_A_PAGE + 1, offset=(page - 1) * _EARLIER_ON_A_PAGE
    )
    if page > 1 and not earlier:
        return view.redirect(view.url("analyses", workspace=workspace_id) + "#earlier")
    return view.render(
        "analyse.html",
        max(form.status for form in (blank, *sent.values())),
        workspace=workspace,
        choices=picking.suggestions(view),
        earlier=earlier[:_EARLIER_ON_A_PAGE],
        names=overview.workspace_names(view.database, (each.workspace_id for each in earlier)),
        page=page,
        more=len(earlier) > _EARLIER_ON_A_PAGE,
        **{"upload": blank, "explain": blank} | sent,
    )
