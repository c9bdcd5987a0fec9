"""Silences: list them, make one, end one."""

from fastapi import Response

from tfknot.errors import InputError
from tfknot_service.pages.forms import Form, PlainForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, signed_in_router
from tfknot_workers.alerts import silences
from tfknot_workers.store import overview, queries

router = signed_in_router()


@router.get("/silences")
def in_force(view: Page) -> Response:
    return _listing(view)


@router.post("/silences")
def create(view: Page, form: PlainForm) -> Response:
    try:
        silences.create(view.context, _new_silence(form))
    except InputError as error:
        return _listing(view, f"Nothing was silenced: {error}.")
    return view.redirect(view.url("silences"))


@router.post("/silences/{silence_id}/end")
def end(view: Page, silence_id: str) -> Response:
    silences.delete(view.context, silence_id)
    return view.redirect(view.url("silences"))


def _new_silence(form: Form) -> silences.NewSilence:
    try:
        days = float(form.text("days"))
    except ValueError:
        raise InputError("a silence needs a number of days") from None
    matchers = {
        name: form.text(name) or None for name in ("workspace", "workspace_id", "rule", "finding_id", "module_source")
    }
    return silences.NewSilence(reason=form.text("reason"), ends_at=None, duration_seconds=days * 86400, **matchers)


def _listing(view: View, error: str | None = None) -> Response:
    rows = queries.silences(view.database, view.context.now())
    keys = overview.workspace_keys(view.database, [row.workspace_id for row in rows if row.workspace_id])
    return view.render("silences.html", 422 if error else 200, silences=rows, keys=keys, error=error)
