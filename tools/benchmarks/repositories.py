"""What polls and commits cost in a repository of many root modules: `python -m tools.benchmarks.repositories`."""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

from tests.workers.repositories.support import Repository
from tfknot_workers.context import Context
from tfknot_workers.jobs.kinds import KINDS
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.logs import configure_logging
from tfknot_workers.polling.repositories import RepositoryPoller
from tfknot_workers.polling.sources import Poller
from tfknot_workers.settings import Settings

SOURCE = """
terraform {
  backend "local" { path = "../../../states/%s.tfstate" }
}
module "shared" { source = "../../modules/shared" }
resource "terraform_data" "own" { triggers_replace = %d }
"""


def state(name):
    attributes = {"id": name, "triggers_replace": {"value": 0, "type": "number"}, "input": None, "output": None}
    provider = 'provider["terraform.io/builtin/terraform"]'
    resource = {"mode": "managed", "type": "terraform_data", "name": "own", "provider": provider}
    resource["instances"] = [{"schema_version": 0, "attributes": attributes}]
    return json.dumps(
        {"version": 4, "terraform_version": "1.10.3", "serial": 1, "lineage": name, "resources": [resource]}
    )


def counting(jobs):
    for name, kind in KINDS.items():

        def run(batch, subject, name=name, real=kind.run):
            jobs[name] += 1
            return real(batch, subject)

        KINDS[name] = kind._replace(run=run)


def cpu_seconds():
    """With git's."""
    return sum(os.times()[:4])


def main(folder, count):
    names = [f"root-{number}" for number in range(count)]
    (folder / "states").mkdir()
    for name in names:
        (folder / f"states/{name}.tfstate").write_text(state(name))
    files = {f"roots/{name}/main.tf": SOURCE % (name, 0) for name in names}
    origin = Repository(folder / "infra", files | {"modules/shared/main.tf": "locals {}"})
    settings = Settings(
        sources=[str(folder / "states")], repositories=[str(origin.path)], data_dir=folder, log_level="error"
    )
    configure_logging(settings)
    context, jobs = Context(settings), Counter()
    context.database.migrate()
    runner, poller = JobRunner(context, confined=False), RepositoryPoller(context, settings.repositories[0])
    Poller(context, settings.sources[0]).poll()
    while runner.run_batch():
        pass
    counting(jobs)

    def measure(label, first=None):
        jobs.clear()
        started = cpu_seconds()
        poller.poll()
        while runner.run_batch():
            pass
        seconds = cpu_seconds() - started
        print(
            f"{label:<32} {seconds:7.2f} s  {seconds / (first or seconds):7.4f} of the first  jobs: {dict(jobs)}",
            flush=True,
        )
        return seconds

    first = measure("First poll")
    measure("Poll with no change", first)
    origin.branch("feature", {"roots/root-0/main.tf": SOURCE % ("root-0", 1)})
    measure("Commit to one root, on a branch", first)
    origin.commit({"roots/root-1/main.tf": SOURCE % ("root-1", 1)})
    measure("Commit to one root, on main", first)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--roots", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve(), parser.parse_args().roots)
