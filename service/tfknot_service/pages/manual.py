"""The docs that alerts link to, a page for each rule and the runbook, and the manual that those link to."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from fastapi import HTTPException, Response
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.pages.rendering import View
from tfknot_service.pages.routing import Page, signed_in_router

router = signed_in_router()

_SHIPPED = Path(__file__).parent / "docs"
_DOCS = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[3] / "docs"
_CHAPTERS = {path.stem for path in _DOCS.glob("*.md")}
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


@router.get("/rules")
def rules(view: Page) -> Response:
    return view.render("rules.html", openings={rule: _opening(rule, view.settings.path_prefix) for rule in RULES_BY_ID})


@router.get("/rules/{rule}")
def rule(view: Page, rule: str) -> Response:
    if rule not in RULES_BY_ID:
        raise HTTPException(404, f"There is no such rule. The rules are {', '.join(RULES_BY_ID)}.")
    return _page(view, rule, f"rules/{rule}")


@router.get("/runbook")
def runbook(view: Page) -> Response:
    return _page(view, "Runbook", "runbook")


@router.get("/manual/{name}")
def chapter(view: Page, name: str) -> Response:
    if name not in _CHAPTERS:
        raise HTTPException(404, "The manual has no such page.")
    return _page(view, "Manual", name)


def _page(view: View, title: str, name: str) -> Response:
    return view.render("manual.html", title=title, body=_html(_parse(f"{name}.md", view.settings.path_prefix)))


def _opening(rule: str, prefix: str) -> Markup:
    tokens = _parse(f"rules/{rule}.md", prefix)
    start = next(n for n, token in enumerate(tokens) if token.type == "paragraph_open")
    return _html(tokens[start : start + 3])


def _html(tokens: list[Token]) -> Markup:
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}).replace("<pre>", '<pre tabindex="0">'))


@cache
def _parse(name: str, prefix: str) -> list[Token]:
    tokens = _MARKDOWN.parse((_DOCS / name).read_text("utf-8"))
    for n, token in enumerate(tokens):
        # Column alignment is written as a style attribute, which the page's policy forbids.
        token.attrs.pop("style", None)
        if token.type == "table_open":
            # A wide table scrolls, which a keyboard can do only once it has the focus.
            token.attrSet("tabindex", "0")
        if token.type == "heading_open":
            token.attrSet("id", re.sub(r"[^\w-]", "", tokens[n + 1].content.lower().replace(" ", "-")))
        if token.children:
            token.children = list(_with_served_links(token.children, posixpath.dirname(name), prefix))
    return tokens


def _with_served_links(tokens: list[Token], folder: str, prefix: str) -> Iterator[Token]:
    """Pictures are left out, and a link to a file that is not served becomes plain text."""
    address = None
    for token in tokens:
        if token.type == "link_open" and (address := _address(str(token.attrs["href"]), folder, prefix)):
            token.attrs["href"] = address
        if token.type != "image" and (address or token.tag != "a"):
            yield token


def _address(href: str, folder: str, prefix: str) -> str | None:
    path, mark, fragment = href.partition("#")
    if not path or "://" in path:
        return href
    page = posixpath.normpath(posixpath.join(folder, path)).removesuffix(".md")
    if page in ("runbook", "rules", *(f"rules/{rule}" for rule in RULES_BY_ID)):
        return f"{prefix}/{page}{mark}{fragment}"
    return f"{prefix}/manual/{page}{mark}{fragment}" if page in _CHAPTERS else None
