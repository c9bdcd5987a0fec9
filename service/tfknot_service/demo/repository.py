"""The sample fleet's git repository, with its branches."""

import json
from collections.abc import Mapping
from pathlib import Path

from tfknot_connectors.git.command import Git
from tfknot_service.demo import modules
from tfknot_service.demo.files import DemoResource, state
from tfknot_service.demo.pull_requests import HARMFUL_BRANCH, HARMLESS_BRANCH, ROOTS

KEY = "workers/terraform.tfstate"
NAME = "acme/infra"
SETTINGS = {"name": NAME, "roots": [{"path": "{name}", "state": "{name}/terraform.tfstate"}]}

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
    role = DemoResource(
        "aws_iam_role.worker",
        create_before_destroy=True,
        attributes={"name": "worker", "path": "/", "assume_role_policy": _POLICY},
    )
    profile = DemoResource(
        "aws_iam_instance_profile.worker",
        [role.address],
        create_before_destroy=True,
        attributes={"id": "worker-01", "name": "worker-01", "name_prefix": "worker-", "path": "/", "role": "worker"},
    )
    return state(KEY, 8, [role, profile])


def create_repository(folder: Path, registry: str) -> str:
    """Returns the commit of the harmless branch."""
    folder.mkdir(parents=True)
    git = Git(folder, settings=_AUTHOR)
    git.run("init", "--quiet", "--template=")

    def commit(branch: str, sources: Mapping[str, str], message: str) -> None:
        if branch != "main":
            git.run("switch", "--quiet", "--create", branch, "main")
        for root, source in sources.items():
            (folder / root).mkdir(exist_ok=True)
            (folder / root / "main.tf").write_text(source)
        git.run("add", "--all")
        git.run("commit", "--quiet", f"--message={message}")

    applied = {"workers": _ROLE % "worker" + _PROFILE} | {root.folder: root.source for root in ROOTS}
    commit("main", applied | dict(modules.sources(registry)), "Start")
    # It renames the role and drops the profile. Each would pass alone.
    commit("move-workers-to-fargate", {"workers": _ROLE % "worker-task"}, "Move the workers to Fargate")
    commit(HARMFUL_BRANCH, {root.folder: root.harmful() for root in ROOTS}, "Tidy up names and descriptions")
    commit(HARMLESS_BRANCH, {root.folder: root.harmless() for root in ROOTS}, "Tag the owners")
    git.run("switch", "--quiet", "main")
    return git.commit(HARMLESS_BRANCH) or ""
