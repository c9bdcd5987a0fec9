"""Installs tfknot outside the checkout in three ways, and runs the demo from each."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.deploy.files import ROOT, copy_build_context, dockerfile_stages
from tests.real.product import Product, demo
from tfknot.rules.registry import RULES_BY_ID

# Bytecode is left to the first import, which needs a small part of it.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {"PIP_COMPILE": "0"}


def run(*command, **options):
    subprocess.run(command, check=True, env=CLEAN, **options)


def packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A folder that holds what the Dockerfile's build stage makes."""
    root = tmp_path_factory.mktemp("image")
    context, source = copy_build_context(root / "context"), root / "src"
    source.mkdir()
    for word, argument in dockerfile_stages()[0]:
        if word == "COPY":
            *names, target = argument.split()
            for name in names:
                (shutil.copytree if (context / name).is_dir() else shutil.copy)(context / name, source / target)
        elif word == "RUN":
            script = re.sub(r"(?=/(?:opt|var/lib)/tfknot)", str(root), argument)
            run("sh", "-c", re.sub("^python", shlex.quote(sys.executable), script), cwd=source)
    # The final stage has neither.
    shutil.rmtree(source)
    shutil.rmtree(context)
    return root


def assert_serves_the_demo(product, environment):
    (finding, *_) = product.items("findings?rule=cycle")
    workspace = f"/workspaces/{finding['workspace_id']}"
    for path in (
        "/",
        workspace,
        f"{workspace}/findings/{finding['id']}",
        "/runbook",
        *(f"/rules/{r}" for r in RULES_BY_ID),
    ):
        assert "</h1>" in product.request("GET", path).text
    assert "/api/v1/workspaces" in product.request("GET", "/docs").text
    inside = f"import tfknot_service as s; assert s.__file__.startswith({str(environment)!r})"
    assert product.execute(["python", "-c", inside]) == 0


def test_the_image_s_steps_install_a_tfknot_that_passes_its_health_check(image):
    final = dict(dockerfile_stages()[1])
    variables = dict(pair.split("=", 1) for pair in final["ENV"].split()) | {"TFKNOT_API_TOKEN": "token"}
    command = [*json.loads(final["ENTRYPOINT"]), *json.loads(final["CMD"]), "--demo"]
    health_check = json.loads(final["HEALTHCHECK"].partition("CMD")[2])
    with Product(image, command, variables, image / "opt/tfknot/bin") as product:
        assert_serves_the_demo(product, image / "opt/tfknot")
        assert product.execute(health_check) == 0
        assert product.stops_cleanly()
    assert product.execute(health_check) == 1


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("tfknot-*.whl"))


def git_url(folder):
    """Of a repository made from the files as they are now, so that an edit is tested before it is committed."""
    shutil.copy(ROOT / ".gitignore", copy_build_context(folder))
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (("init", "--quiet"), ("add", "."), (*author, "commit", "--quiet", "--message", "Test")):
        run("git", *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("make", [wheel, git_url])
def test_an_installation_runs_the_demo_with_its_pages_and_migrations(image, tmp_path, make):
    environment = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # Reuses the image's pip and dependencies, and none of its tfknot.
    reuse = {"ignore": shutil.ignore_patterns("tfknot*"), "copy_function": os.link, "dirs_exist_ok": True}
    shutil.copytree(packages(image / "opt/tfknot"), packages(environment), **reuse)
    run(environment / "bin/python", "-m", "pip", "install", "--quiet", make(tmp_path / "source"), cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    with demo(tmp_path / "run", environment / "bin") as product:
        assert_serves_the_demo(product, environment)
