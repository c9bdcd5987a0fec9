"""Templates, links and the headers that every page is sent with."""

import base64
import hashlib
import secrets
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from tfknot.render.common import changed_blocks, doubts_about_input, plan_summary
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.pages import session, wording
from tfknot_service.pages.outline import outline
from tfknot_service.pages.pictures import flows, growth
from tfknot_service.safe_text import without_steering
from tfknot_workers.context import Context
from tfknot_workers.db import overview

_FOLDER = Path(__file__).parent / "templates"
_STYLE = "".join((_FOLDER / name).read_text("utf-8") for name in ("page.css", "pictures.css"))
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With no-referrer a browser would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@jinja2.pass_context
def _placed(context: jinja2.runtime.Context, text: str, root_folder: str | None = None) -> str:
    """A page about one workspace has its `root_folder`. A page about several gives each one's."""
    return wording.from_repository_top(text, root_folder or context.get("root_folder") or ".")


@jinja2.pass_context
def _prose(context: jinja2.runtime.Context, text: str) -> Markup:
    return wording.prose(_placed(context, text))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    random_id=secrets.token_hex,
    style=Markup(_STYLE),
    RULES=RULES_BY_ID,
    OUTCOME_LOOKS=wording.OUTCOME_LOOKS,
    MEASURES=wording.MEASURES,
    MEANINGS=wording.MEANINGS,
    COUNTS={"instances": "Instances"} | {name: wording.MEASURES[name] for name in ("edges", "cross_alias_edges")},
    sparkline=growth.sparkline,
    flow=flows.draw,
    outline=outline,
    plan_summary=plan_summary,
    changed_blocks=changed_blocks,
    doubts_about_input=doubts_about_input,
)
_TEMPLATES.filters.update(wording.FILTERS, placed=_placed, prose=_prose)


class View:
    """One request's way to the store and to a response."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.context: Context = request.app.state.context
        self.settings = self.context.settings
        self.database = self.context.database
        self.now = datetime.fromtimestamp(self.context.now(), UTC)

    @property
    def path(self) -> str:
        """Without the prefix, which a proxy may or may not have taken off."""
        path: str = self.request.scope["path"]
        prefix = self.settings.path_prefix
        return (path.removeprefix(prefix) or "/") if f"{path}/".startswith(f"{prefix}/") else path

    @property
    def signed_in(self) -> bool:
        return session.is_signed_in(self.request)

    def url(self, *segments: str, **query: object) -> str:
        path = "/".join(quote(segment, safe="") for segment in segments)
        given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
        return f"{self.settings.path_prefix}/{path}{'?' if given else ''}{given}"

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """A page that is given a `workspace` names files from the top of that workspace's repository."""
        if workspace := values.get("workspace"):
            values["root_folder"] = overview.root_folders(self.database, [workspace.id]).get(workspace.id)
        text = _TEMPLATES.get_template(template).render(view=self, url=self.url, now=self.now, **values)
        return HTMLResponse(without_steering(text).encode(errors="replace"), status, _HEADERS)

    def redirect(self, url: str) -> Response:
        return RedirectResponse(url, 303, _HEADERS)

    def error(self, status: int, message: str) -> Response:
        return self.render("error.html", status, title=HTTPStatus(status).phrase.capitalize(), message=message)
