"""The list of workspaces, and the sources and repositories that they come from."""

from typing import Literal

from fastapi import Response

from tfknot.report import Severity
from tfknot_service.pages import budgets
from tfknot_service.pages.routing import Page, PageQuery, signed_in_router
from tfknot_workers import health
from tfknot_workers.db import overview, queries, repository_views

router = signed_in_router()


@router.get("/")
def fleet(
    view: Page,
    pager: PageQuery,
    q: str = "",
    source: str = "",
    severity: Literal[Severity, ""] = "",
    rule: str = "",
    order: queries.FleetOrder = "risk",
) -> Response:
    database = view.database
    matching = queries.fleet(
        database, search=q, source=source or None, severity=severity or None, rule=rule, order=order, **pager.window
    )
    rows = pager.cut(matching.items)
    ids = [row.id for row in rows]
    worst = overview.headlines(database, ids)
    return view.render(
        "fleet.html",
        filters={"q": q, "source": source, "severity": severity, "rule": rule},
        order=order,
        pager=pager,
        rows=rows,
        total=matching.total,
        lines=queries.sparklines(database, ids),
        worst=worst,
        folders=overview.root_folders(database, ids),
        headlines=overview.headlines(database, ids, rule) if rule else worst,
        pressures={each: budgets.pressure(forecasts) for each, forecasts in overview.forecasts(database, ids).items()},
        totals=overview.totals(database),
        sources=health.sources(view.context),
    )


@router.get("/goto")
def goto(view: Page, workspace: str, source: str = "") -> Response:
    """For dashboards and alert rules, which know a workspace only by its labels."""
    matching = queries.fleet(view.database, source=source or None, key=workspace, limit=2).items
    if len(matching) == 1:
        return view.redirect(view.url("workspaces", matching[0].id))
    return view.redirect(view.url(q=workspace))


@router.get("/sources")
def sources(view: Page, pager: PageQuery) -> Response:
    problems = repository_views.problems(view.database)[pager.window["offset"] :]
    statuses = health.sources(view.context)
    return view.render(
        "sources.html",
        empty=health.empty_sources(view.context, statuses),
        repositories=repository_views.statuses(view.database, [each.name for each in view.settings.repositories]),
        problems=pager.cut(problems, may_be_empty=True),
        unreadable=pager.cut(queries.unreadable_objects(view.database, **pager.window), may_be_empty=bool(problems)),
        sources=statuses,
        pager=pager,
    )
