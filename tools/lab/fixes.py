"""Follows a fix on a real engine, as its reader would, to the end of the last apply."""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

import tfknot
from tfknot.addrs import split_module, without_keys
from tools.lab.patches import git_apply
from tools.lab.predictions import options_of

RULES = ("cycle", "deferred-replace")
_OLD_CONFIGURATION_FIRST = "apply-base-first"
_SETTINGS = {"add-create-before-destroy": True, "drop-create-before-destroy": False}
_RUNS_FOR_A_MAYBE = 6
_KEPT = ("cli.tfrc", ".terraform", ".terraform.lock.hcl")


class Trial:
    """A recorded or generated case: `before`, the state that it gave, and `after`."""

    def __init__(self, workspace, case, failures):
        self.workspace = workspace
        self.case = case
        self.failures = Path(failures)
        self.facts = json.loads((case / "case.json").read_text())
        self.arguments = self.facts.get("args") or self.facts.get("arguments") or []
        home = case if (case / "terraform.tfstate").exists() else case.parent.parent
        self.state, self.before, self.after = home / "terraform.tfstate", home / "before", case / "after"
        self.log = []

    def is_predicted_to_fail(self):
        # tfknot refuses a -replace that names nothing, where the engine passes over it.
        with suppress(tfknot.InputError):
            found = _findings(self._predict(base=None))
            return any(finding.rule == "cycle" or any(map(_can_be_followed, finding.fixes)) for finding in found)
        return False

    def replay(self):
        """Follow the fixes for the saved plan, and for the prediction with and without a base."""
        reports = {"prediction": self._predict(base=None)}
        if self.before.exists():
            reports["prediction with a base"] = self._predict(base=self.before)
        self.restore()
        self.check_out(self.after)
        saved = self.workspace.folder / "after.tfplan"
        for _ in range(_RUNS_FOR_A_MAYBE if reports["prediction"].change.cycle == "maybe" else 1):
            if (run := self.run("plan", f"-out={saved.name}", *self.arguments)).cycle:
                break
        if not (run.ok or run.cycle or saved.exists()):
            return Counter(["changes that the engine rejects for another reason"])
        if saved.exists():
            reports["saved plan"] = tfknot.analyze(saved, engine=self.workspace.engine, patches=True)
        wanted = RULES if run.cycle else ("deferred-replace",)
        found = {evidence: _findings(report, wanted) for evidence, report in reports.items()}
        return self.follow_all(found) + Counter(["changes with a cycle"] * run.cycle)

    def follow_all(self, findings_by_evidence):
        """A fix that several reports offer alike is run and counted once."""
        tally, offers = Counter(), defaultdict(list)
        for evidence, findings in findings_by_evidence.items():
            for finding in findings:
                for fix in finding.fixes:
                    offers[_identity(fix)].append((evidence, finding, fix))
        for alike in offers.values():
            evidence, finding, fix = max(alike, key=lambda offer: (bool(offer[2].patch), offer[2].simulated))
            if not _can_be_followed(fix):
                tally[finding.rule, fix.kind, "in words only"] += 1
                continue
            self.log = []
            works = self._follow(finding, fix, is_risk=evidence == "risk")
            result = "works" if works else "fails"
            if works and finding.rule == "deferred-replace":
                result = _after_deferral(self.log, finding)
            tally[finding.rule, fix.kind, result] += 1
            if result == "fails":
                tally["fix failed"] += 1
                self._keep(sorted({offer[0] for offer in alike}), fix)
        return tally

    def restore(self):
        shutil.copyfile(self.state, self.workspace.state)

    def check_out(self, configuration):
        folder = self.workspace.folder
        for old in folder.iterdir():
            if old.name not in _KEPT and old != self.workspace.state:
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        _copy(configuration, folder, ignore=shutil.ignore_patterns(".terraform.lock.hcl"))

    def run(self, *arguments):
        run = self.workspace.run(*arguments)
        self.log.append(f"$ {shlex.join(arguments)}\n{run.output}")
        return run

    def _predict(self, base):
        options = options_of(self.facts) | {"engine": self.workspace.engine}
        # Inside a repository, a patch's paths would start at its root.
        with tempfile.TemporaryDirectory() as folder:
            after = Path(folder, "after")
            _copy(self.after, after)
            return tfknot.analyze(self.state, config=after, base=base, patches=True, **options)

    def _follow(self, finding, fix, *, is_risk):
        self.restore()
        commands = [shlex.split(command)[1:] for command in fix.commands if "state pull" not in command]
        if fix.kind == _OLD_CONFIGURATION_FIRST or (is_risk and fix.kind == "apply-first"):
            self.check_out(self.before)
            if not self.run("apply", "-auto-approve").ok:
                return False
            commands = []
        self.check_out(self.after)
        if fix.patch and not is_risk:
            git_apply(self.workspace.folder, fix.patch)
        elif fix.kind in _SETTINGS:
            self._set_create_before_destroy(fix.addresses, _SETTINGS[fix.kind])
        if not commands or commands[-1][0] == "state":
            commands.append(["apply", *self.arguments])
        for command in commands:
            run = self.run(*command, *["-auto-approve"] * (command[0] != "state"))
            if not run.ok:
                return run.cycle and "others remain" in fix.effect and not _holds(run.output, finding)
        return True

    def _set_create_before_destroy(self, blocks, is_set):
        """For a fix that has no patch. Both kinds of case close a block with a brace at the start of a line."""
        modules = tfknot.read(self.after).configuration.modules
        for path, name in map(split_module, blocks):
            file = self.workspace.folder / modules[path].declarations[name].file
            text = file.read_text()
            block = re.search(r'resource "{}" "{}" {{.*?^}}'.format(*name.split(".")), text, re.DOTALL | re.MULTILINE)[
                0
            ]
            edited = re.sub(r"create_before_destroy\s*=\s*true", "", block)
            if is_set and "lifecycle {" in block:
                edited = edited.replace("lifecycle {", "lifecycle {\ncreate_before_destroy = true\n")
            elif is_set:
                edited = edited.removesuffix("}") + "lifecycle {\ncreate_before_destroy = true\n}\n}"
            file.write_text(text.replace(block, edited))

    def _keep(self, evidence, fix):
        kept = self.failures / self.case.name
        shutil.copytree(self.case, kept, dirs_exist_ok=True, copy_function=shutil.copyfile)
        kept.chmod(0o755)
        described = msgspec.json.format(msgspec.json.encode(fix)).decode()
        with (kept / f"{fix.kind}.log").open("a") as log:
            print(described, *self.log, sep="\n", file=log)
        error = next(iter(re.findall(r"Error: .{0,80}", self.log[-1])), "")
        print(f"{kept} {self.workspace.engine} ({', '.join(evidence)}): {fix.summary} {error}", flush=True)


