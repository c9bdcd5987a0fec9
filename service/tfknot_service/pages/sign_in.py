"""Signing in with the API token, and out again."""

import re

from fastapi import APIRouter, Response

from tfknot_service.pages import session
from tfknot_service.pages.forms import PlainForm
from tfknot_service.pages.routing import OpenRoute, Page

router = APIRouter(route_class=OpenRoute)

# Browsers read //host and /\host as another site, and drop tabs and line ends before they do.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/sign-in")
def form(view: Page) -> Response:
    return view.redirect(view.url()) if view.signed_in else view.render("sign_in.html", next="/", error=None)


@router.post("/sign-in")
def sign_in(view: Page, form: PlainForm) -> Response:
    wanted = form.text("next") if _OWN_PATH.fullmatch(form.text("next")) else "/"
    if not session.is_token(view.request, form.text("token")):
        return view.render("sign_in.html", 401, next=wanted, error="That is not the token.")
    response = view.redirect(view.settings.path_prefix + wanted)
    session.begin(view.request, response)
    return response


@router.post("/sign-out")
def sign_out(view: Page) -> Response:
    response = view.redirect(view.url("sign-in"))
    session.end(view.request, response)
    return response
