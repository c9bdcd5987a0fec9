"""Follow every fix that tfknot offers for recorded cases, on real engines. AWS is the moto mock.

python -m tools.lab.replay_cases FAILURES FOLDER... [--plugins MIRROR]

MIRROR is a filesystem mirror with the AWS provider. The modules of a case must be installed in its folders. A case of
an engine that is not installed is passed over. Each failure is saved in FAILURES.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import httpx2

from tests.real import emulators
from tools.lab.driver import ENGINES, Workspace
from tools.lab.fixes import Trial, table
from tools.lab.patches import apply_from_nothing


class AwsTrial(Trial):
    """The recorded state is of objects that are long gone, so `before` is first applied to an empty mock."""

    def __init__(self, workspace, case, failures, moto, plugins):
        super().__init__(workspace, case, failures)
        self._moto, self._plugins = moto, plugins
        self._applied = self._initialised = None
        workspace.environment |= (
            dict.fromkeys(("AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"), moto.url)
            | dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")
            # Most of a run is spent collecting the garbage of reading the provider's schema.
            | {"AWS_MAX_ATTEMPTS": "2", "GOGC": "400"}
        )

    def restore(self):
        if self._applied is None:
            self.check_out(self.before)
            apply_from_nothing(self.workspace)
            self._applied = self.workspace.state.read_text()
        httpx2.post(f"{self._moto.url}/rewind", timeout=120).raise_for_status()
        self.workspace.state.write_text(self._applied)

    def check_out(self, configuration):
        folder = self.workspace.folder
        is_other = configuration != self._initialised
        if is_other:
            shutil.rmtree(folder / ".terraform", ignore_errors=True)
            (folder / ".terraform.lock.hcl").unlink(missing_ok=True)
        super().check_out(configuration)
        if is_other:
            is_installed = (folder / ".terraform/modules").exists()
            self.workspace.must("init", f"-get={str(not is_installed).lower()}", f"-plugin-dir={self._plugins}")
            self._initialised = configuration


def replay_case(case, failures, plugins=None):
    engine = json.loads((case / "case.json").read_text())["engine"].replace(" ", "@")
    if engine not in ENGINES:
        return Counter(["cases of other engines"])
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, Path(folder, "engine"))
        trial = Trial(workspace, case, failures)
        if not trial.state.exists() or not trial.is_predicted_to_fail():
            return Counter()
        text = "".join(path.read_text() for path in trial.after.glob("*.tf"))
        if "hashicorp/aws" not in text:
            return trial.replay()
        if "endpoints {" in text:
            return Counter(["cases that name an endpoint other than the mock"])
        if plugins is None:
            return Counter(["cases that need the AWS provider"])
        with emulators.moto_with_addons(Path(folder)) as moto:
            return AwsTrial(workspace, case, failures, moto, plugins).replay()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("failures", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--plugins", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    total = Counter()
    for case in sorted(path.parent for folder in options.folders for path in folder.rglob("case.json")):
        if tally := replay_case(case, options.failures, options.plugins):
            print(f"{case.name}: {dict(tally)}", flush=True)
        total.update(tally)
    print(table(total))


if __name__ == "__main__":
    main()
