"""Which module the real engines install, from a registry on loopback, and which tfknot then reads."""

import io
import json
import subprocess
import zipfile

import pytest

import tfknot
from tests.real.programs import engine_program
from tests.support.module_versions import CHOSEN, CHOSEN_BY_OPENTOFU_ALONE, PUBLISHED
from tests.workers.repositories.support import Repository, Server
from tfknot.planning.inputs import open_inputs

ENGINES = ["terraform@1.15.5", "opentofu@1.11.5"]


@pytest.fixture
def registry(tmp_path):
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("main.tf", 'resource "terraform_data" "a" {}')
    with Server(tmp_path) as server:
        server.answer("/m.zip", package.getvalue())
        server.publish("acme/m/aws", dict.fromkeys(PUBLISHED, f"{server.url}/m.zip"))
        # Without this the engines would look for the registry over HTTPS.
        services = f'services = {{ "modules.v1" = "{server.url}/v1/modules/" }}'
        (tmp_path / "cli.tfrc").write_text(f'host "{server.host}" {{\n  {services}\n}}\n')
        yield server


def installed(engine, registry, folder, *arguments):
    """The records of the engine's manifest, by key. None of them if it fails."""
    environment = {"HOME": str(folder), "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": registry.folder / "cli.tfrc"}
    command = [engine_program(engine), "get", *arguments]
    if subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode:
        return {}
    records = json.loads((folder / ".terraform/modules/modules.json").read_text())["Modules"]
    return {record["Key"]: record for record in records}


def installed_version(engine, registry, folder, constraint):
    folder.mkdir()
    (folder / "main.tf").write_text(
        f'module "m" {{\n  source = "{registry.host}/acme/m/aws"\n  version = "{constraint}"\n}}\n'
    )
    return installed(engine, registry, folder).get("m", {}).get("Version")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engines_install_the_versions_in_the_table(engine, registry, tmp_path):
    expected = CHOSEN | (CHOSEN_BY_OPENTOFU_ALONE if "opentofu" in engine else dict.fromkeys(CHOSEN_BY_OPENTOFU_ALONE))
    chosen = {
        constraint: installed_version(engine, registry, tmp_path / str(number), constraint)
        for number, constraint in enumerate(expected)
    }
    assert chosen == expected


COMPUTING = """
variable "major" {
  type = number
  %(const)s
}
locals { base = "./modules" }
module "remote" {
  source  = format("%%s/acme/m/aws", "%(host)s")
  version = "~> ${var.major}.0"
}
module "outer" {
  source = "${local.base}/outer"
  count  = 2
  name   = "v${var.major}"
}
"""
OUTER = 'variable "name" {\n  %(const)s\n}\nmodule "inner" {\n  source = "../${var.name}"\n}\n'


@pytest.mark.parametrize("engine", ENGINES)
def test_computed_sources_lead_to_the_folders_that_the_engines_take(engine, registry, tmp_path):
    values = {"host": registry.host, "const": "const = true" if "terraform" in engine else ""}
    files = {"main.tf": COMPUTING % values, "modules/outer/main.tf": OUTER % values, "terraform.tfvars": "major = 1"}
    root = Repository(tmp_path / "root", files | {f"modules/v{major}/main.tf": "" for major in (1, 2)}).path
    records = installed(engine, registry, root, "-var=major=2")

    def folders(*assignments):
        variables = tfknot.Variables(assignments=assignments)
        modules = open_inputs(root, None, variables=variables, engine=engine).loaded.modules
        return {path.replace("module.", ""): module.folder for path, module in modules.items()}

    assert folders("major=2") == {key: record["Dir"] for key, record in records.items()}
    assert folders() == {"": ".", "outer": "modules/outer", "outer.inner": "modules/v1"}
