import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import exc, text

import tfknot
from tests.workers.samples import KEY, SECRET, healthy, slow
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db.lease import Lease, LeaseLostError
from tfknot_workers.db.schema import metadata
from tfknot_workers.jobs import batch, runner
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.polling.sources import Poller
from tfknot_workers.settings import Settings, SettingsError


def during_next_analysis(monkeypatch, action):
    analyze = tfknot.analyze

    def interrupted(*arguments, **options):
        monkeypatch.setattr(tfknot, "analyze", analyze)
        action()
        return analyze(*arguments, **options)

    monkeypatch.setattr(tfknot, "analyze", interrupted)


def test_the_migrations_give_the_tables_that_the_code_uses(watch):
    with watch().database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_version_is_refused(watch):
    database = watch().database
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SettingsError, match="a newer tfknot"):
        database.migrate()


def test_a_worker_learns_the_sources_and_the_address_of_serve_but_no_secret(watch, tmp_path):
    shared = {"database_url": f"sqlite:///{tmp_path}/shared.db", "broker_url": "redis://127.0.0.1"}
    harness = watch()
    source = {"url": str(harness.folder), "passphrases": SECRET, "external_id": SECRET}
    harness.restart(sources=[source], listen="127.0.0.1:8123", **shared)
    harness.database.migrate()
    worker = Context(Settings(**shared))
    harness.runner = JobRunner(worker, confined=False)
    harness.run()
    harness.write(KEY, slow())
    worker.database.close()
    [alert] = harness.told()
    assert "http://127.0.0.1:8123/workspaces/" in alert and SECRET not in repr(harness.rows(db.sources.table))


def test_a_change_during_a_job_is_read_afterwards(watch, monkeypatch):
    harness = watch()
    during_next_analysis(monkeypatch, lambda: (harness.put(KEY, healthy(2)), harness.poll()))
    harness.write(KEY, healthy(1))
    assert harness.serials(KEY) == [1, 2]


def test_a_stalled_job_cannot_overwrite_a_later_result(watch, monkeypatch):
    harness = watch()
    harness.run()

    def overtake():
        harness.put(KEY, healthy(2))
        harness.skip_waits()
        JobRunner(harness.context, confined=False).run_batch()

    during_next_analysis(monkeypatch, overtake)
    harness.write(KEY, slow())
    assert (harness.workspace(KEY).serial, harness.told()) == (2, [])


def test_a_job_cannot_bring_back_a_workspace_that_was_deleted_meanwhile(watch, monkeypatch):
    harness = watch()
    during_next_analysis(monkeypatch, lambda: ((harness.folder / KEY).unlink(), harness.poll()))
    harness.write(KEY, healthy())
    assert harness.keys() == []


def test_a_job_that_always_fails_is_set_aside_until_its_object_changes(watch, monkeypatch):
    harness, read, attempts = watch(), batch.open_input, []

    def failing(data, **options):
        if data == healthy(13):
            attempts.append(1)
            raise KeyError(SECRET)
        return read(data, **options)

    monkeypatch.setattr(batch, "open_input", failing)
    for key, serial in (("a", 1), ("b", 13), ("c", 1)):
        harness.put(key, healthy(serial))
    for _ in range(2):
        harness.run()
        harness.skip_waits()
    assert [harness.workspace(key).status for key in "abc"] == ["ok", "unreadable", "ok"]
    error = harness.workspace("b").error
    assert len(attempts) == 3 and error.startswith("tfknot gave up after 3 attempts") and SECRET not in error

    harness.write("b", healthy(14))
    assert (harness.workspace("b").status, harness.rows(db.jobs.table)) == ("ok", [])


def test_jobs_whose_worker_vanished_run_alone_and_in_the_end_are_set_aside(watch):
    harness = watch()
    for key in "abc":
        harness.put(key, healthy())
    harness.poll()
    assert len(db.jobs.claim(harness.database, "vanishing", 60).jobs) == 3
    assert not harness.runner.run_batch()
    harness.skip_waits()
    [culprit] = db.jobs.claim(harness.database, "vanishing", 60).jobs
    harness.work()
    harness.skip_waits()
    assert db.jobs.claim(harness.database, "vanishing", 60).jobs[0].id == culprit.id
    harness.skip_waits()
    harness.work()
    assert sorted(harness.workspace(key).status for key in "abc") == ["ok", "ok", "unreadable"]


def test_a_failed_commit_records_nothing_and_costs_no_attempt(watch, monkeypatch):
    harness, record = watch(), runner.record_outcomes
    harness.run()

    def full(*arguments):
        record(*arguments)
        raise exc.OperationalError("", (), OSError("database or disk is full"))

    with monkeypatch.context() as patch:
        patch.setattr(runner, "record_outcomes", full)
        harness.put(KEY, slow())
        for _ in range(5):
            harness.run()
    assert harness.rows(db.snapshots.table) == harness.rows(db.findings.table) == harness.rows(db.outbox.table) == []
    harness.run()
    assert (harness.serials(KEY), len(harness.told())) == ([1], 1)


def test_only_the_holder_of_the_lease_records_a_poll(watch):
    harness = watch()
    stalled, successor = Lease(harness.database, -1), Lease(harness.database, 60)
    for lease in (stalled, successor, stalled):
        lease.renew()
    assert (stalled.held, successor.held) == (False, True)
    with pytest.raises(LeaseLostError):
        Poller(harness.context, harness.context.settings.sources[0], stalled.confirm).poll()
    successor.release()
    stalled.renew()
    Poller(harness.context, harness.context.settings.sources[0], stalled.confirm).poll()
    assert len(harness.rows(db.sources.table)) == 1


@pytest.mark.parametrize(("due", "claimed"), [(60, 50), (300, 100), (900, 200)])
def test_a_claim_leaves_most_of_a_long_line_to_other_workers(watch, due, claimed):
    database = watch().database
    with database.write() as connection:
        db.jobs.enqueue(connection, [db.jobs.Job("read", str(number), "main") for number in range(due)])
    assert len(db.jobs.claim(database, "first", 60).jobs) == claimed
