"""The versions of modules and providers in use, and the upgrades that are tried on them."""

import msgspec
from fastapi import Response

from tfknot.errors import InputError
from tfknot_service.pages.forms import PlainForm, QueryForm
from tfknot_service.pages.routing import Page, PageQuery, found, signed_in_router
from tfknot_workers import upgrades
from tfknot_workers.db import overview

router = signed_in_router()

_LATEST = 10


@router.get("/modules")
def in_use(view: Page, form: QueryForm) -> Response:
    """The query fills the form, or else a refused upgrade does."""
    runs = upgrades.latest(view.database, _LATEST)
    return view.render("modules.html", form.status, form=form, used=upgrades.in_use(view.database), runs=runs)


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
