"""Statements that many tables need, the same on SQLite and PostgreSQL."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Generic, TypeAlias, TypeVar

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy import Column, ColumnElement, Connection, Index, Select, Table, bindparam, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite

from tfknot_workers.db.schema import column_for, metadata

AnyRow = TypeVar("AnyRow", bound=Struct)
Query: TypeAlias = Select[*tuple[Any, ...]]
Condition: TypeAlias = ColumnElement[bool]


@cache
def _stored_fields(record: type[Struct], table: Table) -> tuple[str, ...]:
    return tuple(name for name in record.__struct_fields__ if name in table.c)


def select_fields(record: type[Struct], table: Table) -> Query:
    """The columns that the record has fields for."""
    return select(*(table.c[name] for name in _stored_fields(record, table)))


def as_records(connection: Connection, record: type[AnyRow], query: Query) -> list[AnyRow]:
    result = connection.execute(query)
    names = list(result.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in result.all()]


def load(connection: Connection, record: type[AnyRow], table: Table, *conditions: Condition) -> list[AnyRow]:
    return as_records(connection, record, select_fields(record, table).where(*conditions))


def load_among(
    connection: Connection, record: type[AnyRow], column: Column[Any], values: Iterable[str], *conditions: Condition
) -> list[AnyRow]:
    """The rows that have one of these values in the column, however many the values are."""
    chunks = (column.in_(chunk) for chunk in in_chunks(sorted(set(values))))
    return [each for chunk in chunks for each in load(connection, record, column.table, chunk, *conditions)]


def column_values(record: Struct, table: Table) -> dict[str, Any]:
    """The record's fields that the table has columns for."""
    return {name: getattr(record, name) for name in _stored_fields(type(record), table)}


def insert_or(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an `on_conflict_*` clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows, or set the columns that they name. All name the same columns."""
    if rows:
        statement = insert_or(connection, table)
        keys = table.primary_key.columns.keys()
        changes = {name: statement.excluded[name] for name in rows[0] if name not in keys}
        connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=changes), rows)


def update_each(connection: Connection, table: Table, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Set the same columns of many rows, by id."""
    if changes:
        rows = [{"row_id": row_id, **values} for row_id, values in changes.items()]
        connection.execute(update(table).where(table.c.id == bindparam("row_id")), rows)


Item = TypeVar("Item")


def in_chunks(items: Sequence[Item], size: int = 500) -> Iterator[Sequence[Item]]:
    """Both databases limit the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


class Rows(Generic[AnyRow]):
    """A table that has a column for each field of a record, with the statements that most tables need."""

    def __init__(
        self,
        name: str,
        record: type[AnyRow],
        *others: Column[Any] | Index,
        key: Sequence[str] = ("id",),
        computed: Collection[str] = (),
    ) -> None:
        """`others` are indexes, further columns, and those of another type. `computed` fields have no column."""
        given = {*computed, *(each.name for each in others)}
        columns = (column_for(field) for field in structs.fields(record) if field.name not in given)
        self.table = Table(name, metadata, *columns, *others, sa.PrimaryKeyConstraint(*key))
        self._record, self._key = record, self.table.c[key[0]]

    def select(self, *conditions: Condition) -> Query:
        return select_fields(self._record, self.table).where(*conditions)

    def fetch(self, connection: Connection, query: Query) -> list[AnyRow]:
        return as_records(connection, self._record, query)

    def load(self, connection: Connection, *conditions: Condition) -> list[AnyRow]:
        return self.fetch(connection, self.select(*conditions))

    def load_by(self, connection: Connection, field: str, *conditions: Condition) -> dict[str, AnyRow]:
        return {getattr(each, field): each for each in self.load(connection, *conditions)}

    def among(self, connection: Connection, column: str, values: Iterable[str]) -> list[AnyRow]:
        return load_among(connection, self._record, self.table.c[column], values)

    def by_id(self, connection: Connection, ids: Collection[str]) -> dict[str, AnyRow]:
        return {getattr(each, self._key.name): each for each in self.among(connection, self._key.name, ids)}

    def get(self, connection: Connection, row_id: str) -> AnyRow | None:
        return next(iter(self.load(connection, self._key == row_id)), None)

    def save(self, connection: Connection, records: Iterable[Struct]) -> None:
        """Adds them, or sets the columns that they have fields for."""
        upsert(connection, self.table, [column_values(each, self.table) for each in records])

    def update(self, connection: Connection, *ids: str | int, **values: object) -> None:
        for chunk in in_chunks(ids):
            connection.execute(update(self.table).where(self._key.in_(chunk)).values(values))

    def remove(self, connection: Connection, *ids: str | int) -> None:
        for chunk in in_chunks(ids):
            connection.execute(delete(self.table).where(self._key.in_(chunk)))


def count_by(connection: Connection, column: ColumnElement[Any], *conditions: Condition) -> dict[Any, int]:
    return dict(connection.execute(select(column, sa.func.count()).where(*conditions).group_by(column)).all())


def any_row(connection: Connection, table: Table, *conditions: Condition) -> bool:
    return connection.scalar(select(sa.literal(1)).select_from(table).where(*conditions).limit(1)) is not None
