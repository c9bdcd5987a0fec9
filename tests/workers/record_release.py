"""Records a database as this version writes it: `python -m tests.workers.record_release`, once for each release."""

import gzip
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import linked_states
from tests.workers import samples
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, HARMLESS, REAL_PLAN, STATE
from tfknot_workers import analyses, upgrades
from tfknot_workers.alerts import silences
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.db.outbox import Posted
from tfknot_workers.db.views import WhatIf

RELEASES = Path(__file__).parent / "releases"
GROWING, CONFIGURED = "env:/prod/identity", "configured"

_CASES = Path(__file__).parents[1] / "cases"
_REAL_FILES = {
    CONFIGURED: "deferred/module-depends-on-region/terraform.tfstate",
    "plans/nightly": "deferred/module-depends-on-region/before.tfplan",
    "plans/pr-1/deferred": "deferred/module-depends-on-region/after.tfplan",
    "cluster": "cycles/provider-from-resource-module-emptied/terraform.tfstate",
    "plans/pr-2/cycle": "cycles/provider-from-resource-module-emptied/after.tfplan",
    "deposed": "odd-shapes/deposed-tainted-oddkeys.tfstate",
    "plans/unmatched": "s3-backend/plan.json",
    "encrypted.tfstate": "encrypted/terraform.tfstate",
}


class _Bot:
    def __init__(self):
        self._numbers = count()

    def send(self, event, parent):
        return Posted("C1", f"1700000000.{next(self._numbers):06}")


def linked():
    """A link of each kind that has a table, and the state that the repository's root module has."""
    reader = linked_states.reads("net", {"vpc": "x"}, path="net.tfstate")
    return {
        "prod.tfstate": STATE,
        "net.tfstate": linked_states.state("net", linked_states.parameter("managed", 1), vpc="x"),
        "app.tfstate": linked_states.state("app", reader, linked_states.parameter("data", 1)),
    }


def last_objects():
    """What the source holds when the recording stops."""
    real = {key: (_CASES / name).read_bytes() for key, name in _REAL_FILES.items()}
    return (
        linked() | real | {GROWING: samples.identity(80, 7), "sandbox/slow": samples.slow(), "untold": samples.slow()}
    )


def _watch_a_repository(harness):
    """With a branch that would cycle, its real plan, and an upgrade."""
    harness.watch(linked(), {"prod/main.tf": APPLIED}, {"budgets": {}}, roots=BY_FOLDER)
    cycling = harness.push("feature", {"prod/main.tf": CYCLING})
    # The score has a compared pair, a prediction that waits for its plan, and a plan that waits for its prediction.
    harness.push("harmless", {"prod/main.tf": HARMLESS})
    for commit in ("a" * 40, cycling):
        analyses.of_upload(
            harness.context, REAL_PLAN, harness.workspace("prod.tfstate").id, proposal="feature", commit=commit
        )
        harness.work()
    upgrades.start(harness.context, upgrades.NewUpgrade(kind="engine", source="opentofu", to="1.11.5"))


def _fill(harness):
    _watch_a_repository(harness)
    context = harness.context
    harness.courier = Courier(harness.database, {"default": _Bot()}, pace=0)
    for serial in range(8):
        harness.days_passed = 5 * (serial - 7)
        harness.write(GROWING, samples.identity(45 + 5 * serial, serial))
    for key, name in _REAL_FILES.items():
        harness.write(key, (_CASES / name).read_bytes())
    harness.write("deleted", samples.slow())
    (harness.folder / "deleted").unlink()
    harness.run()
    silences.create(context, silences.NewSilence(reason="known", workspace="sandbox/*", duration_seconds=86400))
    harness.write("sandbox/slow", samples.slow())
    analyses.of_workspace(context, harness.workspace(CONFIGURED).id, WhatIf(destroy=True))
    analyses.of_log(context, "Error: Cycle: aws_vpc.main, aws_vpc.main (destroy)\n")
    harness.wait(3600)

    # It stops with an alert unsent and an upload's job owed.
    harness.put("untold", samples.slow())
    harness.poll()
    harness.work()
    harness.days_passed += 1 / 24
    dispatch(context)
    analyses.of_upload(context, (_CASES / "odd-shapes/deposed-forget-move-import.tfplan").read_bytes())


def main():
    with TemporaryDirectory() as folder:
        harness = GitHarness(Path(folder), budgets={})
        _fill(harness)
        with harness.database.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(copy := Path(folder, "copy.db")),))
        harness.close()
        (RELEASES / f"{version('tfknot')}.db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
