"""The whole pipeline in one process, a step at a time."""

import os
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select, update

from tfknot_workers import db
from tfknot_workers.alerts import wording
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.db.database import Database
from tfknot_workers.db.outbox import Posted
from tfknot_workers.housekeeping import keep_house
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.polling.sources import Poller
from tfknot_workers.settings import Settings

DAY = 86400
NO_BUDGETS = dict.fromkeys(("edges", "cross_alias_edges", "worst_case_seconds", "plan_seconds", "jump_factor"))


@cache
def _empty_database():
    with TemporaryDirectory() as folder:
        database = Database(Settings(data_dir=folder))
        database.migrate()
        database.close()
        return Path(folder, "tfknot.db").read_bytes()


class Inbox(list):
    def send(self, event, parent):
        self.append(event)
        return Posted()


class Harness:
    """Watches `folder` as the source "main", with growth off, unless the settings say otherwise."""

    def __init__(self, tmp_path, **settings):
        self.folder = tmp_path / "states"
        self.folder.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tfknot.db").write_bytes(_empty_database())
        self.days_passed = 0
        self.context = None
        self._values = {"sources": [{"name": "main", "url": str(self.folder)}], "data_dir": tmp_path}
        self._values["budgets"] = NO_BUDGETS
        self.restart(**settings)
        if not self.database.is_sqlite:
            self.database.migrate()

    def restart(self, **settings):
        self.close()
        self._values |= settings
        self.context = Context(Settings(**self._values), lambda: time.time() + self.days_passed * DAY)
        self.database = self.context.database
        self.runner = JobRunner(self.context, confined=False)
        self.pollers = [Poller(self.context, source) for source in self.context.settings.sources]
        names = ["default", *self.context.settings.all_receivers()]
        self.inboxes = {name: Inbox() for name in names}
        self.courier = Courier(self.database, self.inboxes, pace=0)

    def close(self):
        if self.context:
            self.context.close_sources()
            self.database.close()

    def put(self, key, body):
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        os.utime(path, (self.context.now(),) * 2)

    def poll(self):
        for poller in self.pollers:
            poller.poll()

    def work(self):
        while self.runner.run_batch():
            pass

    def run(self):
        """One poll, with all that follows from it."""
        self.poll()
        self.work()
        keep_house(self.context)
        dispatch(self.context)
        while self.courier.deliver():
            pass

    def write(self, key, body):
        self.put(key, body)
        self.run()

    def wait(self, seconds):
        self.days_passed += seconds / DAY
        self.run()

    def skip_waits(self):
        """As if every pause before a retry, and every claim, had run out."""
        with self.database.write() as connection:
            for table in (db.jobs.table, db.outbox.table):
                connection.execute(update(table).where(table.c.due_at.is_not(None)).values(due_at=1))

    def told(self, receiver="default"):
        """The messages since the last call, as text."""
        texts = [wording.describe(event).as_text() for event in self.inboxes[receiver]]
        self.inboxes[receiver].clear()
        return texts

    def rows(self, table):
        with self.database.read() as connection:
            return connection.execute(select(table)).all()

    def keys(self):
        return [workspace.key for workspace in queries.fleet(self.database, order="key", limit=10_000).items]

    def workspace(self, key):
        [found] = queries.fleet(self.database, key=key).items
        return queries.workspace(self.database, found.id)

    def serials(self, key):
        return [snapshot.serial for snapshot in queries.history(self.database, self.workspace(key).id)]

    def plans(self):
        return {plan.key: plan for plan in queries.plans(self.database)}

    def rules(self, **filters):
        return sorted(finding.rule for finding in queries.findings(self.database, **filters))
