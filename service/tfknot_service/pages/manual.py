"""The docs that alerts link to: a page for each rule, and the runbook."""

import re
from functools import cache
from pathlib import Path

from fastapi import HTTPException, Response
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.pages.routing import Page, signed_in_router

router = signed_in_router()

_SHIPPED = Path(__file__).parent / "docs"
_DOCS = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[3] / "docs"
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


@router.get("/rules")
def rules(view: Page) -> Response:
    return view.render("rules.html", openings={rule: _opening(rule, view.settings.path_prefix) for rule in RULES_BY_ID})


@router.get("/rules/{rule}")
def rule(view: Page, rule: str) -> Response:
    if rule not in RULES_BY_ID:
        raise HTTPException(404, f"There is no such rule. The rules are {', '.join(RULES_BY_ID)}.")
    return view.render("manual.html", title=rule, body=_html(_parse(f"rules/{rule}.md", view.settings.path_prefix)))


@router.get("/runbook")
def runbook(view: Page) -> Response:
    return view.render("manual.html", title="Runbook", body=_html(_parse("runbook.md", view.settings.path_prefix)))


def _opening(rule: str, prefix: str) -> Markup:
    tokens = _parse(f"rules/{rule}.md", prefix)
    start = next(n for n, token in enumerate(tokens) if token.type == "paragraph_open")
    return _html(tokens[start : start + 3])


def _html(tokens: list[Token]) -> Markup:
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


@cache
def _parse(name: str, prefix: str) -> list[Token]:
    tokens = _MARKDOWN.parse((_DOCS / name).read_text("utf-8"))
    for n, token in enumerate(tokens):
        # Column alignment is written as a style attribute, which the page's policy forbids.
        token.attrs.pop("style", None)
        if token.type == "heading_open":
            token.attrSet("id", re.sub(r"[^\w-]", "", tokens[n + 1].content.lower().replace(" ", "-")))
        for link in token.children or ():
            if link.type == "link_open":
                _relink(link, prefix)
    return tokens


def _relink(link: Token, prefix: str) -> None:
    """A link to a rule's file goes to its page. One to a doc that is not served names the file instead."""
    href = str(link.attrs["href"])
    path, mark, fragment = href.partition("#")
    if Path(path).stem in RULES_BY_ID:
        link.attrs["href"] = f"{prefix}/rules/{Path(path).stem}{mark}{fragment}"
    elif path and "://" not in path:
        link.attrs = {"title": f"{Path(path).name}, in tfknot's repository"}
