"""Links as the API and the pages show them."""

from collections.abc import Collection, Iterable

from msgspec import Struct, structs

from tfknot.report.links import LinkStatus, WorkspaceLink
from tfknot_workers import db
from tfknot_workers.db.database import Database
from tfknot_workers.db.links import StoredLink

FAULTS: tuple[LinkStatus, ...] = ("gone", "broken", "stale")
"""The worst first."""


class WatchedLink(WorkspaceLink, frozen=True, kw_only=True):
    """A link with the ids of the workspaces at its ends."""

    consumer_id: str
    producer_id: str | None


class Linked(Struct, frozen=True):
    """A workspace at one end of a link."""

    id: str
    key: str


class Order(Struct, frozen=True):
    """The linked workspaces, in the order in which to apply them."""

    stages: list[list[Linked]]
    """Each needs only earlier ones. Workspaces that read each other share a stage."""


class WorkspaceLinks(Order, frozen=True):
    """Its stages hold all that it needs and all that needs it."""

    producers: list[WatchedLink]
    consumers: list[WatchedLink]


class LinkedFleet:
    """The graph of the links that the database holds."""

    def __init__(self, database: Database) -> None:
        from tfknot.fleet.graph import FleetGraph

        with database.read() as connection:
            self.edges = db.links.edges(connection)
        self.keys = {edge.producer_id or "": edge.producer or "" for edge in self.edges}
        self.keys |= {edge.consumer_id: edge.consumer for edge in self.edges}
        self.graph = FleetGraph(
            (edge.consumer_id, edge.producer_id) for edge in self.edges if edge.producer_id and edge.status != "gone"
        )

    def named(self, stages: Iterable[Iterable[str]]) -> list[list[Linked]]:
        named = ([Linked(workspace_id, self.keys[workspace_id]) for workspace_id in stage] for stage in stages)
        return [sorted(stage, key=lambda workspace: workspace.key) for stage in named]


def links(
    database: Database, *, workspace_id: str | None = None, statuses: Collection[str] = (), limit: int, offset: int = 0
) -> list[WatchedLink]:
    with database.read() as connection:
        found = db.links.page(connection, workspace_id=workspace_id, statuses=statuses, limit=limit, offset=offset)
    return list(map(_shown, found))


def of_workspace(database: Database, workspace_id: str) -> WorkspaceLinks:
    with database.read() as connection:
        producers = db.links.of_consumers(connection, [workspace_id])
        consumers = db.links.of_producers(connection, [workspace_id])
    if not producers and not consumers:
        return WorkspaceLinks([], [], [])
    fleet = LinkedFleet(database)
    faults_first = (
        sorted(map(_shown, each), key=lambda link: link.status not in FAULTS) for each in (producers, consumers)
    )
    return WorkspaceLinks(fleet.named(fleet.graph.stages_around(workspace_id)), *faults_first)


def _shown(stored: StoredLink) -> WatchedLink:
    return WatchedLink(**structs.asdict(stored.link), consumer_id=stored.consumer_id, producer_id=stored.producer_id)
