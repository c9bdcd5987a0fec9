"""Holds `tfknot targets` against real engines: on generated changes, the targeted plan must equal the whole plan.

python -m tools.lab.targets [--first 0] [--workspaces 20] [--changes 8]
"""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import tfknot
from tools.lab.configuration import files
from tools.lab.driver import ENGINES, Workspace
from tools.lab.generator import Generator

# As the generator names them. Every whole plan reads them, and a targeted one runs no check.
_READ_IN_CHECK = re.compile(r"data\.\w+\.c\d+$")


def planned(workspace, *arguments):
    """Each action, move, import and changed output of the engine's plan, or None if it fails."""
    if not workspace.run("plan", "-out=plan.tfplan", *arguments).ok:
        return None
    plan = json.loads(workspace.must("show", "-json", "plan.tfplan").output)
    found = {
        (item["address"], item.get("deposed"), item.get("previous_address"), *item["change"]["actions"])
        for item in plan.get("resource_changes", ())
        if item["change"]["actions"] != ["no-op"] or "previous_address" in item or "importing" in item["change"]
        if not _READ_IN_CHECK.search(item["address"])
    }
    outputs = plan.get("output_changes", {}).items()
    return found | {(f"output.{name}", *item["actions"]) for name, item in outputs if item["actions"] != ["no-op"]}


def check_workspace(seed, changes):
    """Yields the engine, a word for the result and its details, for each change."""
    engine = ENGINES[seed % len(ENGINES)]
    generator = Generator(random.Random(seed), can_forget=engine != "terraform@1.5.7")
    with tempfile.TemporaryDirectory() as scratch:
        workspace, base = Workspace(engine, Path(scratch, "work")), Path(scratch, "base")
        root = generator.apply_workspace(workspace)
        state = json.loads(workspace.state.read_text())
        shutil.copytree(workspace.folder, base, symlinks=True)
        for _ in range(changes):
            change = generator.change(root, state)
            workspace.write(files(change.root))
            workspace.state.write_text(json.dumps(change.state))
            yield engine, *_compare(workspace, base, [each for each in change.arguments if each.startswith("-replace")])


def _compare(workspace, base, replacing):
    predictor = tfknot.Predictor(workspace.state, workspace.folder, base=base, engine=workspace.engine)
    try:
        found = tfknot.targets(predictor, replace=[each.partition("=")[2] for each in replacing])
    except tfknot.InputError as error:
        return "no targets", str(error)
    if found.targets is None:
        return "no targets", found.reasons[0]
    whole, targeted = planned(workspace, *replacing), planned(workspace, *replacing, *found.arguments)
    if whole is not None and whole == targeted:
        return "equal", f"{found.objects.targeted} of {found.objects.whole} objects"
    if whole is None or targeted is None:
        return "different", f"the {'targeted' if whole is not None else 'whole'} plan fails; targets {found.targets}"
    return "different", f"missing {whole - targeted}, extra {targeted - whole}; targets {found.targets}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workspaces", type=int, default=20)
    parser.add_argument("--changes", type=int, default=8)
    options = parser.parse_args()
    totals = Counter()
    for seed in range(options.first, options.first + options.workspaces):
        for number, (engine, result, details) in enumerate(check_workspace(seed, options.changes)):
            totals[engine, result] += 1
            if result != "equal":
                print(f"{seed}-{number} {engine} {result}: {details}", flush=True)
    for (engine, result), count in sorted(totals.items()):
        print(f"{engine}: {count} {result}")
    sys.exit(any(result == "different" for _, result in totals))


if __name__ == "__main__":
    main()
