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
from tests.workers.record_release import CONFIGURED, GROWING, RELEASES, last_objects
from tests.workers.repositories.harness import BY_FOLDER
from tests.workers.repositories.samples import APPLIED, CYCLING
from tests.workers.repositories.support import Repository
from tests.workers.samples import identity, slow
from tfknot.model import Artifact
from tfknot.planning.scoring import Comparison, PlanActions
from tfknot.report import Finding, Report
from tfknot_connectors.roots.outlines import RootOutline
from tfknot_workers import analyses, db
from tfknot_workers.alerts import events
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.alerts.receivers.slack import Bot
from tfknot_workers.db import queries
from tfknot_workers.db.schema import metadata
from tfknot_workers.db.snapshots import unpack_blocks
from tfknot_workers.db.views import WhatIf
from tfknot_workers.db.workspaces import unpack_growth
from tfknot_workers.polling.repositories import RepositoryPoller


@pytest.fixture
def last_write():
    """A statement to run on the release's database before the upgrade."""
    return "SELECT 1"


@pytest.fixture(params=sorted(RELEASES.glob("*.db.gz")), ids=lambda path: path.name)
def upgraded(request, watch, tmp_path, last_write):
    """A harness on a release's database, at the time of its recording. `recorded` holds the rows as they were."""
    file = tmp_path / "release" / "tfknot.db"
    file.parent.mkdir()
    file.write_bytes(gzip.decompress(request.param.read_bytes()))
    engine, schema = sqlalchemy.create_engine(f"sqlite:///{file}"), sqlalchemy.MetaData()
    with engine.begin() as connection:
        connection.exec_driver_sql(last_write)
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
    "prediction": _json(PlanActions),
    "real_plan": _json(PlanActions),
    "comparison": _json(Comparison),
    "outline": lambda data: (RootOutline.from_bytes(data), msgspec.msgpack.decode(data)),
}
"""For each binary column: the value as the code sees it, and everything that the bytes hold."""


def test_this_version_has_been_recorded():
    assert (RELEASES / f"{version('tfknot')}.db.gz").exists(), "run `python -m tests.workers.record_release`"


def test_every_row_and_every_stored_field_survives(upgraded):
    with upgraded.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    for name in upgraded.recorded:
        table, recorded = metadata.tables[name], upgraded.recorded[name]
        rows = upgraded.rows(table)
        if name == "outbox":
            # What 0.1.0 had laid out and not yet sent goes back to its findings, and the tests below see it sent.
            recorded = [row for row in recorded if row["sent_at"] or "event" in row]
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
        kept = (row["id"] for row in upgraded.recorded[table] if not row.get("deleted_at"))
        assert {site.get(f"/api/v1/{table}/{each}").status for each in kept} == {200}
    assert upgraded.serials(GROWING) == list(range(8))


def test_the_upgrade_itself_sends_no_alert_and_loses_nothing(upgraded):
    def open_findings(rows):
        return {(row["workspace_id"], row["scope"], row["finding_id"]) for row in rows if not row["ended_at"]}

    def poll_for_a_while():
        for _ in range(3):
            for repository in upgraded.context.settings.repositories:
                RepositoryPoller(upgraded.context, repository).poll()
            upgraded.wait(600)

    objects = last_objects()
    for row in upgraded.recorded["objects"]:
        upgraded.put(row["key"], objects[row["key"]])
    if upgraded.recorded.get("repositories"):
        origin = Repository(upgraded.folder.parent / "infra", {"prod/main.tf": APPLIED})
        origin.branch("feature", {"prod/main.tf": CYCLING})
        upgraded.restart(repositories=[{"name": "infra", "url": str(origin.path), "roots": BY_FOLDER}])
    poll_for_a_while()
    for workspace in queries.fleet(upgraded.database).items:
        analyses.of_workspace(upgraded.context, workspace.id)
    poll_for_a_while()

    # Only what the release had not yet sent: an alert in its outbox, and any that it held back.
    held = {
        (row["workspace_id"], row["finding_id"]) for row in upgraded.recorded["findings"] if row["notice"] == "alert"
    }
    alerts = [event for event in upgraded.inboxes["default"] if isinstance(event, events.Opened)]
    sent = [item for event in alerts for item in event.findings.items]
    others = [(item.workspace, item.rule) for item in sent if (item.workspace_id, item.id) not in held]
    assert others == [("untold", "slow-plan")]
    # What a rule finds that the release lacked comes as one summary.
    summaries = [event for event in upgraded.inboxes["default"] if event not in alerts]
    had_the_rule = any(row["rule"] == "data-loss" for row in upgraded.recorded["findings"])
    said = [(type(event), {item.rule for item in event.findings.items}) for event in summaries]
    assert said == ([] if had_the_rule else [(events.Summary, {"data-loss"})])
    assert open_findings(upgraded.recorded["findings"]) <= open_findings(
        row._mapping for row in upgraded.rows(db.findings.table)
    )
    assert upgraded.serials(GROWING) == list(range(8))
    assert {row["id"] for row in upgraded.recorded["snapshots"]} <= {
        row.id for row in upgraded.rows(db.snapshots.table)
    }


@pytest.mark.parametrize("upgraded", [RELEASES / "0.1.0.db.gz"], indirect=True)
@pytest.mark.parametrize(
    "last_write", ["UPDATE outbox SET sent_at = NULL WHERE CAST(message AS TEXT) LIKE '%Resolved%'"]
)
def test_an_end_that_the_first_release_had_not_sent_is_sent(upgraded):
    upgraded.days_passed += 1 / 24
    dispatch(upgraded.context)
    while upgraded.courier.deliver():
        pass
    [end] = upgraded.inboxes["default"]
    assert [(item.workspace, item.rule) for item in end.resolved.items] == [("deleted", "slow-plan")]
    assert "untold" in {item.workspace for item in end.findings.items}


def test_work_goes_on_where_it_stopped(upgraded, slack):
    courier = Courier(upgraded.database, {"default": Bot("xoxb-1", "#alerts", f"{slack.url}/api")}, pace=0)

    def reread(key, body):
        upgraded.put(key, body)
        analyses.of_workspace(upgraded.context, upgraded.workspace(key).id)
        upgraded.work()

    upgraded.days_passed += 1 / 24
    dispatch(upgraded.context)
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
    ends = [message for message in slack.messages if message["text"].startswith("Resolved")]
    assert sum(message["text"].startswith("Warning: Slow plan in untold") for message in slack.messages) == 1
    threads = {row["ts"] for row in upgraded.recorded["outbox"]} - {None}
    assert ends and all(end["thread_ts"] in threads for end in ends)
