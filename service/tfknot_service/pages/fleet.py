"""The list of workspaces."""

import math
from typing import Literal

from fastapi import Response

from tfknot.report import Severity
from tfknot_service.pages import budgets
from tfknot_service.pages.routing import PAGE_SIZE, Page, PageNumber, signed_in_router
from tfknot_workers import health
from tfknot_workers.db import overview, queries

router = signed_in_router()


@router.get("/")
def fleet(
    view: Page,
    q: str = "",
    source: str = "",
    severity: Literal[Severity, ""] = "",
    rule: str = "",
    order: queries.FleetOrder = "risk",
    page: PageNumber = 1,
) -> Response:
    database = view.database
    rows = queries.fleet(
        database,
        search=q,
        source=source or None,
        severity=severity or None,
        rule=rule or None,
        order=order,
        limit=PAGE_SIZE,
        offset=(page - 1) * PAGE_SIZE,
    )
    filters = {"q": q, "source": source, "severity": severity, "rule": rule}
    if page > 1 and not rows.items:
        return view.redirect(view.url(page=math.ceil(rows.total / PAGE_SIZE), order=order, **filters))
    ids = [row.id for row in rows.items]
    worst = overview.headlines(database, ids)
    return view.render(
        "fleet.html",
        filters=filters,
        order=order,
        page=page,
        more=page * PAGE_SIZE < rows.total,
        fleet=rows,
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
