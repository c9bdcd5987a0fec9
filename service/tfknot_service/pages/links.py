"""The links between workspaces: their map, their faults, and the order to apply them in."""

from fastapi import Response

from tfknot_service.pages.pictures import fleet_map
from tfknot_service.pages.routing import Page, PageQuery, signed_in_router
from tfknot_workers import db
from tfknot_workers.links import views

router = signed_in_router()


@router.get("/links")
def links(view: Page, pager: PageQuery, q: str = "", around: str = "", stage: int = 0) -> Response:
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
        faults=views.by_id(view.database, [edge.id for edge in pager.cut(faults[pager.window["offset"] :])]),
        fault_count=len(faults),
        pager=pager,
    )
