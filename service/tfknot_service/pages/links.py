"""The links between workspaces: their map, their faults, and the order to apply them in."""

from typing import Annotated

from fastapi import Query, Response

from tfknot_service.pages.pictures import fleet_map
from tfknot_service.pages.routing import PAGE_SIZE, Page, PageNumber, signed_in_router
from tfknot_workers import db
from tfknot_workers.links import views

router = signed_in_router()


@router.get("/links")
def links(
    view: Page, q: str = "", around: str = "", stage: Annotated[int, Query(ge=0)] = 0, page: PageNumber = 1
) -> Response:
    """`q` narrows the page to some keys and their neighbours, `around` to one workspace's whole order."""
    fleet = views.LinkedFleet(view.database, around)
    graph, words = fleet.graph, q.lower().split()
    if around:
        stages = graph.stages_around(around)
        matching = {name for each in stages for name in each}
    else:
        texts = {name: f"{key} {fleet.sources.get(name, '')}".lower() for name, key in fleet.keys.items()}
        matching = {name for name, text in texts.items() if all(word in text for word in words)}
        kept = {other for name in matching for other in (name, *graph.producers(name), *graph.consumers(name))}
        stages = [[name for name in each if name in kept] for each in graph.stages]
    faults = [
        edge for edge in fleet.edges if edge.status in views.FAULTS and {edge.consumer_id, edge.producer_id} & matching
    ]
    faults.sort(key=lambda edge: (views.FAULTS.index(edge.status), edge.consumer, edge.id))
    on_page = faults[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    if page > 1 and not on_page:
        return view.redirect(view.url("links", q=q, around=around))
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
        cycles=[cycle for cycle in fleet.cycles() if any(each.id in matching for each in cycle)],
        map=fleet_map.draw(named, fleet.edges),
        box=(fleet_map.BOX_WIDTH, fleet_map.BOX_HEIGHT),
        counts=counts,
        faults=views.by_id(view.database, [edge.id for edge in on_page]),
        fault_count=len(faults),
        page=page,
        more=page * PAGE_SIZE < len(faults),
    )
