"""`preview --all` against one root module's `preview`: `python -m tools.benchmarks.many_roots`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.workers.repositories.support import Repository

ROOT = """
terraform {
  backend "local" {}
}

variable "name" {
  default = "%s"
}

module "shared" {
  source = "../../modules/shared"
  name   = var.name
}
"""
SHARED = 'variable "name" {}\n' + "".join(
    f'resource "terraform_data" "r{number}" {{\n  triggers_replace = "${{var.name}}-{number}"\n}}\n'
    for number in range(10)
)
TEMPLATED = """
variable "size" {}

output "settings" {
  value = templatefile("${path.module}/settings.tftpl", { size = var.size })
}
"""
INCLUDED = """
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/${path_relative_to_include()}/terraform.tfstate" }
}
"""
UNIT = """
include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//caller"
}

inputs = {
  name = "%s"
}
"""
CALLER = 'variable "name" {}\nmodule "shared" {\n  source = "../shared"\n  name   = var.name\n}\n'
SETTINGS = "roots: [{path: 'roots/*', var_files: 'vars/{workspace}.tfvars'}]\n"
ADDED = '\nresource "terraform_data" "added" {}\n'
SHAPES = {"code": "With code alone", "data": "With var files and templates", "terragrunt": "As Terragrunt units"}


class Cost(NamedTuple):
    wall: float
    cpu: float


def state(name: str) -> str:
    def resource(number: int) -> dict[str, object]:
        trigger = {"value": f"{name}-{number}", "type": "string"}
        attributes = {"id": str(number), "triggers_replace": trigger, "input": None, "output": None}
        return {
            "module": "module.shared",
            "mode": "managed",
            "type": "terraform_data",
            "name": f"r{number}",
            "provider": 'provider["terraform.io/builtin/terraform"]',
            "instances": [{"schema_version": 0, "attributes": attributes}],
        }

    header = {"version": 4, "terraform_version": "1.10.3", "serial": 1, "lineage": name}
    return json.dumps(header | {"resources": [resource(number) for number in range(10)]})


def repository(folder: Path, roots: int, shape: str) -> Repository:
    names = [f"root-{number}" for number in range(roots)]
    if shape == "terragrunt":
        files = {f"roots/{name}/terragrunt.hcl": UNIT % name for name in names}
        files |= {"root.hcl": INCLUDED, "modules/caller/main.tf": CALLER}
    else:
        files = {f"roots/{name}/main.tf": ROOT % name for name in names}
    if shape == "data":
        own = {"settings.tf": TEMPLATED, "settings.tftpl": "size = ${size}\n", "vars/default.tfvars": "size = 1\n"}
        files |= {f"roots/{name}/{path}": f"# {name}\n{text}" for name in names for path, text in own.items()}
        files[".tfknot.yaml"] = SETTINGS
    checkout = Repository(folder, files | {"modules/shared/main.tf": SHARED, ".gitignore": "*.tfstate\n"})
    checkout.write({f"roots/{name}/terraform.tfstate": state(name) for name in names})
    checkout.git("checkout", "--quiet", "-b", "change")
    return checkout


def cost(folder: Path, repeats: int, reached: int | None = None) -> Cost:
    """The best of several runs. With `reached` it is `--all`, which must predict that many workspaces."""
    command = [Path(sys.executable).with_name("tfknot"), "preview", "--format=json", *(["--all"] if reached else [])]
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        output = subprocess.run([*command, folder], capture_output=True, check=True).stdout
        runs.append(Cost(time.perf_counter() - wall, sum(os.times()[2:4]) - cpu))
        if reached:
            assert [each["outcome"] for each in json.loads(output)["workspaces"]] == ["changes"] * reached
    return Cost(*map(min, zip(*runs, strict=True)))


def compare(title: str, checkout: Repository, reached: int, repeats: int) -> None:
    one, every = cost(checkout.path / "roots/root-0", repeats), cost(checkout.path, repeats, reached)
    print(
        f"{title}: {every.wall:.2f} s ({every.cpu:.2f} s of CPU), against {one.wall:.2f} s ({one.cpu:.2f} s) for one "
        f"root module: {every.wall / one.wall:.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=int, nargs="*", default=[100, 200, 400], help="roots that call the module")
    parser.add_argument("--among", type=int, nargs="*", default=[1000], help="roots of which one is edited")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    for shape in options.shapes:
        print(SHAPES[shape])
        with tempfile.TemporaryDirectory() as scratch:
            for roots in options.shared:
                checkout = repository(Path(scratch, f"shared-{roots}"), roots, shape)
                checkout.commit({"modules/shared/main.tf": SHARED + ADDED})
                compare(f"  A module that {roots:,} call", checkout, roots, options.repeats)
            for roots in options.among:
                checkout = repository(Path(scratch, f"among-{roots}"), roots, shape)
                edits = {"roots/root-0/added.tf": ADDED}
                checkout.commit(edits | ({"roots/root-0/vars/default.tfvars": "size = 2\n"} if shape == "data" else {}))
                compare(f"  One of {roots:,}", checkout, 1, options.repeats)


if __name__ == "__main__":
    main()
