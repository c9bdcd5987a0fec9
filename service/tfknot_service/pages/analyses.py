"""Analyses that people ask for: an upload, a pasted cycle error, a what-if."""

from collections.abc import Callable

from fastapi import Response

from tfknot.errors import InputError
from tfknot_service.pages.forms import Form, PlainForm, UploadForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, found, missing, signed_in_router
from tfknot_workers import analyses
from tfknot_workers.store import queries
from tfknot_workers.store.views import WhatIf

router = signed_in_router()


@router.get("/analyses")
def forms(view: Page, workspace: str = "") -> Response:
    return _forms(view, workspace)


@router.post("/analyses")
def upload(view: Page, form: UploadForm, workspace: str = "") -> Response:
    def start() -> str:
        if "artifact" not in form.files:
            raise InputError("Choose a plan or a state to analyse.")
        return analyses.of_upload(view.context, form.files["artifact"], workspace_id=workspace or None)

    return _started(view, workspace, start)


@router.post("/analyses/explain")
def explain(view: Page, form: UploadForm, workspace: str = "") -> Response:
    def start() -> str:
        if not form.text("log"):
            raise InputError("Paste the output of the run that failed.")
        log, plan = form.text("log").encode(errors="replace"), form.files.get("plan")
        return analyses.of_log(
            view.context, log, workspace_id=workspace or None, plan=analyses.File("", plan) if plan else None
        )

    return _started(view, workspace, start)


@router.post("/workspaces/{workspace_id}/what-if")
def what_if(view: Page, workspace_id: str, form: PlainForm) -> Response:
    def start() -> str:
        return analyses.of_workspace(view.context, workspace_id, _what_if(form), reread=False)

    return _started(view, workspace_id, start)


@router.get("/analyses/{analysis_id}")
def result(view: Page, analysis_id: str) -> Response:
    analysis = found(queries.analysis(view.database, analysis_id), "analysis")
    workspace = queries.workspace(view.database, analysis.workspace_id or "")
    response = view.render("analysis.html", analysis=analysis, workspace=workspace)
    if analysis.status == "pending":
        response.headers["Refresh"] = "1"
    return response


def _what_if(form: Form) -> WhatIf:
    steps = list(zip(form.fields.get("action", ()), form.fields.get("address", ()), strict=False))

    def addresses(wanted: str) -> tuple[str, ...]:
        return tuple(address for action, address in steps if address and action == wanted)

    asked = WhatIf(
        replace=addresses("replace"),
        remove=addresses("remove"),
        update=addresses("update"),
        destroy=any(action == "destroy" for action, _ in steps),
        engine=form.text("engine") or None,
    )
    if asked == WhatIf():
        raise InputError("Name a block, an instance or a module to change, or another engine.")
    return asked


def _started(view: View, workspace_id: str, start: Callable[[], str]) -> Response:
    try:
        return view.redirect(view.url("analyses", start()))
    except analyses.NotFoundError:
        raise missing("workspace") from None
    except InputError as error:
        # What was sent is not put back in the form: a log holds attribute values.
        return _forms(view, workspace_id, str(error))


def _forms(view: View, workspace_id: str, error: str | None = None) -> Response:
    workspace = found(queries.workspace(view.database, workspace_id), "workspace") if workspace_id else None
    return view.render("analyse.html", 422 if error else 200, workspace=workspace, error=error)
