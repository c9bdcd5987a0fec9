"""`tfknot serve --demo`: replays weeks of a sample fleet through the real pipeline, and then serves it."""

import os
import shutil
import signal
import socket
import tempfile
import textwrap
import time
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from pathlib import Path

from tfknot_service import server
from tfknot_service.demo import modules, pull_requests, repository
from tfknot_service.demo.fleet import timeline
from tfknot_workers import db, upgrades
from tfknot_workers.alerts import wording
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.alerts.events import Event
from tfknot_workers.context import Context
from tfknot_workers.db.outbox import Posted
from tfknot_workers.housekeeping import keep_house
from tfknot_workers.jobs import comments
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.logs import configure_logging
from tfknot_workers.polling.repositories import RepositoryPoller
from tfknot_workers.polling.sources import Poller
from tfknot_workers.settings import Settings
from tfknot_workers.settings.alerts import DEFAULT_RECEIVER

_DAY = 86400
# The demo must never reach a real database, bucket or channel, whatever else is configured.
_SETTINGS_KEPT = {"listen", "public_url", "path_prefix", "api_token", "allow_unauthenticated", "poll_interval"}


class Terminal:
    """Stands in for Slack."""

    heading = "now"

    def send(self, event: Event, parent: Posted | None) -> Posted:
        print(f"\nSlack, {self.heading}:\n{textwrap.indent(wording.describe(event).as_text(), '  | ')}", flush=True)
        return Posted()

    def check(self) -> str:
        return "it prints"


def demo_settings(settings: Settings, folder: Path, registry: str = "") -> Settings:
    own = {"sources": [{"name": "demo", "url": str(folder / "bucket")}], "data_dir": folder, "workers": 1}
    own["module_hosts"] = [f"http://{registry}"] if registry else []
    if shutil.which("git"):
        own["repositories"] = [repository.SETTINGS | {"url": str(folder / "infra")}]
    return Settings.model_validate(
        settings.model_dump(include=_SETTINGS_KEPT) | own | {"log_level": "error", "settle_seconds": 0}
    )


def replay(context: Context, terminal: Terminal, registry: str) -> None:
    """Write each day's objects, and run the pipeline with the clock set to that day."""
    source, today = context.settings.sources[0], time.time() - 60
    poller, runner = Poller(context, source), JobRunner(context, confined=False)
    courier = Courier(context.database, {DEFAULT_RECEIVER: terminal}, pace=0)

    def work() -> None:
        while runner.run_batch():
            pass

    def store(objects: Iterable[tuple[str, bytes]]) -> None:
        for key, body in objects:
            path = Path(source.url, key)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)
            os.utime(path, (context.now(), context.now()))
        poller.poll()
        work()

    for days_ago, writes in groupby(timeline(), lambda write: write.days_ago):
        context.now = partial(float, today - days_ago * _DAY)
        store((write.key, write.body) for write in writes)
        for watched in context.settings.repositories if days_ago == 0 else ():
            planned_commit = repository.create_repository(Path(watched.url), registry)
            RepositoryPoller(context, watched).poll()
            work()
            module = f"{registry}/{modules.MODULE}"
            upgrades.start(context, upgrades.NewUpgrade(kind="module", source=module, to=modules.NEW_VERSION))
            upgrades.start(context, upgrades.NewUpgrade(kind="engine", source="terraform", to="1.15.5"))
            store(pull_requests.real_plans(planned_commit))
        keep_house(context)
        dispatch(context)
        terminal.heading = {0: "today", 1: "yesterday"}.get(days_ago, f"{days_ago} days ago")
        while courier.deliver():
            pass
    context.now = time.time


def _print_results(context: Context) -> None:
    """The pull request's comment, which the demo has no forge to post to, and the upgrades."""
    with context.database.read() as connection:
        branches = db.branches.of_repository(connection, repository.NAME).values()
        for branch in (each for each in branches if each.proposal == pull_requests.HARMFUL_BRANCH):
            predictions = db.branches.predictions(connection, branch.id).values()
            comment = comments.finished(Batch(context, []), branch, predictions)
            print(f"\nThe comment on the pull request of {branch.proposal}:\n{textwrap.indent(comment, '  | ', bool)}")
    for run in upgrades.latest(context.database, 2):
        print(f"\nWhat an upgrade would do: {run.source} {run.summary}")
        print(f"  {context.settings.base_url}/modules/upgrades/{run.id}")


def run_demo(settings: Settings, listener: socket.socket) -> None:
    # So that the folder is removed also when the replay is cut short.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A proxy could not reach the sample registry.
    os.environ["no_proxy"] = "127.0.0.1"
    with (
        tempfile.TemporaryDirectory(prefix="tfknot-demo-") as folder,
        modules.serving_registry(Path(folder, "registry")) as registry,
    ):
        settings = demo_settings(settings, Path(folder), registry)
        configure_logging(settings)
        context, terminal = Context(settings), Terminal()
        server.prepare(context.database)
        print("Replaying ten weeks of a sample fleet. This is what Slack would have been told:", flush=True)
        replay(context, terminal, registry)
        _print_results(context)
        url = settings.base_url
        print(
            f"\nThe demo is ready. Ctrl-C stops it and removes its data.\n"
            f"  Fleet    {url}/\n  Plans    {url}/plans\n  Score    {url}/score\n  Modules  {url}/modules\n"
            f"  API      {url}/docs\n  Metrics  {url}/metrics\n"
            f"  States and plans that you copy into {settings.sources[0].url} are watched too.",
            flush=True,
        )
        server.run(context, listener, {DEFAULT_RECEIVER: terminal})
