"""Follow every fix that tfknot offers for generated workspaces, on real engines.

python -m tools.lab.replay FOLDER [--first 0] [--workspaces 100] [--changes 0] [--state-only] [--probes 0]

Each scenario that a risk reports is made in the configuration and planned. With --changes, that many random
changes are drawn for each workspace, and those that fail with a cycle are analysed as a saved plan and as a prediction.
The probes are random changes to one block, or to two of which one depends on the other. One that fails with a cycle
that no finding touches is a miss. Each failure is saved in FOLDER.
"""

import argparse
import copy
import json
import random
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import msgspec

import tfknot
from tfknot.report import Step
from tools.lab.configuration import files
from tools.lab.driver import ENGINES, Workspace
from tools.lab.fixes import Trial, table
from tools.lab.generator import Change, Generator

FAILURES = ("false alarm", "fix failed", "missed")
_TWO_CHANGES = (("remove", "replace"), ("remove", "update"), ("replace", "remove"), ("replace", "update"))
_RUNS_FOR_A_MAYBE = 30
_VOLATILE_SHARE = 0.15
_PLACE_FOR_ASSUMPTION = {
    "Dependents are replaced": "forcing",
    "Dependents are updated": "updating",
    # A provisioner's reference is a dependency that never changes its resource.
    "Dependents do not change": "provisioner",
}


