"""Which module the real engines install, from a registry on loopback."""

import io
import json
import subprocess
import zipfile

import pytest

from tests.core.module_versions import CHOSEN, CHOSEN_BY_OPENTOFU_ALONE, PUBLISHED
from tests.real.programs import engine_program
from tests.repositories.support import Server

ENGINES = ["terraform@1.15.5", "opentofu@1.11.5"]


@pytest.fixture
def registry(tmp_path):
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("main.tf", "")
    with Server(tmp_path) as server:
        server.answer("/m.zip", package.getvalue())
        server.publish("acme/m/aws", dict.fromkeys(PUBLISHED, f"{server.url}/m.zip"))
        # Without this the engines would look for the registry over HTTPS.
        services = f'services = {{ "modules.v1" = "{server.url}/v1/modules/" }}'
        (tmp_path / "cli.tfrc").write_text(f'host "{server.host}" {{\n  {services}\n}}\n')
        yield server


def installed_version(engine, registry, folder, constraint):
    folder.mkdir()
    (folder / "main.tf").write_text(
        f'module "m" {{\n  source = "{registry.host}/acme/m/aws"\n  version = "{constraint}"\n}}\n'
    )
    environment = {"HOME": str(folder), "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": registry.folder / "cli.tfrc"}
    if subprocess.run([engine_program(engine), "get"], cwd=folder, env=environment, capture_output=True).returncode:
        return None
    records = json.loads((folder / ".terraform/modules/modules.json").read_text())["Modules"]
    return next(record["Version"] for record in records if record["Key"] == "m")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engines_install_the_versions_in_the_table(engine, registry, tmp_path):
    expected = CHOSEN | (CHOSEN_BY_OPENTOFU_ALONE if "opentofu" in engine else dict.fromkeys(CHOSEN_BY_OPENTOFU_ALONE))
    installed = {
        constraint: installed_version(engine, registry, tmp_path / str(number), constraint)
        for number, constraint in enumerate(expected)
    }
    assert installed == expected
