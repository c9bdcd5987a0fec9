"""Times the real engines on generated workspaces, and keeps the results."""

import csv
import tempfile
from functools import cache
from pathlib import Path

from msgspec.structs import replace

import tfknot
from tfknot.model import Artifact, Plan
from tools.benchmarks.plan_time.shapes import Generated, Replacing
from tools.lab.driver import ENGINES, Workspace

MEASUREMENTS = Path(__file__).with_name("measurements.csv")


def plan_seconds(engine, spelling):
    """User and system CPU time of `plan -out`, start-up included."""
    written = generated(spelling)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        # As users run it. The garbage collector's second thread adds about a sixth.
        workspace.environment["GOMAXPROCS"] = "2"
        written.write(Path(folder), engine)
        workspace.must("get")
        run = workspace.must("plan", "-out=plan")
    if not any(written.changes()) and "No changes." not in run.output:
        raise RuntimeError(f"the plan of {spelling} should be empty:\n{run.output[-2000:]}")
    return run.cpu_seconds


def measurements():
    with MEASUREMENTS.open() as file:
        return list(csv.DictReader(file))


def measure():
    """Times each row that has no time yet."""
    rows = measurements()
    for row in (row for row in rows if not row["cpu_seconds"]):
        row["cpu_seconds"] = f"{plan_seconds(row['engine'], row['workspace']):.2f}"
        print(*row.values(), sep=",", flush=True)
        lines = [row.keys(), *(each.values() for each in rows)]
        MEASUREMENTS.write_text("".join(",".join(line) + "\n" for line in lines))


def generated(spelling):
    return Replacing(spelling) if spelling.startswith("replacing:") else Generated(spelling)


@cache
def artifact_of(spelling):
    """What tfknot would read from the workspace's saved plan."""
    workspace = generated(spelling)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workspace.write(folder, ENGINES[0])
        state, configuration = tfknot.read(folder / "terraform.tfstate"), tfknot.read(folder)
    return Artifact("plan", state.engine, state.state, configuration.configuration, Plan(tuple(workspace.changes())))


def evidence_of(spelling):
    """By name, each way to come by an estimate. A state alone takes every dependent to be replaced."""
    artifact = artifact_of(spelling)
    yield "plan", artifact
    if spelling.startswith("replacing:"):
        yield "state", replace(artifact, configuration=None)
