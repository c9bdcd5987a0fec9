"""Pull requests whose plans fail in the real engine never turn green: git, MinIO, OpenTofu and the running service."""

import json
import subprocess

from tests.real.product import Product
from tests.real.programs import PROVIDER_MIRROR, engine_program
from tests.real.servers import wait_for
from tests.workers.repositories.samples import APPLIED, CYCLING
from tests.workers.repositories.support import Repository, Server

ROOT = """
terraform {
  backend "s3" {
    bucket                      = "%(bucket)s"
    key                         = "prod.tfstate"
    endpoints                   = { s3 = "%(url)s" }
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }
}
variable "edition" { default = "applied" }
locals { base = "../modules" }
module "app" { source = "${local.base}/${var.edition}" }
"""
CHANGES = {
    1: {"modules/applied/main.tf": CYCLING},
    2: {"prod/env/prod.tfvars": 'edition = "cycling"'},
}


def test_no_pull_request_that_cycles_is_green(tmp_path, minio):
    bucket = f"late-{minio.new_bucket()}"
    files = {"prod/main.tf": ROOT % {"bucket": bucket, "url": minio.url}, "prod/env/prod.tfvars": 'edition = "applied"'}
    files |= {"modules/applied/main.tf": APPLIED, "modules/cycling/main.tf": CYCLING, ".gitignore": ".terraform*"}
    origin = Repository(tmp_path / "infra", files)
    commits = {number: origin.branch(f"change-{number}", change) for number, change in CHANGES.items()}
    checkout = origin.clone(tmp_path / "checkout")

    def tofu(*arguments):
        environment = minio.environment | {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}
        command = [engine_program("opentofu@1.11.5"), *arguments, "-var-file=env/prod.tfvars", "-no-color"]
        done = subprocess.run(command, cwd=checkout.path / "prod", env=environment, capture_output=True, text=True)
        return done.returncode, done.stderr

    def states(number):
        return [body["state"] for path, body in forge.posted() if path.endswith(commits[number])]

    def serve(**settings):
        access = {"url": f"{forge.url}/git/infra", "token": "a-token", "api_url": forge.url}
        repositories = json.dumps([access | {"forge": "github", "commit_status": True} | settings])
        variables = {"TFKNOT_SOURCES": f"s3://{bucket}", "TFKNOT_REPOSITORIES": repositories, "TFKNOT_WORKERS": "1"}
        variables |= {"TFKNOT_DATA_DIR": "data", "TFKNOT_POLL_INTERVAL": "2"}
        return Product(tmp_path / "service", ["tfknot", "serve"], minio.environment | variables)

    with Server(tmp_path) as forge:
        pulls = []
        for number, commit in commits.items():
            origin.git("update-ref", f"refs/pull/{number}/head", commit)
            side = {"ref": "main", "sha": commit, "repo": {"id": 1}}
            pulls.append({"number": number, "head": side | {"ref": f"change-{number}"}, "base": side})
        forge.answer("/repos/git/infra/pulls", pulls)
        with serve():
            wait_for(lambda: all(states(number)[-1] == "error" for number in commits))

        minio.s3.create_bucket(Bucket=bucket)
        assert (tofu("init", f"-plugin-dir={PROVIDER_MIRROR}"), tofu("apply", "-auto-approve")) == ((0, ""), (0, ""))
        for commit in commits.values():
            checkout.git("checkout", "--quiet", commit)
            assert tofu("init", f"-plugin-dir={PROVIDER_MIRROR}") == (0, "")
            assert "Cycle" in tofu("plan")[1]

        with serve() as service:
            wait_for(lambda: states(1)[-1] == "failure")
            wait_for(lambda: any("env/prod.tfvars" in each["cause"] for each in service.items("repositories/problems")))
            assert states(2)[-1] == "error"
        with serve(roots=[{"var_files": ["env/prod.tfvars"]}]):
            wait_for(lambda: states(2)[-1] == "failure")
    assert "success" not in {*states(1), *states(2)}
