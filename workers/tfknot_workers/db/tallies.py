"""Counters that live in the database, so that every replica exports the same ones, and when chores last ran."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table, select

from tfknot_workers.db.schema import metadata, primary_key, required
from tfknot_workers.db.statements import insert_or, upsert

table = Table("tallies", metadata, primary_key("name"), primary_key("label"), required("value", float))

DURATION_BUCKETS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0, float("inf"))


def add(connection: Connection, amounts: Mapping[tuple[str, str], float]) -> None:
    if rows := [
        {"name": name, "label": label, "value": float(value)} for (name, label), value in amounts.items() if value
    ]:
        statement = insert_or(connection, table)
        total = {"value": table.c.value + statement.excluded.value}
        connection.execute(statement.on_conflict_do_update(index_elements=["name", "label"], set_=total), rows)


def read(connection: Connection) -> dict[tuple[str, str], float]:
    return {(row.name, row.label): row.value for row in connection.execute(select(table))}


def last_run(connection: Connection, chore: str) -> float:
    which = (table.c.name == "last_run", table.c.label == chore)
    return float(connection.scalar(select(table.c.value).where(*which)) or 0)


def record_run(connection: Connection, chore: str, now: float) -> None:
    upsert(connection, table, [{"name": "last_run", "label": chore, "value": now}])
