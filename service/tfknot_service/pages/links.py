"""The links between workspaces: their map, their faults, and the order to apply them in."""

from typing import Annotated

from fastapi import Query, Response

from tfknot_service.pages.pictures import fleet_map
from tfknot_service.pages.routing import PAGE_SIZE, Page, signed_in_router
from tfknot_workers import db
from tfknot_workers.links import views

router = signed_in_router()


@router.get("/links")
def links(view: Page, q: str = "", around: str = "", stage: Annotated[int, Query(ge=0)] = 0) -> Response:
    """`q` narrows the map to some keys and their neighbours, `around` to one workspace's whole order."""
    fleet = views.LinkedFleet(view.database)
    graph, stages = fleet.graph, fleet.graph.stages
    if around:
        stages = graph.stages_around(around)
    elif words := q.lower().split():
        matching = [name for name, key in fleet.keys.items() if all(word in key.lower() for word in words)]
        kept = {other for name in matching for other in (name, *graph.producers(name), *graph.consumers(name))}
        stages = [[name for name in each if name in kept] for each in stages]
    with view.database.read() as connection:
        counts = db.links.count_by_status(connection)
    named = fleet.named(stages)
    return view.render(
        "links.html",
        q=q,
        around=around,
        centre=fleet.keys.get(around),
        open_stage=stage,
        stages=named,
        map=fleet_map.draw(named, fleet.edges),
        box=(fleet_map.BOX_WIDTH, fleet_map.BOX_HEIGHT),
        counts=counts,
        faults=[
            link for status in views.FAULTS for link in views.links(view.database, statuses=[status], limit=PAGE_SIZE)
        ][:PAGE_SIZE],
    )
