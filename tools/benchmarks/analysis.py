"""Times whole `tfknot analyze` processes against other programs on the same input, and prints the ratios.

    python -m tools.benchmarks.analysis [SECTION]...

Times are CPU seconds. The engines come from .ci/install-tools.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tfknot
from tests.real.programs import engine_program
from tfknot.addrs import split_module
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Configuration

TFKNOT = Path(sys.executable).with_name("tfknot")
ENVIRONMENT = os.environ | {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CHECKPOINT_DISABLE": "1",
    "TF_CLI_CONFIG_FILE": os.devnull,
}
BUILTIN = 'provider["terraform.io/builtin/terraform"]'


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def run(*command: object, folder: Path | None = None) -> Run:
    process = subprocess.Popen(list(map(str, command)), cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def best(*commands: Callable[[], Run], rounds: int = 5) -> list[Run]:
    """The commands take turns, so that a busy spell on the machine slows them all."""
    results = [[command() for command in commands] for _ in range(rounds)]
    return [min(runs) for runs in zip(*results, strict=True)]


def analyzing(*arguments: object) -> Callable[[], Run]:
    return lambda: run(TFKNOT, "analyze", *arguments, "--format", "json")


def compare(name: str, ours: Run, theirs: Run) -> None:
    print(f"{name}: {ours.seconds / theirs.seconds:.3g}x ({ours.seconds:.2f} s / {theirs.seconds:.2f} s)", flush=True)


def generate(folder: Path, shape: str, size: int) -> Path:
    """In a process of its own, since a child's peak memory starts from that of its parent."""
    path = folder / f"{shape}-{size}.tfstate"
    with path.open("wb") as file:
        subprocess.run([sys.executable, "-m", "tools.benchmarks.states", shape, str(size)], stdout=file, check=True)
    return path


def estate(folder: Path) -> None:
    small, large = (generate(folder, "estate", size) for size in (400, 4000))
    load = "import json, sys; json.load(open(sys.argv[1]))"
    ours, theirs, smaller = best(
        analyzing(large), lambda: run(sys.executable, "-c", load, large), analyzing(small), rounds=3
    )
    compare("estate 4000 against json.load", ours, theirs)
    print(f"estate 4000, peak memory against the file: {ours.peak_bytes / large.stat().st_size:.2f}x")
    compare(
        f"estate 4000 against 400, a file {large.stat().st_size / small.stat().st_size:.1f}x the size", ours, smaller
    )


def identity(folder: Path) -> None:
    state = generate(folder, "identity", 1135)
    terraform = engine_program("terraform@1.10.3")
    what_if = analyzing(state, "--replace", "module.role.aws_iam_role.this")
    ours, theirs, asked = best(
        analyzing(state), lambda: run(terraform, "state", "list", f"-state={state}"), what_if, rounds=9
    )
    compare("identity 1135 against terraform state list", ours, theirs)
    compare("identity 1135, a what-if against a plain analysis", asked, ours)


def alias(folder: Path) -> None:
    tofu = engine_program("opentofu@1.11.5")
    configuration = """
        variable "revision" {}
        provider "terraform" { alias = "other" }
        resource "terraform_data" "role" {
          count            = 150
          provider         = terraform.other
          triggers_replace = var.revision
        }
        resource "terraform_data" "association" {
          count            = 150
          triggers_replace = terraform_data.role[count.index].id
        }
    """
    (folder / "main.tf").write_text(configuration)
    run(tofu, "init", folder=folder)
    run(tofu, "apply", "-auto-approve", "-var", "revision=1", folder=folder)
    (ours,) = best(
        analyzing(
            folder / "terraform.tfstate", "--config", folder, "--engine", "opentofu", "--replace", "terraform_data.role"
        )
    )
    compare(
        "OpenTofu's plan of 2 x 150 instances across an alias, against the what-if",
        run(tofu, "plan", "-var", "revision=2", folder=folder),
        ours,
    )


