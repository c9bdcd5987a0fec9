"""Checkouts with many root modules, and `preview --all` on them."""

import json

from typer.testing import CliRunner

from tests.workers.repositories.samples import FROM_VARIABLE, TRIGGERED, state
from tests.workers.repositories.support import Link, Repository
from tfknot_service.cli import app

CALL = 'module "%s" {\n  source = "../../modules/shared"\n}\n'
UNIT = 'terraform { source = "../modules/m" }\ninputs = { trigger = %s }\n'


def preview(checkout, *arguments, folder=".", **variables):
    quiet = dict.fromkeys(("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "TF_WORKSPACE", "TF_DATA_DIR"))
    environment = quiet | {"TFKNOT_CACHE_DIR": str(checkout.path.parent / "cache")} | variables
    return CliRunner().invoke(app, ["preview", str(checkout.path / folder), "--all", *arguments], env=environment)


def outcomes(checkout, *arguments, **options):
    done = preview(checkout, "--format=json", *arguments, **options)
    assert done.exit_code == 0, done.stderr or done.exception
    return {(each["root"], each["workspace"]): each["outcome"] for each in json.loads(done.stdout)["workspaces"]}


def branch_of(tmp_path, files):
    checkout = Repository(tmp_path / "infra", files)
    checkout.git("checkout", "--quiet", "-b", "feature")
    return checkout


def several_roots(tmp_path):
    files = {"modules/shared/main.tf": TRIGGERED % 1, "README.md": "", "text/trigger": "1"}
    for name in ("a", "b"):
        files |= {f"envs/{name}/main.tf": CALL % name, f"envs/{name}/terraform.tfstate": state(module=f"module.{name}")}
    files |= {"envs/own/main.tf": TRIGGERED % '${file("../../text/trigger")}', "envs/own/terraform.tfstate": state()}
    files |= {"envs/named/main.tf": FROM_VARIABLE, "vars/prod.tfvars": 'trigger = "1"'}
    files |= {"envs/named/dev.tfvars": 'trigger = "1"', "envs/named/prod.tfvars": Link("../../vars/prod.tfvars")}
    files |= {f"envs/named/terraform.tfstate.d/{name}/terraform.tfstate": state() for name in ("dev", "prod")}
    files |= {".tfknot.yaml": "roots:\n  - {path: envs/named, var_files: '{workspace}.tfvars'}\n"}
    return branch_of(tmp_path, files)
