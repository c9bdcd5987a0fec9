"""Analyses that people ask for: an upload or a pasted cycle error, their results, and the earlier ones."""

from contextlib import suppress

from fastapi import Response

from tfknot.errors import InputError
from tfknot_service.pages import picking
from tfknot_service.pages.forms import Form, UploadForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, PageQuery, Pager, found, signed_in_router
from tfknot_service.pages.what_if import as_query
from tfknot_workers import analyses
from tfknot_workers.db import overview, queries
from tfknot_workers.db.views import WhatIf

router = signed_in_router()


@router.get("/analyses")
@router.get("/analyses/explain")
def forms(pager: PageQuery, workspace: str = "") -> Response:
    return _forms(pager, workspace)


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
    return _forms(Pager(view), workspace, upload=form)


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
    return _forms(Pager(view), workspace, explain=form)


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


def _forms(pager: Pager, workspace_id: str, **sent: Form) -> Response:
    """`sent` is the form that was refused, by its name."""
    view = pager.view
    workspace = found(queries.workspace(view.database, workspace_id), "workspace") if workspace_id else None
    blank = Form({"workspace": [picking.label(view, workspace.key, workspace.source)] if workspace else []})
    for form in sent.values():
        form.fields = blank.fields | form.fields
    earlier = pager.cut(queries.analyses(view.database, workspace_id=workspace_id, **pager.window))
    return view.render(
        "analyse.html",
        max(form.status for form in (blank, *sent.values())),
        workspace=workspace,
        choices=picking.suggestions(view),
        earlier=earlier,
        names=overview.workspace_names(view.database, (each.workspace_id for each in earlier)),
        pager=pager,
        **{"upload": blank, "explain": blank} | sent,
    )
