"""Splits generated workspaces with the real engines: every part must plan no change, and hold its own objects.

python -m tools.lab.splits FOLDER [--count 100] [--first 0]
python -m tools.lab.splits FOLDER --replacement | --awkward | --aws CASE MIRROR [--s3]
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from tests.real import emulators
from tests.real.servers import MinIO
from tfknot import Engine, InputError
from tfknot.addrs import module_path, top_module
from tfknot.readers.reader import open_input
from tfknot.split.splitter import Splitter
from tools.lab import split_shapes
from tools.lab.driver import ENGINES, Workspace
from tools.lab.generator import Generator

POD_IDENTITY = {
    "main.tf": """
provider "terraform" {}
provider "terraform" { alias = "other" }
locals { services = toset([for number in range(40) : "service-${number}"]) }

module "pod_identity" {
  source   = "./modules/role"
  for_each = local.services
  name     = "${var.generation}-${each.key}"
}
resource "terraform_data" "association" {
  provider         = terraform.other
  for_each         = local.services
  triggers_replace = module.pod_identity[each.key].arn
}
variable "generation" { default = "first" }
""",
    "modules/role/main.tf": """
variable "name" {}
resource "terraform_data" "role" { triggers_replace = var.name }
resource "terraform_data" "attachment" {
  count            = 2
  triggers_replace = terraform_data.role.id
}
output "arn" {
  value      = terraform_data.role.id
  depends_on = [terraform_data.attachment]
}
""",
}


def s3_backend(minio, engine, key="app/terraform.tfstate"):
    """The block, and the environment that it needs. Terraform 1.6 renamed some settings."""
    settings = f'endpoint = "{minio.url}"\nforce_path_style = true'
    if engine != "terraform@1.5.7":
        settings = f'endpoints = {{ s3 = "{minio.url}" }}\nuse_path_style = true\nskip_requesting_account_id = true'
    block = (
        f'terraform {{\nbackend "s3" {{\nbucket = "{minio.new_bucket()}"\nkey = "{key}"\nregion = "us-east-1"\n'
        f"skip_credentials_validation = true\nskip_metadata_api_check = true\n{settings}\n}}\n}}\n"
    )
    return block, minio.environment


class Trial:
    """A workspace that was applied, and what its split leaves."""

    def __init__(self, engine, folder, root="old"):
        self.folder = Path(folder)
        self.old = Workspace(engine, self.folder / root)
        self.out = self.folder / "out"

    def pull(self, folder):
        return json.loads(self.engine(folder, "state", "pull").stdout or "{}")

    def engine(self, folder, *arguments):
        command = Engine.parse(self.old.engine).command
        return self._run([shutil.which(command, path=self.old.environment["PATH"]), *arguments], folder)

    def write(self, *move, **options):
        self.before = self.pull(self.old.folder)
        text, engine = json.dumps(self.before).encode(), Engine.parse(self.old.engine)
        splitter = Splitter(open_input(text), self.old.folder, state_name="-", engine=engine)
        self.split = splitter.write(self.out, move=move, **options)
        return self.split

    def script(self, *arguments, **environment):
        return self._run(["sh", "split.sh", "--yes", *arguments], self.out, environment)

    def faults(self, *plan_options):
        """What is wrong once the script has run."""
        found = Counter(objects(self.pull(self.old.folder)))
        for part in self.split.parts:
            state = self.pull(self.out / part.folder)
            found.update(objects(state))
            plan = self.engine(self.out / part.folder, "plan", "-detailed-exitcode", *plan_options)
            # A check block's data source is read again in every apply.
            if plan.returncode and "Plan: 0 to add, 0 to change, 0 to destroy" not in plan.stdout:
                yield f"{part.folder} plans a change:\n{plan.stdout}{plan.stderr}"
            if stale := {name for name in dependencies(state) if not in_part(name, part)}:
                yield f"{part.folder} stores dependencies on {sorted(stale)}"
        if found != Counter(objects(self.before)):
            yield "the objects are not each in exactly one state"
        if "Provider configuration not present" not in self.engine(self.old.folder, "plan").stderr:
            yield "the old root module can still be planned"

    def _run(self, command, folder, environment=None):
        environment = self.old.environment | (environment or {})
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )


def objects(state):
    return [
        (item.get("module"), item["type"], item["name"], one.get("index_key"), one["attributes"].get("id"))
        for item in state.get("resources", ())
        if item["mode"] == "managed"
        for one in item["instances"]
    ]


def dependencies(state):
    instances = (one for item in state["resources"] if item["mode"] == "managed" for one in item["instances"])
    return {name for one in instances for name in one.get("dependencies", ())}


def in_part(block, part):
    return block.startswith("data.") or ".".join(block.split(".")[:2]) in part.addresses


def generated(seed, folder, minio):
    """The outcome in a word, and its details."""
    rng = random.Random(seed)
    trial = Trial(ENGINES[seed % len(ENGINES)], folder)
    root = Generator(rng).apply_workspace(trial.old)
    if seed // len(ENGINES) % 2:
        block, environment = s3_backend(minio, trial.old.engine)
        trial.old.environment |= environment
        (trial.old.folder / "backend.tf").write_text(block)
        trial.old.must("init", "-force-copy")
    if trial.old.run("plan", "-detailed-exitcode").output.count("to add") and not _only_reads(trial.old):
        return "unsettled", "its own plan has changes"
    units = [item.address for item in root.items if item.managed or item.kind == "module"]
    choices = [[]] + [rng.sample(units, rng.randint(1, (len(units) + 1) // 2)) for _ in range(3) if units]
    reason, refusals = "no cut helps", []
    for move in choices:
        try:
            if trial.write(*move).parts:
                break
        except InputError as error:
            refusals.append(reason := str(error))
    else:
        return "refused", reason
    run = trial.script()
    faults = [run.stdout + run.stderr] if run.returncode else list(trial.faults())
    details = f"{len(trial.split.parts)} parts, {len(trial.split.crossings)} references cross"
    details += "".join(f"; refused before: {refusal}" for refusal in refusals)
    return "FAILED" if faults else "split", "\n".join(faults) or details


def _only_reads(workspace):
    return "Plan: 0 to add, 0 to change, 0 to destroy" in workspace.run("plan").output


def replacement(engine, folder):
    """Engine CPU seconds to plan the replacement of every role, before the split and summed over its parts."""
    trial = Trial(engine, folder)
    trial.old.write(POD_IDENTITY)
    trial.old.must("apply", "-auto-approve")
    before = trial.old.must("plan", "-var=generation=second").cpu_seconds
    trial.write()
    assert trial.script().returncode == 0 and not list(trial.faults())
    after = 0
    for part in trial.split.parts:
        workspace = Workspace(engine, trial.out / part.folder)
        workspace.environment["TF_VAR_generation"] = "second"
        plan = workspace.must("plan", "-out=change")
        assert "must be replaced" in plan.output
        after += plan.cpu_seconds
        workspace.must("apply", "change")
    return before, after


def awkward(engine, folder):
    trial = Trial(engine, folder)
    trial.old.write(split_shapes.FILES)
    trial.old.must("apply", "-auto-approve")
    trial.old.write(split_shapes.with_a_pending_move())
    trial.write(*split_shapes.LATER)
    run = trial.script()
    # The script's apply records the move.
    trial.before = json.loads(json.dumps(trial.before).replace('"restart"', '"reboot"'))
    return [run.stdout + run.stderr] if run.returncode else list(trial.faults())


def on_moto(case, mirror, folder, minio=None):
    """Applies an AWS workspace to moto, and moves its largest module call. `minio` holds the states, if given."""
    engine = f"terraform@{json.loads((case / 'terraform.tfstate').read_text())['terraform_version']}"
    trial = Trial(engine, folder)
    shutil.copytree(case / "before", trial.old.folder, dirs_exist_ok=True)
    (trial.old.folder / ".terraform.lock.hcl").unlink()
    (trial.old.folder / "cli.tfrc").write_text(
        f'provider_installation {{\nfilesystem_mirror {{ path = "{mirror}" }}\n}}\n'
    )
    with emulators.moto(folder, MOTO_IAM_LOAD_MANAGED_POLICIES="true") as aws:
        keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        if minio:
            # moto takes any keys, so MinIO's serve for both.
            block, keys = s3_backend(minio, engine)
            (trial.old.folder / "backend.tf").write_text(block)
        trial.old.environment |= keys | {"AWS_ENDPOINT_URL": aws.url}
        trial.old.must("init")
        trial.old.must("apply", "-auto-approve")
        resources = trial.pull(trial.old.folder)["resources"]
        calls = Counter(top_module(module_path(item["module"])) for item in resources if "module" in item)
        split = trial.write(calls.most_common(1)[0][0])
        print(split.before.instances, "objects,", len(split.parts), "parts,", len(split.crossings), "references cross")
        run = trial.script()
        return [run.stdout + run.stderr] if run.returncode else list(trial.faults())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--replacement", action="store_true", help="time the pod identity shape")
    parser.add_argument("--awkward", action="store_true", help="split tools/lab/split_shapes.py on each engine")
    parser.add_argument("--aws", nargs=2, type=Path, metavar=("CASE", "MIRROR"), help="split an AWS workspace on moto")
    parser.add_argument("--s3", action="store_true", help="with --aws, use the S3 backend")
    arguments = parser.parse_args()
    arguments.folder = arguments.folder.resolve()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.aws:
        with MinIO(arguments.folder) if arguments.s3 else nullcontext() as minio:
            faults = on_moto(*(path.resolve() for path in arguments.aws), arguments.folder, minio)
        print("\n".join(faults) or "ok")
        return len(faults)
    if arguments.awkward:
        failed = False
        for engine in ENGINES:
            faults = awkward(engine, arguments.folder / engine)
            print(engine, "->", "\n".join(faults) or "ok", flush=True)
            failed |= bool(faults)
        return int(failed)
    if arguments.replacement:
        for engine in ("terraform@1.10.3", "opentofu@1.11.5"):
            before, after = replacement(engine, arguments.folder / engine)
            print(f"{engine}: {before:.1f} s before, {after:.1f} s after, {before / after:.1f} times faster")
        return 0
    outcomes = Counter()
    with MinIO(arguments.folder) as minio:
        for seed in range(arguments.first, arguments.first + arguments.count):
            folder = arguments.folder / str(seed)
            shutil.rmtree(folder, ignore_errors=True)
            outcome, details = generated(seed, folder, minio)
            outcomes[outcome] += 1
            print(seed, outcome, details, flush=True)
            if outcome != "FAILED":
                shutil.rmtree(folder)
    print(dict(outcomes))
    return 1 if outcomes["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
