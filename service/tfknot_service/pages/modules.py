"""The versions of modules and providers in use, and the upgrades that are tried on them."""

import msgspec
from fastapi import Response

from tfknot.errors import InputError
from tfknot.readers.configuration.versions import version_numbers
from tfknot_service.pages.forms import PlainForm, QueryForm
from tfknot_service.pages.routing import Page, PageQuery, found, signed_in_router
from tfknot_workers import db, upgrades
from tfknot_workers.db import overview

router = signed_in_router()

_LATEST = 10


@router.get("/modules")
def in_use(view: Page, form: QueryForm) -> Response:
    """The query fills the form, or else a refused upgrade does."""
    with view.database.read() as connection:
        used = db.version_uses.counts(connection)
    used.sort(key=lambda each: version_numbers(each.version) or (), reverse=True)
    return view.render("modules.html", form.status, form=form, used=used, runs=upgrades.latest(view.database, _LATEST))


@router.get("/modules/workspaces")
def users(view: Page, pager: PageQuery, source: str, version: str = "") -> Response:
    with view.database.read() as connection:
        uses = pager.cut(db.version_uses.of_version(connection, source, version, **pager.window))
    names = overview.workspace_names(view.database, (each.workspace_id for each in uses))
    return view.render("version_users.html", source=source, version=version, uses=uses, names=names, pager=pager)


@router.post("/modules")
def start(view: Page, form: PlainForm) -> Response:
    with form.blaming(""):
        try:
            asked = msgspec.convert({name: form.text(name) for name in ("kind", "source", "to")}, upgrades.NewUpgrade)
        except msgspec.ValidationError:
            raise InputError("choose a module, a provider, or Terraform or OpenTofu") from None
        return view.redirect(view.url("modules", "upgrades", upgrades.start(view.context, asked)))
    return in_use(view, form)


@router.get("/modules/upgrades/{upgrade_id}")
def upgrade(view: Page, pager: PageQuery, upgrade_id: str) -> Response:
    run = found(upgrades.get(view.database, upgrade_id, **pager.window), "upgrade")
    results = pager.cut(run.workspaces or [])
    ids = [each.id for each in results]
    names, folders = overview.workspace_names(view.database, ids), overview.root_folders(view.database, ids)
    response = view.render("upgrade.html", run=run, results=results, names=names, folders=folders, pager=pager)
    if run.status == "pending":
        response.headers["Refresh"] = "2"
    return response


@router.get("/modules/upgrades/{upgrade_id}/{workspace_id}")
def result(view: Page, upgrade_id: str, workspace_id: str) -> Response:
    run = found(upgrades.get(view.database, upgrade_id, limit=0), "upgrade")
    own = found(upgrades.result(view.database, upgrade_id, workspace_id), "workspace in this upgrade")
    return view.render("upgrade_result.html", run=run, result=own, workspace=own)