class Replay:
    """One generated workspace, applied, with the report on it."""

    def __init__(self, seed, folder, failures, *, state_only=False):
        self.seed = seed
        self.failures = Path(failures)
        self.tally = Counter()
        self.rng = random.Random(f"replay/{seed}")
        self.scratch, self.trials = Path(folder), 0
        self.workspace = Workspace(ENGINES[seed % len(ENGINES)], self.scratch / "engine")
        self.generator = Generator(self.rng, can_forget=False)
        self.generator.flag_share = self.rng.choice([0.1, 0.2, 0.3, 0.4])
        self.root = self.generator.apply_workspace(self.workspace)
        self.state = self.workspace.state.read_text()
        self._live_a_little()
        self.workspace.run("plan", "-out=before.tfplan")
        folder, engine = self.workspace.folder, self.workspace.engine
        if state_only:
            report = tfknot.analyze(self.workspace.state, engine=engine)
        elif seed // len(ENGINES) % 2:
            report = tfknot.analyze(self.workspace.state, config=folder, engine=engine)
        elif '"deposed"' in self.state:
            # A plan's risks are those that remain once it is applied, and this one would clear the deposed object.
            report = tfknot.analyze(self.workspace.state, config=folder, engine=engine)
        else:
            report = tfknot.analyze(folder / "before.tfplan")
        self.findings = [finding for finding in report.findings if finding.scenario and finding.loop]

    def play_findings(self):
        for finding in self.findings:
            self.tally["scenarios"] += 1
            if setting := self._reproduce(finding, self.root, self.state):
                self.tally["cycle as written"] += 1
            elif assumed := _as_assumed(self.root, finding):
                setting = self._reproduce(finding, assumed, self._applied(assumed))
            if not setting:
                self._fail("false alarm", finding.summary, finding)
                continue
            self.tally["cycle"] += 1
            root, state = setting
            trial = self._trial(root, _changed(root, finding.scenario), state)
            self.tally += trial.follow_all({"risk": [finding]})

    def play_changes(self, count):
        """tfknot picks the changes for the engine to plan, as few have a cycle and each run is slow."""
        for _ in range(count):
            change = self.generator.change(self.root, json.loads(self.state))
            resources = [item for _, _, item in change.root.walk() if item.kind == "resource"]
            if resources and self.rng.random() < _VOLATILE_SHARE:
                self.rng.choice(resources).volatile = True
            trial = self._trial(self.root, change.root, json.dumps(change.state), change.arguments)
            if trial.is_predicted_to_fail():
                self.tally += trial.replay()

    def _trial(self, before, after, state, arguments=()):
        self.trials += 1
        case = self.scratch / f"{self.seed}-{self.trials}"
        for name, root in (("before", before), ("after", after)):
            for path, text in files(root).items():
                (case / name / path).parent.mkdir(parents=True, exist_ok=True)
                (case / name / path).write_text(text)
        (case / "terraform.tfstate").write_text(state)
        facts = {"engine": self.workspace.engine, "args": list(arguments)}
        (case / "case.json").write_text(json.dumps(facts))
        return Trial(self.workspace, case, self.failures)

    def probe(self, count):
        blocks = {prefix + item.address: item for prefix, _, item in self.root.walk() if item.managed or item.body}
        singles = [[Step(action, name)] for name in blocks for action in ("update", "replace", "remove")]
        related = sorted(pair for pair in _stored_dependencies(self.state) if blocks.keys() >= set(pair))
        pairs = [
            [Step(first, dependent), Step(second, dependency)]
            for dependent, dependency in related
            for first, second in _TWO_CHANGES
        ]
        for pool, share in ((singles, count // 4), (pairs, count - count // 4)):
            for steps in self.rng.sample(pool, min(len(pool), share)):
                self.tally["probes"] += 1
                self._set_up(_changed(self.root, steps), self.state)
                if (run := self._run("plan")).cycle:
                    self.tally["probes with a cycle"] += 1
                    printed = _without_keys(run.output.partition("Error: Cycle")[2])
                    if not any(
                        re.search(rf"{re.escape(name)}\b", printed)
                        for found in self.findings
                        for name in found.addresses
                    ):
                        self._fail("missed", ", ".join(f"{step.action} {step.address}" for step in steps), steps)

    def _live_a_little(self):
        """Earlier applies leave stored dependencies and flags that a first apply would not."""
        for _ in range(self.rng.randint(0, 2)):
            change = self.generator.change(self.root, json.loads(self.state))
            self._set_up(change.root, self.state)
            if self._run("apply", "-auto-approve").ok:
                self.root, self.state = change.root, self.workspace.state.read_text()
        for _, body, _ in self.root.walk():
            body.statements.clear()
        if self.rng.random() < 0.15:
            interrupted = Change(self.root, json.loads(self.state))
            self.generator.depose(interrupted)
            self._set_up(self.root, json.dumps(interrupted.state))
            if self._run("plan").ok:
                self.state = self.starting_state
        self._set_up(self.root, self.state)

    def _applied(self, root):
        self.workspace.state.unlink(missing_ok=True)
        self.workspace.write(files(root))
        self.workspace.must("apply", "-auto-approve")
        return self.workspace.state.read_text()

    def _set_up(self, root, state):
        self.starting_state = state
        self.workspace.write(files(root))
        self.workspace.state.write_text(state)

    def _run(self, *arguments):
        self.last_run = self.workspace.run(*arguments)
        return self.last_run

    def _reproduce(self, finding, root, state):
        self._set_up(_changed(root, finding.scenario), state)
        runs = _RUNS_FOR_A_MAYBE if "on some runs" in finding.summary else 1
        return (root, state) if any(self._run("plan", "-out=after.tfplan").cycle for _ in range(runs)) else None

    def _fail(self, kind, text, detail):
        self.tally[kind] += 1
        case = self.failures / f"{self.seed}-{kind.replace(' ', '-')}-{self.tally[kind]}"
        shutil.copytree(self.workspace.folder, case, ignore=shutil.ignore_patterns("providers"), dirs_exist_ok=True)
        (case / "terraform.tfstate").write_text(self.starting_state)
        (case / "last.log").write_text(self.last_run.output)
        (case / "detail.json").write_bytes(msgspec.json.format(msgspec.json.encode(detail)))
        print(f"{case} {self.workspace.engine}: {text}", flush=True)


def _stored_dependencies(state):
    return {
        (_without_keys(f"{resource.get('module', '')}.{resource['type']}.{resource['name']}").lstrip("."), dependency)
        for resource in json.loads(state)["resources"]
        for instance in resource["instances"]
        for dependency in instance.get("dependencies", ())
    }


def _without_keys(text):
    return re.sub(r'\[(\d+|"k\.\d+")\]', "", text)


def _changed(root, steps):
    root = copy.deepcopy(root)
    found = {prefix + item.address: (body, item) for prefix, body, item in root.walk()}
    for step in steps:
        body, item = found[step.address]
        if step.action != "remove":
            item.updates += step.action == "update"
            item.replacements += step.action == "replace"
        elif item.body and any(inner.kind == "provider" for _, _, inner in item.body.walk()):
            # The engine needs that provider to destroy the module's objects, so the module can only be emptied.
            for _, holder, inner in list(item.body.walk()):
                if inner.managed:
                    holder.items.remove(inner)
        else:
            body.items.remove(item)
    return root


def _as_assumed(root, finding):
    """The same graph, with dependents that react as the finding says it assumes."""
    place = next((place for text, place in _PLACE_FOR_ASSUMPTION.items() if text in (finding.assumes or "")), None)
    root = copy.deepcopy(root)
    for _, _, item in root.walk():
        for use in item.uses:
            if use.target.kind == "resource" and use.style == "other":
                use.style = "plain"
            if place and item.managed and use.place in ("forcing", "updating"):
                use.place = place
    return root


def replay(seed, failures, *, state_only=False, probes=0, changes=0):
    with tempfile.TemporaryDirectory() as folder:
        played = Replay(seed, folder, failures, state_only=state_only)
        played.play_findings()
        played.probe(probes)
        played.play_changes(changes)
    return played.tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workspaces", type=int, default=100)
    parser.add_argument("--changes", type=int, default=0)
    parser.add_argument("--state-only", action="store_true")
    parser.add_argument("--probes", type=int, default=0)
    options = parser.parse_args()
    total = Counter(dict.fromkeys(FAILURES, 0))
    for seed in range(options.first, options.first + options.workspaces):
        tally = replay(
            seed, options.folder, state_only=options.state_only, probes=options.probes, changes=options.changes
        )
        print(f"workspace {seed}: {dict(tally)}", flush=True)
        total.update(tally)
    print(table(total))


if __name__ == "__main__":
    main()
