"""A folder in which the engine has run, packed as the manual says, with all that the runs left in it."""

import shutil
import subprocess

import pytest
from typer.testing import CliRunner

import tfknot
from tests.service.serving import client_for
from tests.support.predicting import block
from tests.workers.fixtures import database_url
from tfknot_service.cli import app
from tools.lab.driver import Workspace

__all__ = ["database_url"]

CALL = 'module "m" { source = "./modules/m" }\n'
FIRST = {"main.tf": CALL + block("a") + block("b", "input = terraform_data.a.id"), "modules/m/main.tf": block("c")}
CYCLING = CALL + block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id")


def packed(folder):
    archive = folder.parent / "config.tar.gz"
    subprocess.run(
        ["tar", "czf", archive, "--exclude=.terraform/providers", "--exclude=.git", "."], cwd=folder, check=True
    )
    return archive


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_a_leftover_plan_does_not_replace_the_files(engine, tmp_path, watch):
    workspace = Workspace(engine, tmp_path / "root")
    workspace.write(FIRST)
    workspace.must("plan", "-out=tfplan")
    assert tfknot.read(packed(workspace.folder)).kind == "plan"
    workspace.must("apply", "tfplan")
    assert tfknot.analyze(packed(workspace.folder)).change.instances == 0
    workspace.write(FIRST | {"main.tf": CYCLING})
    assert workspace.run("plan").cycle
    assert tfknot.analyze(workspace.state, config=workspace.folder).engine == tfknot.Engine.parse(engine)

    state = shutil.copy(workspace.state, tmp_path / "state")
    assert tfknot.analyze(packed(workspace.folder)).change.cycle == "yes"
    workspace.state.unlink()
    archive = packed(workspace.folder)
    harness = watch(predict_uploads=True)
    harness.write("a.tfstate", state.read_bytes())
    query = {"wait": 30, "workspace": harness.workspace("a.tfstate").id}
    analysis = client_for(harness).post("/api/v1/analyses", params=query, content=archive.read_bytes()).json()
    assert analysis["report"]["change"]["cycle"] == "yes"

    for name in ("old.tfstate", "older.tfstate"):
        shutil.copy(state, workspace.folder / name)
    archive = packed(workspace.folder)
    for config in (archive, workspace.folder):
        assert tfknot.analyze(state, config=config).change.cycle == "yes"
        done = CliRunner().invoke(app, ["analyze", str(state), "--config", str(config), "--fail-on=critical"])
        assert done.exit_code == 1
