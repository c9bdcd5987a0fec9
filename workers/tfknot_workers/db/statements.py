"""Statements that many tables need, the same on SQLite and PostgreSQL."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, select, update
from sqlalchemy.dialects import postgresql, sqlite

AnyRow = TypeVar("AnyRow", bound=Struct)
Query: TypeAlias = Select[*tuple[Any, ...]]
Condition: TypeAlias = ColumnElement[bool]


def select_fields(record: type[Struct], table: Table) -> Query:
    """The columns that the record has fields for."""
    return select(*(table.c[name] for name in record.__struct_fields__ if name in table.c))


def as_records(connection: Connection, record: type[AnyRow], query: Query) -> list[AnyRow]:
    result = connection.execute(query)
    names = list(result.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in result.all()]


def load(connection: Connection, record: type[AnyRow], table: Table, *conditions: Condition) -> list[AnyRow]:
    return as_records(connection, record, select_fields(record, table).where(*conditions))


def load_one(connection: Connection, record: type[AnyRow], table: Table, *conditions: Condition) -> AnyRow | None:
    return next(iter(load(connection, record, table, *conditions)), None)


def column_values(record: Struct, table: Table) -> dict[str, Any]:
    """The record's fields that the table has columns for."""
    return {name: getattr(record, name) for name in record.__struct_fields__ if name in table.c}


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
