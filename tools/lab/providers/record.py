"""Records what the real engine plans for the pull requests of an AWS workspace, against moto.

    python -m tools.lab.providers.record tests/cases/pull-requests/containers PLUGINS

The workspace has before/ and changes/*/after, each with a case.json that says what the change is `about`. PLUGINS is
a filesystem mirror with the providers that it requires. It can have one configuration of the AWS provider, since one
process, which is slow to start, serves every run.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tfknot
from tests.real import emulators
from tools.lab.driver import Workspace

ENGINE = "terraform@1.15.5"


@contextmanager
def attached(program, environment):
    """The value of TF_REATTACH_PROVIDERS for a provider that keeps running."""
    command = [program, "-debug"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as run:
        try:
            yield next(line for line in run.stdout if "TF_REATTACH_PROVIDERS=" in line).split("'")[1]
        finally:
            run.kill()


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def planned(workspace, folder):
    workspace.write(files_of(folder))
    saved = workspace.folder / "plan"
    saved.unlink(missing_ok=True)
    run = workspace.run("plan", "-refresh=false", "-out=plan")
    if not run.ok and not run.cycle:
        raise SystemExit(f"{folder}: {run.output[-2000:]}")
    (workspace.folder / f"{folder.parent.name}.log").write_text(run.output)
    change = tfknot.analyze(saved).change
    return {
        "engine": ENGINE.replace("@", " "),
        "outcome": "cycle" if run.cycle else "ok",
        "actions": {item.address: item.action for item in change.actions},
        "deferred_reads": list(change.deferred_reads),
    }


def record(root, plugins, scratch):
    before = files_of(root / "before")
    version = re.search(r'"hashicorp/aws"[^}]*version\s*=\s*"([\d.]+)"', "".join(before.values()))[1]
    (program,) = plugins.glob(f"registry.terraform.io/hashicorp/aws/{version}/*/terraform-provider-aws*")
    workspace = Workspace(ENGINE, scratch)
    # Most of a run is spent collecting the garbage of reading the provider's schema.
    workspace.environment["GOGC"] = "800"
    with emulators.moto(scratch) as moto:
        environment = (
            workspace.environment
            | dict.fromkeys(("AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"), moto.url)
            | dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")
            | dict.fromkeys(("TF_LOG_SDK", "TF_LOG_PROVIDER_AWS", "TF_LOG_AWS_BASE"), "off")
            | {"AWS_MAX_ATTEMPTS": "2"}
        )
        with attached(program, environment) as address:
            workspace.environment["TF_REATTACH_PROVIDERS"] = address
            workspace.write(before)
            workspace.must("init", f"-plugin-dir={plugins}")
            workspace.must("apply", "-auto-approve")
            if left := planned(workspace, root / "before")["actions"]:
                raise SystemExit(f"moto does not store what was applied to {', '.join(left)}: change the workspace")
            shutil.copy(workspace.state, root / "terraform.tfstate")
            for case in sorted(root.glob("changes/*/case.json")):
                facts = {"about": json.loads(case.read_text())["about"]} | planned(workspace, case.parent / "after")
                case.write_text(json.dumps(facts, indent=2) + "\n")
                print(f"{case.parent.name}: {len(facts['actions'])} actions", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("plugins", type=Path)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which keeps the text of each plan")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        record(options.workspace, options.plugins.resolve(), options.keep or Path(scratch))


if __name__ == "__main__":
    main()