def _copy(source, folder, ignore=None):
    shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile, ignore=ignore)
    # The recorded cases are read-only, and so would their copies be.
    for path, _, _ in os.walk(folder):
        Path(path).chmod(0o755)


def _findings(report, rules=RULES):
    return [finding for finding in report.findings if finding.rule in rules]


def _can_be_followed(fix):
    return bool(fix.patch or fix.commands or fix.kind in (*_SETTINGS, _OLD_CONFIGURATION_FIRST))


def _identity(fix):
    words = tuple(frozenset(shlex.split(command)) for command in fix.commands)
    if fix.kind in _SETTINGS:
        return fix.kind, frozenset(fix.addresses)
    return fix.kind, words, frozenset(() if fix.kind == _OLD_CONFIGURATION_FIRST or words else fix.addresses)


def _holds(output, finding):
    """Whether one of the cycles that the engine printed has all of the finding's loop."""
    loop = {without_keys(link.source) for link in finding.loop}
    printed = re.sub(r"deposed [0-9a-f]{8}", "deposed", without_keys(output))
    return any(all(node in cycle for node in loop) for cycle in printed.split("Error: Cycle")[1:])


def _after_deferral(outputs, finding):
    """A fix promises no replacement only if the value is the same, which shows once the read is no longer put off."""
    reads = {link.target for link in finding.chain}
    result = "works"
    for output in outputs:
        if not set(re.findall(r"# (\S+) (?:must|will) be replaced", output)).isdisjoint(finding.addresses):
            if not reads.isdisjoint(re.findall(r"# (\S+) will be read during apply", output)):
                return "fails"
            result = "the value did change"
    return result


def table(tally):
    kinds = sorted({key[:2] for key in tally if isinstance(key, tuple)})
    columns = ("works", "fails", "the value did change", "in words only")
    rows = [(rule, kind, *(tally[rule, kind, column] for column in columns)) for rule, kind in kinds]
    total = ("all", "", *(sum(row[at] for row in rows) for at in range(2, 2 + len(columns))))
    lines = [" | ".join(map(str, row)) for row in (("rule", "fix", *columns), *rows, total)]
    return "\n".join([*lines, str({key: count for key, count in tally.items() if isinstance(key, str)})])