def plan(folder: Path) -> None:
    terraform = engine_program("terraform@1.15.5")
    calls = ['variable "revision" {}']
    for number in range(200):
        (folder / f"m{number}").mkdir()
        blocks = ['variable "in" {}', 'output "out" { value = terraform_data.r0.id }']
        for block in range(25):
            source = f"terraform_data.r{block // 5 - 1}.id" if block >= 5 else "var.in"
            blocks.append(f'resource "terraform_data" "r{block}" {{\n  triggers_replace = [{source}, "m{number}"]\n}}')
        (folder / f"m{number}" / "main.tf").write_text("\n".join(blocks))
        given = f"module.m{number // 10 - 1}.out" if number >= 10 else "var.revision"
        calls.append(f'module "m{number}" {{\n  source = "./m{number}"\n  in = {given}\n}}')
    (folder / "main.tf").write_text("\n".join(calls))
    run(terraform, "init", folder=folder)
    # Applying 5,000 resources takes far longer than writing the state that it would give.
    graph = ConfigurationGraph(tfknot.read(folder).configuration or Configuration(), tfknot.Engine())
    write_state(folder / "terraform.tfstate", {block: graph.dependencies(block) for block in graph.blocks})
    run(terraform, "plan", "-var", "revision=2", "-out", "plan", folder=folder)
    ours, theirs = best(
        analyzing(folder / "plan"), lambda: run(terraform, "show", "-json", "plan", folder=folder), rounds=3
    )
    compare("a plan of 5,000 replacements in 200 modules, against terraform show -json", ours, theirs)


def chain(folder: Path) -> None:
    terraform = engine_program("terraform@1.15.5")
    blocks = ['variable "in" {}', 'output "out" { value = terraform_data.r0.id }']
    for block in range(25):
        source = f"terraform_data.r{block - 1}.id" if block else "var.in"
        flag = "lifecycle { create_before_destroy = true }" if block % 10 == 9 else ""
        blocks.append(f'resource "terraform_data" "r{block}" {{\n  input = {source}\n  {flag}\n}}')
    (folder / "m").mkdir()
    (folder / "m" / "main.tf").write_text("\n".join(blocks))
    given = ["1", *(f"module.m{number}.out" for number in range(199))]
    calls = (f'module "m{number}" {{\n  source = "./m"\n  in = {value}\n}}' for number, value in enumerate(given))
    (folder / "main.tf").write_text("\n".join(calls))
    run(terraform, "init", folder=folder)
    run(terraform, "plan", "-out", "plan", folder=folder)
    ours, theirs = best(analyzing(folder / "plan"), lambda: run(terraform, "show", "-json", "plan", folder=folder))
    compare("a first plan of 5,000 resources in a chain of 200 modules, against terraform show -json", ours, theirs)


def risks(folder: Path) -> None:
    shapes: dict[str, Callable[[int], tuple[str, ...]]] = {
        "all on one network": lambda number: ("terraform_data.network",),
        "each on a block of its own": lambda number: (f"terraform_data.base{number}", "terraform_data.network"),
    }
    for name, dependencies in shapes.items():
        paths = []
        for size in (2_000, 20_000):
            blocks = {f"terraform_data.app{number}": dependencies(number) for number in range(size)}
            paths.append(folder / f"{size}.tfstate")
            write_state(
                paths[-1],
                {name: () for names in blocks.values() for name in names} | blocks,
                create_before_destroy=True,
            )
        compare(
            f"10x the create_before_destroy resources, {name}",
            *best(analyzing(paths[1]), analyzing(paths[0]), rounds=3),
        )


def write_state(path: Path, blocks: Mapping[Any, tuple[str, ...]], create_before_destroy: bool = False) -> None:
    resources = []
    for block, dependencies in blocks.items():
        module, name = split_module(block)
        attributes = {"id": block, "input": None, "output": None, "triggers_replace": None}
        instance = {
            "schema_version": 0,
            "attributes": attributes,
            "dependencies": dependencies,
            "create_before_destroy": create_before_destroy,
        }
        resource = {"mode": "managed", "type": "terraform_data", "name": name.partition(".")[2], "provider": BUILTIN}
        resources.append(resource | {"module": module, "instances": [instance]})
    path.write_text(
        json.dumps(
            {"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "benchmark", "resources": resources}
        )
    )


def compile_packages() -> None:
    """An installed package has its bytecode; a checkout may not."""
    for package in ("core", "connectors", "service"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)


def main() -> None:
    compile_packages()
    for section in (estate, identity, alias, plan, chain, risks):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                section(Path(folder))


if __name__ == "__main__":
    main()
