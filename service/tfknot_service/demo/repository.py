"""The sample fleet's git repository, with a branch that would cycle."""

import json
from pathlib import Path

from tfknot_connectors.git.command import Git
from tfknot_service.demo.files import DemoResource, state

KEY = "workers/terraform.tfstate"
SETTINGS = {"name": "acme/infra", "roots": [{"path": "{name}", "state": "{name}/terraform.tfstate"}]}

_AUTHOR = (("user.name", "tfknot demo"), ("user.email", "demo@example.com"), ("init.defaultBranch", "main"))
_POLICY = json.dumps(
    {"Statement": [{"Action": "sts:AssumeRole", "Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}}]}
)
_ROLE = f"""resource "aws_iam_role" "worker" {{
  name               = "%s"
  assume_role_policy = {json.dumps(_POLICY)}
}}
"""
_PROFILE = """
resource "aws_iam_instance_profile" "worker" {
  name_prefix = "worker-"
  role        = aws_iam_role.worker.name

  lifecycle {
    create_before_destroy = true
  }
}
"""


def applied_state() -> bytes:
    role = DemoResource("aws_iam_role.worker", create_before_destroy=True)
    profile = DemoResource("aws_iam_instance_profile.worker", [role.address], create_before_destroy=True)
    attributes = (
        {"id": "worker", "name": "worker", "path": "/", "assume_role_policy": _POLICY},
        {"id": "worker-01", "name": "worker-01", "name_prefix": "worker-", "path": "/", "role": "worker"},
    )
    document = json.loads(state(KEY, 8, [role, profile]))
    for resource, values in zip(document["resources"], attributes, strict=True):
        resource["instances"][0]["attributes"] = values
    return json.dumps(document).encode()


def create_repository(folder: Path) -> None:
    """The branch renames the role and drops the profile. Each would pass alone."""
    (folder / "workers").mkdir(parents=True)
    git = Git(folder, settings=_AUTHOR)
    git.run("init", "--quiet", "--template=")

    def commit(source: str, message: str) -> None:
        (folder / "workers/main.tf").write_text(source)
        git.run("add", "--all")
        git.run("commit", "--quiet", f"--message={message}")

    commit(_ROLE % "worker" + _PROFILE, "Give the workers a role")
    git.run("switch", "--quiet", "--create", "move-workers-to-fargate")
    commit(_ROLE % "worker-task", "Move the workers to Fargate")
    git.run("switch", "--quiet", "main")
