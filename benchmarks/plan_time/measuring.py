"""Times the real engines on generated workspaces, and keeps the results."""

import csv
import tempfile
from functools import cache
from pathlib import Path

import tfknot
from benchmarks.plan_time.runs import FIT, FIT_ONCE, HELD_OUT
from benchmarks.plan_time.shapes import PROVIDER, Generated, block_of
from tests.lab.driver import ENGINES, Workspace
from tfknot.formats.model import Artifact, Plan, ResourceChange

MEASUREMENTS = Path(__file__).with_name("measurements.csv")


def plan_seconds(engine, spelling):
    """User and system CPU time of `plan -out`, start-up included."""
    generated = Generated(spelling)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        # As users run it. The garbage collector's second thread adds about a sixth.
        workspace.environment["GOMAXPROCS"] = "2"
        generated.write(Path(folder), engine)
        workspace.must("get")
        run = workspace.must("plan", "-out=plan")
    if all(action == "keep" for _, action in generated.parts) and "No changes." not in run.output:
        raise RuntimeError(f"the plan of {spelling} should be empty:\n{run.output[-2000:]}")
    return run.cpu_seconds


def measurements():
    with MEASUREMENTS.open() as file:
        return list(csv.DictReader(file))


def measure():
    done = {(row["engine"], row["workspace"]) for row in measurements()}
    runs = [("fit", engine, spelling) for spelling in FIT for engine in ENGINES]
    runs += [("fit", *run) for run in FIT_ONCE] + [("held-out", *run) for run in HELD_OUT]
    for use, engine, spelling in runs:
        if (engine, spelling) not in done:
            row = f"{use},{engine},{spelling},{plan_seconds(engine, spelling):.2f}"
            with MEASUREMENTS.open("a") as file:
                print(row, file=file)
            print(row, flush=True)


@cache
def artifact_of(spelling):
    """What tfknot would read from the workspace's saved plan."""
    generated = Generated(spelling)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generated.write(folder, ENGINES[0])
        state, configuration = tfknot.read(folder / "terraform.tfstate"), tfknot.read(folder)
    actions = {"create": "create", "replace": "delete-create"}
    changes = tuple(
        ResourceChange(block_of(module, resource), module, key, actions[action], PROVIDER + ".other" * resource.aliased)
        for module, resource, action in generated.resources()
        if action in actions
        for key in resource.keys
    )
    return Artifact("plan", state.engine, state.state, configuration.configuration, Plan(changes))
