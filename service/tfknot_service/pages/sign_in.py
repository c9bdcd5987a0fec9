"""Signing in with the API token, and out again."""

import re

from fastapi import APIRouter, Response

from tfknot_service.pages import session
from tfknot_service.pages.forms import Form, PlainForm, QueryForm
from tfknot_service.pages.routing import OpenRoute, Page, ask_for_token

router = APIRouter(route_class=OpenRoute)

# Browsers read //host and /\host as another site, and drop tabs and line ends before they do.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def _wanted(form: Form) -> str:
    return form.text("next") if _OWN_PATH.fullmatch(form.text("next")) else "/"


@router.get("/sign-in")
def form(view: Page, form: QueryForm) -> Response:
    if view.signed_in:
        return view.redirect(view.settings.path_prefix + _wanted(form))
    if form.text("next"):
        return ask_for_token(view, _wanted(form))
    return view.render("sign_in.html", next="/", error=None)


@router.post("/sign-in")
def sign_in(view: Page, form: PlainForm) -> Response:
    wanted = _wanted(form)
    if not session.is_token(view.request, form.text("token")):
        return ask_for_token(view, wanted, "That is not the token.")
    response = view.redirect(view.settings.path_prefix + wanted)
    session.begin(view.request, response)
    return response


@router.post("/sign-out")
def sign_out(view: Page) -> Response:
    response = view.redirect(view.url("sign-in"))
    session.end(view.request, response)
    return response
