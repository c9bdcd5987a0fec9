"""Silences: what each one matches, a look at a new one before it is made, and ending one."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from fastapi import Response

from tfknot_service.pages.findings import finding_page
from tfknot_service.pages.forms import Form, PlainForm, QueryForm
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, signed_in_router
from tfknot_workers import db
from tfknot_workers.alerts import silences
from tfknot_workers.db import overview, queries
from tfknot_workers.db.findings import Silenceable
from tfknot_workers.db.views import Silence
from tfknot_workers.errors import FieldError

router = signed_in_router()

_MATCHERS = ("workspace", "source", "workspace_id", "rule", "finding_id", "module_source")
_MOST_MODULES = 500


class SilencePreview(NamedTuple):
    """What a silence would cover if it were made."""

    findings: list[Silenceable]
    covers_a_workspace: bool
    """Known only where it matches no finding."""


@router.get("/silences")
@router.get("/silences/{silence_id}/end")
def in_force(view: Page, form: QueryForm) -> Response:
    """With the form's fields in the query, also what such a silence would match."""
    if (workspace_id := form.text("workspace_id")) and (finding_id := form.text("finding_id")):
        terms = {name: form.text(name) for name in ("plan", "reason", "days")}
        return view.redirect(view.url("workspaces", workspace_id, "findings", finding_id, **terms) + "#silence")
    return _listing(view, form)


@router.post("/silences")
def create(view: Page, form: PlainForm) -> Response:
    if "previewed" in form.fields and form.text("previewed") != _matchers_as_text(form):
        return _listing(view, form)
    with form.blaming(""):
        new = _new_silence(form, form.text("reason"), _days(form))
        silence = silences.create(view.context, new, form.text("once"))
        return view.redirect(f"{view.url('silences')}#{silence.id}")
    if (workspace_id := form.text("workspace_id")) and (finding_id := form.text("finding_id")):
        return finding_page(view, workspace_id, finding_id, form)
    return _listing(view, form)


@router.post("/silences/{silence_id}/end")
def end(view: Page, silence_id: str, form: PlainForm) -> Response:
    """The form names the finding whose page it is on, if any."""
    silences.delete(view.context, silence_id)
    if (workspace_id := form.text("workspace_id")) and (finding_id := form.text("finding_id")):
        return view.redirect(view.url("workspaces", workspace_id, "findings", finding_id, plan=form.text("plan")))
    return view.redirect(view.url("silences"))


def _matchers_as_text(form: Form) -> str:
    return urlencode({name: form.text(name) for name in _MATCHERS})


def _days(form: Form) -> float:
    try:
        return float(form.text("days"))
    except ValueError:
        raise FieldError("ends_at", "a silence needs a number of days") from None


def _new_silence(form: Form, reason: str, days: float) -> silences.NewSilence:
    matchers = {name: form.text(name) or None for name in _MATCHERS}
    return silences.NewSilence(reason=reason, ends_at=None, duration_seconds=days * 86400, **matchers)


def _reaches(view: View, listed: Sequence[Silence], findings: Sequence[Silenceable]) -> dict[str, SilencePreview]:
    held = {silence.id: [each for each in findings if silences.holds(silence, each)] for silence in listed}
    with view.database.read() as connection:
        # They are read only to say why a silence matches nothing.
        workspaces = [] if all(held.values()) else db.workspaces.all_names(connection)
    return {
        silence.id: SilencePreview(
            sorted(held[silence.id], key=lambda finding: (finding.workspace, finding.finding_id)),
            any(silences.covers(silence, each.id, each.source, each.key) for each in workspaces),
        )
        for silence in listed
    }


def _listing(view: View, form: Form) -> Response:
    draft = None
    if form.fields.keys() & set(_MATCHERS):
        with form.blaming("workspace"):
            # What it matches depends on neither its reason nor its length.
            draft = silences.draft(view.context, _new_silence(form, "A draft", 1))
    rows = queries.silences(view.database, view.context.now())
    with view.database.read() as connection:
        findings = db.findings.silenceable(connection)
    reaches = _reaches(view, [*rows, draft] if draft else rows, findings)
    return view.render(
        "silences.html",
        form.status,
        silences=rows,
        names=overview.workspace_names(view.database, (row.workspace_id for row in rows)),
        reaches=reaches,
        named={
            row.id: queries.finding(view.database, row.workspace_id, row.finding_id)
            for row in rows
            if row.workspace_id and row.finding_id
        },
        form=form,
        previewed=_matchers_as_text(form) if draft else "",
        preview=reaches[draft.id] if draft else None,
        modules=sorted({source for finding in findings for source in finding.module_sources})[:_MOST_MODULES],
    )
