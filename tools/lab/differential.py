"""Compare tfknot with real engines on generated changes.

python -m tools.lab.differential record FOLDER [--first 0] [--workspaces 100]   run the engines; one folder a case
python -m tools.lab.differential compare FOLDER [--rerun 40]                    judge tfknot against the recording

The engine adds edges in a random order, so one run does not settle a verdict. With --rerun, each case that
tfknot calls `maybe`, or gets wrong, is planned again until both outcomes were seen or it has had that many runs.
A `maybe` is wrong once 40 runs have all ended alike.
"""

import argparse
import json
import random
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import tfknot
from tools.lab import constructs
from tools.lab.configuration import files
from tools.lab.driver import ENGINES, Workspace
from tools.lab.generator import Generator

CHANGES_PER_WORKSPACE = 12
# An outcome that comes one run in ten is missed by this many runs 1.5% of the time.
RUNS_THAT_REFUTE_MAYBE = 40


def record_workspace(seed, destination, changes=CHANGES_PER_WORKSPACE, *, newer=False):
    """Apply one workspace and plan changes to it. Some are applied too, so that its state gains a past."""
    engines = constructs.ENGINES if newer else ENGINES
    engine = engines[seed % len(engines)]
    rng = random.Random(seed)
    generator = (
        constructs.NewerGenerator(rng, engine) if newer else Generator(rng, can_forget=engine != "terraform@1.5.7")
    )
    cases = []
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        root = generator.apply_workspace(workspace)
        state = json.loads(workspace.state.read_text())
        for number in range(changes):
            change, keep = generator.change(root, state), rng.random() < 0.15
            case = Path(destination, f"{seed}-{number}")
            _write(case / "after", files(change.root))
            (case / "terraform.tfstate").write_text(json.dumps(change.state, indent=2))
            facts = {"engine": engine, "steps": change.steps, "arguments": change.arguments}
            run = _plan(workspace, case, facts)
            # The engine rejects some changes for reasons that have nothing to do with its graph.
            if not run.ok and not run.cycle:
                (case / "rejected.log").write_text(run.output)
                continue
            _keep(workspace, case, facts, run)
            cases.append(case)
            if keep and run.ok and not change.arguments and workspace.run("apply", "after.tfplan").ok:
                root, state = change.root, json.loads(workspace.state.read_text())
    return cases


def _write(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _plan(workspace, case, facts):
    after = case / "after"
    workspace.write({str(path.relative_to(after)): path.read_text() for path in after.rglob("*.*")})
    shutil.copy(case / "terraform.tfstate", workspace.state)
    (workspace.folder / "after.tfplan").unlink(missing_ok=True)
    return workspace.run("plan", "-out=after.tfplan", *facts["arguments"], trace=True)


def _keep(workspace, case, facts, run):
    edges = run.destroy_edges
    (case / "after.log").write_text(run.output)
    (case / "edges.txt").write_text("\n".join(sorted(edges or ())))
    if (workspace.folder / "after.tfplan").exists():
        shutil.copy(workspace.folder / "after.tfplan", case)
    facts |= {"destroy_edges": len(edges or ()) if run.ok or edges is not None else None, "runs": 1}
    facts["cycles"] = int(run.cycle)
    _rerun(workspace, case, facts, 4 if "skipping inter-provider edge" in run.trace else 1 + run.cycle)


def _rerun(workspace, case, facts, runs):
    while facts["runs"] < runs and _outcome(facts) != "maybe":
        facts["cycles"] += _plan(workspace, case, facts).cycle
        facts["runs"] += 1
    (case / "case.json").write_text(json.dumps(facts, indent=2))


def _outcome(facts):
    return {0: "no", facts["runs"]: "yes"}.get(facts["cycles"], "maybe")


@dataclass(frozen=True)
class Comparison:
    case: Path
    facts: dict
    verdict: str
    destroy_edges: int | None

    @property
    def outcome(self):
        return _outcome(self.facts)

    @property
    def edges_agree(self):
        return self.facts["destroy_edges"] in (None, self.destroy_edges)

    @property
    def contradicted(self):
        is_undecided = self.verdict == "maybe" and self.facts["runs"] < RUNS_THAT_REFUTE_MAYBE
        return not self.edges_agree or (self.verdict != self.outcome and not is_undecided)

    def __str__(self):
        facts = self.facts
        return (
            f"{self.case} {facts['engine']}: cycle in {facts['cycles']} of {facts['runs']} runs, tfknot says "
            f"{self.verdict}; {facts['destroy_edges']} edges, tfknot counts {self.destroy_edges}; "
            f"{', '.join(facts['steps'] + facts['arguments'])}"
        )


def compare(case, rerun=0):
    facts = json.loads((case / "case.json").read_text())
    if facts["destroy_edges"] is not None and (case / "after.tfplan").exists():
        change = tfknot.analyze(case / "after.tfplan").change
        verdict, edges = change.cycle, change.destroy_edges
    else:
        # The engine stopped before the apply graph, so all that a user has is the state and the configuration.
        options = {"destroy": "-destroy" in facts["arguments"], "engine": facts["engine"]}
        report = tfknot.analyze(case / "terraform.tfstate", config=case / "after", **options)
        verdict, edges = "yes" if any(finding.rule == "cycle" for finding in report.findings) else "no", None
    if verdict != _outcome(facts) and facts["runs"] < rerun:
        with tempfile.TemporaryDirectory() as folder:
            _rerun(Workspace(facts["engine"], folder), case, facts, rerun)
    return Comparison(case, facts, verdict, edges)


def _report(folder, rerun):
    results = [compare(path.parent, rerun) for path in sorted(folder.glob("*/case.json"))]
    for result in results:
        if result.contradicted or result.verdict != result.outcome:
            print("WRONG" if result.contradicted else "UNSEEN", result)
    print("\n| Engine | Changes | Cycles | Edge counts agree | Verdicts agree | `maybe`, one outcome seen | Wrong |")
    print("|---|---|---|---|---|---|---|")
    for engine in [*ENGINES, "all"]:
        own = [result for result in results if engine in (result.facts["engine"], "all")]
        counted = [result for result in own if result.facts["destroy_edges"] is not None]
        cells = [
            engine,
            len(own),
            sum(result.outcome != "no" for result in own),
            f"{sum(result.edges_agree for result in counted)} of {len(counted)}",
            sum(result.verdict == result.outcome for result in own),
            sum(result.verdict != result.outcome and not result.contradicted for result in own),
            sum(result.contradicted for result in own),
        ]
        print("|", " | ".join(map(str, cells)), "|")
    kinds = Counter(
        kind
        for result in results
        for kind in {step.replace("=", " ").split()[0] for step in result.facts["steps"] + result.facts["arguments"]}
    )
    print("\nOutcomes:", dict(Counter(result.outcome for result in results)), "\nEdits:", dict(kinds.most_common()))
    return any(result.contradicted for result in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workspaces", type=int, default=100)
    parser.add_argument("--rerun", type=int, default=0)
    parser.add_argument("--newer", action="store_true", help="add actions, enabled, ephemeral resources and the like")
    options = parser.parse_args()
    if options.command == "compare":
        raise SystemExit(_report(options.folder, options.rerun))
    for seed in range(options.first, options.first + options.workspaces):
        print(
            f"workspace {seed}: {len(record_workspace(seed, options.folder, newer=options.newer))} changes", flush=True
        )


if __name__ == "__main__":
    main()
