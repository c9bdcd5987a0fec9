"""Every later version must open the databases under releases/. If one fails here, mend the code or add a migration."""

import gzip
import time
import zlib
from importlib.metadata import version

import msgspec
import pytest
import sqlalchemy
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.service.pages.site import Site
from tests.workers.harness import DAY
from tests.workers.record_release import CONFIGURED, GROWING, RELEASES
from tests.workers.samples import identity, slow
from tfknot.model import Artifact
from tfknot.report import Finding, Report
from tfknot_connectors.roots.outlines import RootOutline
from tfknot_workers import analyses, db
from tfknot_workers.alerts import events
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.alerts.receivers.slack import Bot
from tfknot_workers.db import queries
from tfknot_workers.db.packing import unpack_blocks, unpack_growth
from tfknot_workers.db.schema import metadata
from tfknot_workers.db.views import WhatIf


@pytest.fixture(params=sorted(RELEASES.glob("*.db.gz")), ids=lambda path: path.name)
def upgraded(request, watch, tmp_path):
    """A harness on a release's database, at the time of its recording. `recorded` holds the rows as they were."""
    file = tmp_path / "release" / "tfknot.db"
    file.parent.mkdir()
    file.write_bytes(gzip.decompress(request.param.read_bytes()))
    engine, schema = sqlalchemy.create_engine(f"sqlite:///{file}"), sqlalchemy.MetaData()
    with engine.connect() as connection:
        schema.reflect(connection)
        rows = {name: connection.execute(table.select()).mappings().all() for name, table in schema.tables.items()}
    engine.dispose()

    harness = watch(budgets={})
    harness.restart(data_dir=file.parent)
    [revision] = rows.pop("alembic_version")
    if not harness.database.is_sqlite:
        _copy_to_postgresql(harness.database, revision["version_num"], rows)
    harness.database.migrate()
    harness.recorded = rows
    harness.days_passed = (rows["sources"][0]["polled_at"] + 60 - time.time()) / DAY
    harness.skip_waits()
    return harness


def _copy_to_postgresql(database, revision, rows):
    options = config.Config()
    options.set_main_option("script_location", "tfknot_workers.db:migrations")
    with database.write() as connection:
        connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        options.attributes["connection"] = connection
        command.upgrade(options, revision)
        schema = sqlalchemy.MetaData()
        schema.reflect(connection)
        for name in filter(rows.get, rows):
            connection.execute(schema.tables[name].insert(), rows[name])
        for name in ("snapshots", "outbox"):
            connection.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")


def keeps(new, old):
    """Fields may have been added, but none that was stored is lost or changed."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(name in new and keeps(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(keeps, new, old))
    return new == old


def _json(kind):
    return lambda data: (msgspec.json.decode(data, type=kind), msgspec.json.decode(data))


def _artifact(data):
    return Artifact.from_bytes(data), msgspec.msgpack.decode(zlib.decompress(data.partition(b"\n")[2]))


OPENERS = {
    "report": _json(Report),
    "document": _json(Finding),
    "request": _json(WhatIf),
    "event": _json(events.Event),
    "growth": lambda data: (unpack_growth(data), msgspec.json.decode(data)),
    "blocks": lambda data: (unpack_blocks(data), msgspec.msgpack.decode(zlib.decompress(data))),
    "artifact": _artifact,
    "configuration": _artifact,
    "outline": lambda data: (RootOutline.from_bytes(data), msgspec.msgpack.decode(data)),
}
"""For each binary column: the value as the code sees it, and everything that the bytes hold."""


def test_this_version_has_been_recorded():
    assert (RELEASES / f"{version('tfknot')}.db.gz").exists(), "run `python -m tests.workers.record_release`"


def test_every_row_and_every_stored_field_survives(upgraded):
    with upgraded.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    for name, recorded in upgraded.recorded.items():
        table = metadata.tables[name]
        rows = upgraded.rows(table)
        assert len(rows) == len(recorded) and (rows or name == "leases")
        for column in (column.name for column in table.c if isinstance(column.type, sqlalchemy.LargeBinary)):
            values = [OPENERS[column](data) for row in rows if (data := getattr(row, column))]
            assert values, f"{name}.{column} is empty"
            for opened, stored in values:
                again = msgspec.json.decode(msgspec.json.encode(opened, order="deterministic"))
                assert keeps(again, stored), f"{name}.{column}"


def test_the_pages_and_the_api_show_it(upgraded):
    site = Site(upgraded.context)
    pages = site.crawl("/")
    assert {page.status for page in pages.values()} == {200}
    assert "known" in pages["/silences"].text and any("/findings/cycle-" in path for path in pages)
    for table in ("plans", "analyses"):
        assert {site.get(f"/api/v1/{table}/{row['id']}").status for row in upgraded.recorded[table]} == {200}
    assert upgraded.serials(GROWING) == list(range(8))


def test_work_goes_on_where_it_stopped(upgraded, slack):
    courier = Courier(upgraded.database, {"default": Bot("xoxb-1", "#alerts", f"{slack.url}/api")}, pace=0)

    def reread(key, body):
        upgraded.put(key, body)
        analyses.of_workspace(upgraded.context, upgraded.workspace(key).id)
        upgraded.work()

    what_if = analyses.of_workspace(
        upgraded.context, upgraded.workspace(CONFIGURED).id, WhatIf(destroy=True), reread=False
    )
    reread("sandbox/slow", slow("critical", 2))
    reread("untold", slow(serial=2))
    reread(GROWING, identity(1, 8))
    upgraded.days_passed += 1 / 24
    dispatch(upgraded.context)
    while courier.deliver():
        pass

    assert {row.status for row in upgraded.rows(db.analyses.table)} == {"done"}
    assert "configuration" in queries.analysis(upgraded.database, what_if).report.evidence
    assert upgraded.serials(GROWING) == list(range(9))
    unsent, *later = slack.messages
    ends = [message for message in later if message["text"].startswith("Resolved")]
    assert unsent["text"].startswith("Warning: Slow plan in untold")
    threads = {row["ts"] for row in upgraded.recorded["outbox"]} - {None}
    assert ends and all(end["thread_ts"] in threads for end in ends)
