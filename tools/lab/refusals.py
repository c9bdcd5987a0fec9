"""Scores `plan-fails` against real engines, on generated changes that they refuse or accept.

python -m tools.lab.refusals --seeds 0:10 [--changes 50] [--engine terraform@1.15.5] [--cache FOLDER]
"""

import argparse
import hashlib
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import tfknot
from tests.support.builders import zipped
from tools.lab.breaking_changes import generate
from tools.lab.driver import ENGINES, Workspace


def ask_engine(engine, base, changes):
    """The state, and for each change the engine's first error, or None."""
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        workspace.write(base)
        workspace.must("apply", "-auto-approve")
        errors = []
        for files in changes:
            workspace.write(files)
            run = workspace.run("plan", "-lock=false")
            found = re.search(r"Error: .*", run.output)
            errors.append(None if run.ok else found[0] if found else "Error")
        return workspace.state.read_text(), errors


def recorded(engine, base, changes, cache):
    if cache is None:
        return ask_engine(engine, base, changes)
    file = cache / hashlib.sha256(json.dumps([engine, base, changes]).encode()).hexdigest()
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(ask_engine(engine, base, changes)))
    return json.loads(file.read_text())


def score(engine, seed, count, cache=None):
    """For each change: `caught`, `missed`, `accepted` or `false alarm`, and a description."""
    base, changes = generate(seed, count)
    state, errors = recorded(engine, base, changes, cache)
    for files, error in zip(changes, errors, strict=True):
        try:
            report = tfknot.analyze(state.encode(), config=zipped(files), base=zipped(base), engine=engine)
            said = [item.summary for item in report.findings if item.rule == "plan-fails" and item.fails_plan]
        except tfknot.InputError:
            # A configuration that cannot be read gives no report, and so no finding.
            said = []
        outcome = ("caught" if said else "missed") if error else ("false alarm" if said else "accepted")
        edited = [line for line in files["main.tf"].splitlines() if line not in base["main.tf"].splitlines()]
        yield outcome, " ".join(" ".join([*edited, files["added.tf"], "=>", error or "", *said]).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default="0:10", help="FIRST:END")
    parser.add_argument("--changes", type=int, default=50, help="for each seed")
    parser.add_argument("--engine", action="append", choices=ENGINES)
    parser.add_argument("--cache", type=Path, help="keeps the engines' verdicts")
    options = parser.parse_args()
    for engine in options.engine or ENGINES[2:]:
        counts = Counter()
        for seed in range(*map(int, options.seeds.split(":"))):
            for outcome, description in score(engine, seed, options.changes, options.cache):
                counts[outcome] += 1
                if outcome in ("missed", "false alarm"):
                    print(f"{outcome}, seed {seed}: {description}", flush=True)
        print(f"{engine}: {dict(sorted(counts.items()))}", flush=True)


if __name__ == "__main__":
    main()
