"""Times the prediction of instances that each index a large block, against the engine's plan with no change.

    python -m tools.benchmarks.prediction [--instances 3000] [--engine terraform@1.15.5]

Times are CPU seconds. The engine's time grows with the square of the instances, so its run takes minutes.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from tests.real.programs import engine_program
from tools.benchmarks.analysis import BUILTIN, analyzing, best, compare, run

CONFIGURATION = """
locals {
  names = toset([for pair in setproduct(range(%d), range(100)) : "k${pair[0] * 100 + pair[1]}"])
}
resource "terraform_data" "role" {
  for_each = local.names
  input    = each.key
}
resource "terraform_data" "policy" {
  for_each = local.names
  input    = terraform_data.role[each.key].id
}
resource "terraform_data" "binding" {
  for_each = local.names
  input    = "${terraform_data.role[each.key].id}/${terraform_data.policy[each.key].id}"
}
"""
INPUTS = {"role": "{key}", "policy": "role-{key}", "binding": "role-{key}/policy-{key}"}


def resource(name: str, keys: list[str], earlier: list[str]) -> dict[str, Any]:
    def instance(key: str) -> dict[str, Any]:
        value = {"value": INPUTS[name].format(key=key), "type": "string"}
        attributes = {"id": f"{name}-{key}", "input": value, "output": value, "triggers_replace": None}
        return {"index_key": key, "schema_version": 0, "attributes": attributes, "dependencies": earlier}

    instances = list(map(instance, keys))
    return {"mode": "managed", "type": "terraform_data", "name": name, "provider": BUILTIN, "instances": instances}


def write_workspace(folder: Path, instances: int) -> Path:
    hundreds = instances // 300
    keys = [f"k{number}" for number in range(100 * hundreds)]
    blocks = [f"terraform_data.{name}" for name in INPUTS]
    resources = [resource(name, keys, sorted(blocks[:position])) for position, name in enumerate(INPUTS)]
    folder.mkdir()
    (folder / "main.tf").write_text(CONFIGURATION % hundreds)
    state = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "benchmark", "resources": resources}
    (folder / "terraform.tfstate").write_text(json.dumps(state))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--instances", type=int, default=3000)
    parser.add_argument("--engine", default="terraform@1.15.5", help="or `none`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = write_workspace(Path(scratch, "small"), options.instances)
        large = write_workspace(Path(scratch, "large"), 10 * options.instances)
        ours, with_base, larger = best(
            analyzing(small / "terraform.tfstate", "--config", small),
            analyzing(small / "terraform.tfstate", "--config", small, "--base", small),
            analyzing(large / "terraform.tfstate", "--config", large),
            rounds=3,
        )
        compare("ten times the instances", larger, ours)
        compare("with a base", with_base, ours)
        if options.engine != "none":
            program = engine_program(options.engine)
            run(program, "init", folder=small)
            # With this flag a plan that has a change fails, and the benchmark with it.
            compare(f"against {options.engine}", ours, run(program, "plan", "-detailed-exitcode", folder=small))


if __name__ == "__main__":
    main()
