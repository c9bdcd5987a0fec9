"""Applies every patch that tfknot offers for some cases with git, and asks the case's engine whether it works.

    python -m tools.lab.patches [--plugins MIRROR] CASE...

A case has before/, after/ and a case.json that names its engine. Its recorded state is used. With AWS, or with none,
before/ is applied: against moto, and MIRROR must hold the provider. The patches are those for before/, and those for
after/ from the state and from the saved plan.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx2

import tfknot
from tests.real import emulators
from tests.real.programs import PROVIDER_MIRROR
from tools.lab.driver import ENGINES, Workspace
from tools.lab.providers.record import attached, files_of


def git_apply(folder, patch):
    # Inside a repository that lies further up, git would take the paths from its root.
    environment = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    subprocess.run([shutil.which("git"), "apply"], input=patch.encode(), cwd=folder, env=environment, check=True)


def apply_from_nothing(workspace):
    if not workspace.run("apply", "-auto-approve").ok:
        # A count that rests on a deferred read can only be planned once what that waits for exists.
        declared = tfknot.read(workspace.folder).configuration.modules[""].declarations.values()
        workspace.must("apply", "-auto-approve", *(f"-target={x.name}" for x in declared if x.kind == "resource"))
        workspace.must("apply", "-auto-approve")


class Case:
    def __init__(self, folder, scratch, plugins, stack):
        self.facts = json.loads((folder / "case.json").read_text())
        self.workspace = Workspace(self.facts["engine"].replace(" ", "@"), scratch)
        self.files = {name: files_of(folder / name) for name in ("before", "after")}
        self.recorded_state = folder / "terraform.tfstate"
        self.plugins, self.moto = plugins, None
        if "hashicorp/aws" in "".join(self.files["after"].values()):
            self._use_moto(stack)

    def _use_moto(self, stack):
        self.moto = stack.enter_context(emulators.moto(self.workspace.folder))
        environment = self.workspace.environment
        environment |= dict.fromkeys(("AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"), self.moto.url)
        environment |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")
        environment |= {"AWS_MAX_ATTEMPTS": "2", "GOGC": "800"}
        for files in self.files.values():
            files |= {name: re.sub(r"http://127\.0\.0\.1:\d+", self.moto.url, text) for name, text in files.items()}
        # One process is much quicker, but serves one configuration of the provider, and a patch may add another.
        if not re.search(r"\b(alias|default_tags)\b", "".join(self.files["after"].values())):
            program = max(self.plugins.glob("registry.terraform.io/hashicorp/aws/*/*/terraform-provider-aws*"))
            environment["TF_REATTACH_PROVIDERS"] = stack.enter_context(attached(program, dict(environment)))

    def results(self):
        """For each patch, its kind and what is wrong with it, if anything."""
        workspace = self.workspace
        self._write("before")
        if self.recorded_state.exists() and not self.moto:
            shutil.copyfile(self.recorded_state, workspace.state)
        else:
            apply_from_nothing(workspace)
        offers = {(side, fix.patch): (finding, fix) for side in self.files for finding, fix in self._offers(side)}
        faults = {key: self._fault(key[0], *offer) for key, offer in offers.items()}
        # What a read looks for must not be left over from the apply above.
        workspace.state.unlink()
        if self.moto:
            httpx2.post(f"{self.moto.url}/moto-api/reset")
        for (side, patch), (_, fix) in offers.items():
            yield fix.kind, faults[side, patch] or self._first_plan_fault(side, patch)

    def _write(self, side, patch=None):
        self.workspace.write(self.files[side])
        if patch:
            git_apply(self.workspace.folder, patch)
        self.workspace.must("init", f"-plugin-dir={self.plugins}")

    def _offers(self, side):
        self._write(side)
        sources = [self.workspace.state, *([self._plan()[1]] if side == "after" else [])]
        for source in filter(None, sources):
            report = tfknot.analyze(source, config=self.workspace.folder, engine=self.workspace.engine, patches=True)
            yield from ((finding, fix) for finding in report.findings for fix in finding.fixes if fix.patch)

    def _plan(self):
        saved = self.workspace.folder / "plan"
        saved.unlink(missing_ok=True)
        run = self.workspace.run("plan", "-out=plan", *self.facts.get("args", ()))
        return run, saved if saved.exists() else None

    def _fault(self, side, finding, fix):
        self.workspace.write(self.files[side])
        was_formatted = self.workspace.run("fmt", "-check", "-recursive").ok
        self._write(side, fix.patch)
        if was_formatted and not self.workspace.run("fmt", "-check", "-recursive").ok:
            return "it spoils the format"
        run, saved = self._plan()
        if not run.ok:
            return run.output[-1500:]
        report = tfknot.analyze(saved)
        actions = {item.address: item.action for item in report.change.actions}
        if side == "before" and actions:
            return f"it changes {actions}" if set(actions) - self._standing_changes() else None
        if finding.rule == "deferred-replace" and any("-" in actions.get(name, "") for name in finding.addresses):
            return f"the replacements stay: {actions}"
        return self._apply_fault(saved) if finding.rule == "cycle" and not self.moto else None

    def _standing_changes(self):
        self._write("before")
        return {item.address for item in tfknot.analyze(self._plan()[1]).change.actions}

    def _apply_fault(self, saved):
        state = self.workspace.state.read_bytes()
        run = self.workspace.run("apply", saved.name)
        self.workspace.state.write_bytes(state)
        return None if run.ok else run.output[-1500:]

    def _first_plan_fault(self, side, patch):
        self._write(side, patch)
        run = self.workspace.run("plan")
        if run.ok:
            return None
        self._write(side)
        return f"a first plan fails: {run.output[-1500:]}" if self.workspace.run("plan").ok else None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--plugins", type=Path, default=PROVIDER_MIRROR)
    options = parser.parse_args()
    offered, working = Counter(), Counter()
    for folder in options.cases:
        engine = json.loads((folder / "case.json").read_text())["engine"].replace(" ", "@")
        if engine not in ENGINES or not all((folder / side).exists() for side in ("before", "after")):
            continue
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for kind, fault in Case(folder, scratch, options.plugins.resolve(), stack).results():
                offered[kind] += 1
                working[kind] += not fault
                print(f"{folder.name}: {kind}: {fault or 'works'}", flush=True)
    print(*(f"{kind}: {working[kind]} of {count}" for kind, count in sorted(offered.items())), sep="\n")
    print(f"{working.total()} of {offered.total()} patches work")


if __name__ == "__main__":
    main()
