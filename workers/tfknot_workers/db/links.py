"""Links between workspaces, and the SSM parameters that workspaces manage. Both hold names only."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Index, Integer, case, delete, func, select

from tfknot.readers.state.connections import Parameter
from tfknot.report.links import LinkKind, LinkStatus, WorkspaceLink
from tfknot_workers.db.schema import optional
from tfknot_workers.db.statements import Rows, as_records, count_by, in_chunks, load, load_among, select_fields

End = Literal["consumer_id", "producer_id"]


class Names(Struct, frozen=True, omit_defaults=True):
    """The names of the outputs that a link carries, by what is wrong with them."""

    outputs: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()


class LinkEdge(Struct, frozen=True, kw_only=True):
    """A link as an edge between two workspaces."""

    id: str
    consumer_id: str
    consumer: str
    producer_id: str | None = None
    """Also set where that state is gone, or has not been read yet."""
    producer: str | None = None
    status: LinkStatus = "unchecked"
    in_cycle: bool = False


class StoredLink(LinkEdge, frozen=True, kw_only=True):
    """A link with its target and the result of its last check."""

    address: str
    kind: LinkKind
    target: str = ""
    """A state's URL or a parameter's ARN."""
    target_root: str = ""
    is_certain: bool = True
    version: int | None = None
    """Of the parameter, as it was read."""
    names: str = "{}"
    checked: str | None = None
    """Names the two states that were last compared."""

    @property
    def link(self) -> WorkspaceLink:
        names = msgspec.json.decode(self.names, type=Names)
        return WorkspaceLink(
            consumer=self.consumer,
            producer=self.producer,
            address=self.address,
            kind=self.kind,
            status=self.status,
            **msgspec.structs.asdict(names),
        )

    def with_verdict(self, link: WorkspaceLink) -> "StoredLink":
        names = Names(link.outputs, link.missing, link.changed, link.awaited, link.unused, link.renamed)
        return msgspec.structs.replace(self, status=link.status, names=names.to_text())


class StoredParameter(Parameter, frozen=True, kw_only=True):
    """An SSM parameter that a workspace manages."""

    workspace_id: str


_links = Rows(
    "links",
    StoredLink,
    optional("version", Integer),
    Index("links_by_consumer", "consumer_id"),
    Index("links_by_producer", "producer_id"),
    Index("links_by_target", "target"),
)
_parameters = Rows(
    "parameters",
    StoredParameter,
    optional("version", Integer),
    Index("parameters_by_arn", "arn"),
    key=("workspace_id", "arn"),
)
table, _L, _P = _links.table, _links.table.c, _parameters.table.c
_LEADS_TO_A_STATE = (_L.producer_id.is_not(None), _L.status != "gone")
_ORDER = (_L.consumer, _L.address, _L.id)
by_id, save, update, remove = _links.by_id, _links.save, _links.update, _links.remove


def _load(connection: Connection, column: str, values: Collection[str]) -> list[StoredLink]:
    return sorted(_links.among(connection, column, values), key=lambda link: (link.consumer, link.address, link.id))


def of_consumers(connection: Connection, ids: Collection[str]) -> list[StoredLink]:
    return _load(connection, "consumer_id", ids)


def of_producers(connection: Connection, ids: Collection[str]) -> list[StoredLink]:
    return _load(connection, "producer_id", ids)


def with_targets(connection: Connection, targets: Collection[str]) -> list[StoredLink]:
    return _load(connection, "target", targets)


def in_cycles(connection: Connection) -> list[StoredLink]:
    return _links.load(connection, _L.in_cycle)


def at_end(
    connection: Connection, end: End, workspace_id: str, first: Sequence[LinkStatus], limit: int | None
) -> list[StoredLink]:
    """The links that have this workspace at that end. Those with a status in `first` come first, in that order."""
    rank = case({status: n for n, status in enumerate(first)}, value=_L.status, else_=len(first))
    query = _links.select(_L[end] == workspace_id).order_by(rank, *_ORDER)
    return _links.fetch(connection, query.limit(limit))


def edges(connection: Connection, consumer_ids: Collection[str] | None = None) -> list[LinkEdge]:
    """The links that have a watched producer, gone or not: all of them, or those of these consumers."""
    has_producer = _L.producer_id.is_not(None)
    if consumer_ids is None:
        return load(connection, LinkEdge, table, has_producer)
    return load_among(connection, LinkEdge, _L.consumer_id, consumer_ids, has_producer)


def upstream_of(connection: Connection, ids: Collection[str]) -> list[LinkEdge]:
    """The links of these workspaces to states that are there, and those of their producers in turn."""
    return _followed(connection, ids, "consumer_id", "producer_id", None)


def related(connection: Connection, workspace_id: str, most_links: int | None = None) -> set[str]:
    """The workspace, all that it needs and all that needs it. Empty if that takes more than `most_links` to find."""
    found = _followed(connection, [workspace_id], "consumer_id", "producer_id", most_links)
    found += _followed(connection, [workspace_id], "producer_id", "consumer_id", most_links)
    if most_links and len(found) > most_links:
        return set()
    return {workspace_id, *(end for edge in found for end in (edge.consumer_id, edge.producer_id) if end)}


def _followed(connection: Connection, ids: Collection[str], near: End, far: End, most: int | None) -> list[LinkEdge]:
    """It stops once it has more than `most`."""
    query = select_fields(LinkEdge, table).where(*_LEADS_TO_A_STATE).limit(most and most + 1)
    found: list[LinkEdge] = []
    seen, waiting = set(ids), set(ids)
    while waiting and not (most and len(found) > most):
        chunks = (query.where(_L[near].in_(chunk)) for chunk in in_chunks(sorted(waiting)))
        step = [edge for chunk in chunks for edge in as_records(connection, LinkEdge, chunk)]
        waiting = {getattr(edge, far) for edge in step} - seen
        seen |= waiting
        found += step
    return found


def page(
    connection: Connection, *, workspace_id: str | None, statuses: Collection[str], limit: int, offset: int
) -> list[StoredLink]:
    query = _links.select().order_by(*_ORDER).limit(limit).offset(offset)
    if workspace_id is not None:
        query = query.where((_L.consumer_id == workspace_id) | (_L.producer_id == workspace_id))
    return _links.fetch(connection, query.where(_L.status.in_(statuses)) if statuses else query)


def count_by_status(connection: Connection) -> Counter[str]:
    return Counter(count_by(connection, _L.status))


def count_neighbours(connection: Connection) -> tuple[dict[str, int], dict[str, int]]:
    """By workspace: how many it reads, and how many read it."""
    producers, consumers = (
        select(own, func.count(other.distinct())).where(*_LEADS_TO_A_STATE, own != other).group_by(own)
        for own, other in ((_L.consumer_id, _L.producer_id), (_L.producer_id, _L.consumer_id))
    )
    return dict(connection.execute(producers).all()), dict(connection.execute(consumers).all())


def parameters(connection: Connection, arns: Collection[str]) -> dict[str, StoredParameter]:
    found = _parameters.among(connection, "arn", arns)
    return {each.arn: each for each in sorted(found, key=lambda each: each.workspace_id)}


def arns_of(connection: Connection, workspace_id: str) -> list[str]:
    return list(connection.scalars(select(_P.arn).where(_P.workspace_id == workspace_id)))


def replace_parameters(connection: Connection, workspace_ids: Collection[str], new: Iterable[StoredParameter]) -> None:
    connection.execute(delete(_parameters.table).where(_P.workspace_id.in_(workspace_ids)))
    _parameters.save(connection, {(each.workspace_id, each.arn): each for each in new}.values())
