"""Links as the API and the pages show them."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, structs

from tfknot.report.links import LinkStatus, WorkspaceLink
from tfknot_workers import db
from tfknot_workers.db.database import Database
from tfknot_workers.db.links import LinkEdge, StoredLink

FAULTS: tuple[LinkStatus, ...] = ("gone", "broken", "stale")
"""The worst first."""


class WatchedLink(WorkspaceLink, frozen=True, kw_only=True):
    """A link with the ids of the workspaces at its ends."""

    consumer_id: str
    producer_id: str | None
    consumer_source: str | None = None
    producer_source: str | None = None


class Linked(Struct, frozen=True):
    """A workspace at one end of a link."""

    id: str
    key: str
    source: str = ""
    in_cycle: bool = False
    """It and others of its stage read each other."""


class Order(Struct, frozen=True):
    """The linked workspaces, in the order in which to apply them."""

    stages: list[list[Linked]]
    """Each needs only earlier ones. Workspaces that read each other share a stage."""


class WorkspaceLinks(Order, frozen=True):
    """Its stages hold all that it needs and all that needs it."""

    producers: list[WatchedLink]
    consumers: list[WatchedLink]
    cycle: list[Linked] = []
    """The workspaces that read each other, if it is one of them."""


class LinkedFleet:
    """The graph of the links that the database holds."""

    def __init__(self, database: Database, around: str | None = None, most_links: int | None = None) -> None:
        """With `around`, only what that workspace needs and what needs it is read; nothing, if that is too much."""
        from tfknot.fleet.graph import FleetGraph

        with database.read() as connection:
            consumers = db.links.related(connection, around, most_links) if around else None
            self.edges = db.links.edges(connection, consumers)
            self.sources = _sources(connection, self.edges)
        self.keys = {edge.producer_id or "": edge.producer or "" for edge in self.edges}
        self.keys |= {edge.consumer_id: edge.consumer for edge in self.edges}
        self.graph = FleetGraph(
            ((edge.consumer_id, edge.producer_id) for edge in self.edges if edge.producer_id and edge.status != "gone"),
            others=(edge.consumer_id for edge in self.edges if edge.status == "gone"),
        )
        self._in_cycles = {edge.consumer_id for edge in self.edges if edge.in_cycle}

    def cycles(self) -> list[list[Linked]]:
        return self.named(members for members, _ in self.graph.cycles())

    def named(self, stages: Iterable[Iterable[str]]) -> list[list[Linked]]:
        named = (
            [Linked(each, self.keys[each], self.sources.get(each, ""), each in self._in_cycles) for each in stage]
            for stage in stages
        )
        return [sorted(stage, key=lambda workspace: workspace.key) for stage in named]


def links(
    database: Database, *, workspace_id: str | None = None, statuses: Collection[str] = (), limit: int, offset: int = 0
) -> list[WatchedLink]:
    with database.read() as connection:
        found = db.links.page(connection, workspace_id=workspace_id, statuses=statuses, limit=limit, offset=offset)
        return _shown(connection, found)


def by_id(database: Database, ids: Sequence[str]) -> list[WatchedLink]:
    with database.read() as connection:
        found = db.links.by_id(connection, ids)
        return _shown(connection, [found[each] for each in ids if each in found])


def of_workspace(
    database: Database, workspace_id: str, most_listed: int | None = None, most_followed: int | None = None
) -> WorkspaceLinks:
    """The two limits are for a page, which must stay quick for a workspace that the whole fleet reads."""
    with database.read() as connection:
        producers = _shown(connection, db.links.at_end(connection, "consumer_id", workspace_id, FAULTS, most_listed))
        consumers = _shown(connection, db.links.at_end(connection, "producer_id", workspace_id, FAULTS, most_listed))
    if not producers and not consumers:
        return WorkspaceLinks([], [], [])
    fleet = LinkedFleet(database, workspace_id, most_followed)
    return WorkspaceLinks(
        stages=fleet.named(fleet.graph.stages_around(workspace_id)),
        producers=producers,
        consumers=consumers,
        cycle=next((cycle for cycle in fleet.cycles() if any(each.id == workspace_id for each in cycle)), []),
    )


def _sources(connection: db.Connection, edges: Iterable[LinkEdge]) -> dict[str, str]:
    """Of the workspaces at their ends, by id."""
    ids = {end for edge in edges for end in (edge.consumer_id, edge.producer_id) if end}
    return {each.id: each.source for each in db.workspaces.names(connection, ids)}


def _shown(connection: db.Connection, links: Sequence[StoredLink]) -> list[WatchedLink]:
    sources = _sources(connection, links)
    return [
        WatchedLink(
            **structs.asdict(each.link),
            consumer_id=each.consumer_id,
            producer_id=each.producer_id,
            consumer_source=sources.get(each.consumer_id),
            producer_source=sources.get(each.producer_id or ""),
        )
        for each in links
    ]
