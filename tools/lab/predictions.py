"""Score the predictor against plans that real engines made.

python -m tools.lab.predictions requests FOLDER...   workspaces with before/ and changes/*/after
python -m tools.lab.predictions plans FOLDER...      cases with a state, the engine's outcome and, mostly, its plan

`plans` also reads what `tools.lab.differential record` wrote. It gives the predictor the state and the configuration
alone, and holds the result against the plan.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import tfknot
from tfknot.addrs import ResourceInstance
from tfknot.planning.scoring import PlanActions, compare

VERDICTS = {"cycle": "yes", "either": "maybe", "plan-error": "unknown"}
_FLAGS = {"-replace": "replace", "-target": "target"}


@dataclass(frozen=True)
class Score:
    case: Path
    report: tfknot.Report
    verdict: str
    """The engine's."""
    actions: PlanActions | None
    """The engine's, where it got as far as a plan."""
    destroy_edges: int | None = None
    deferred_reads: set | None = None

    @property
    def comparison(self):
        return compare(PlanActions.of(self.report), self.actions)

    @property
    def wrong_no(self):
        return self.report.change.cycle == "no" != self.verdict

    @property
    def faults(self):
        change, found = self.report.change, []
        # No number of runs refutes `maybe`.
        if change.cycle not in (self.verdict, "maybe"):
            found.append(f"verdict {change.cycle}, not {self.verdict}")
        if self.destroy_edges not in (None, change.destroy_edges):
            found.append(f"{change.destroy_edges} destroy edges, not {self.destroy_edges}")
        if self.actions is not None:
            misses = self.comparison.misses
            found += [f"missed {miss.real} {miss.address}" for miss in misses if miss.real != "no-op"]
            found += [f"extra {miss.predicted} {miss.address}" for miss in misses if miss.predicted != "no-op"]
        if self.deferred_reads is not None:
            found += [f"deferred or not: {read}" for read in sorted(self.deferred_reads ^ set(change.deferred_reads))]
        return found


def actions_of(report):
    return {(item.address, item.action) for item in report.change.actions}


def options_of(facts):
    options = {"engine": facts["engine"].replace(" ", "@"), "replace": [], "target": []}
    for argument in facts.get("args") or facts.get("arguments") or ():
        flag, _, value = argument.partition("=")
        if flag in _FLAGS:
            options[_FLAGS[flag]].append(value)
        elif flag == "-destroy":
            options["destroy"] = True
    return options


def _state_in(folder):
    """A case of a first plan has none."""
    state = folder / "terraform.tfstate"
    return state if state.exists() else json.dumps({"version": 4, "serial": 0}).encode()


def score_request(case, *, with_base):
    facts, workspace = json.loads((case / "case.json").read_text()), case.parent.parent
    base = workspace / "before" if with_base and (workspace / "before").exists() else None
    report = tfknot.analyze(_state_in(workspace), config=case / "after", base=base, **options_of(facts))
    actions = PlanActions(current=facts["actions"]) if "actions" in facts else None
    reads = set(facts["deferred_reads"]) if "deferred_reads" in facts else None
    return Score(case, report, VERDICTS.get(facts["outcome"], "no"), actions, deferred_reads=reads)


def score_plan(case, *, with_base=False):
    facts, plan = json.loads((case / "case.json").read_text()), case / "after.tfplan"
    config = case / "after" if (case / "after").exists() else plan
    base = next((path for path in (case / "before", case / "before.tfplan") if with_base and path.exists()), None)
    state, options = _state_in(case), options_of(facts)
    if options["replace"]:
        # The engine passes over a -replace that names nothing, and tfknot refuses it.
        moved = tfknot.predict(state, config).state.objects
        stored = {str(ResourceInstance.of(item.block, item.module, key)) for item in moved for key in item.keys}
        options["replace"] = [address for address in options["replace"] if address in stored]
    report = tfknot.analyze(state, config=config, base=base, **options)
    if "runs" in facts:
        verdict = {0: "no", facts["runs"]: "yes"}.get(facts["cycles"], "maybe")
    else:
        verdict = VERDICTS.get(facts["outcome"], "no")
    saved = tfknot.read(plan) if plan.exists() and " 0." not in facts["engine"] else None
    if saved is None or saved.plan.errored:
        return Score(case, report, verdict, None)
    planned = tfknot.analyze(saved)
    edges = facts.get("destroy_edges", planned.change.destroy_edges)
    return Score(case, report, verdict, PlanActions.of(planned), edges, set(planned.change.deferred_reads))


def summary(scores):
    compared = [score.comparison for score in scores if score.actions is not None]
    right = sum(sum(each.right.values()) for each in compared)
    predicted = right + sum(miss.predicted != "no-op" for each in compared for miss in each.misses)
    real = right + sum(miss.real != "no-op" for each in compared for miss in each.misses)
    counted = [score for score in scores if score.destroy_edges is not None]
    return (
        f"{len(scores)} cases: precision {right} of {predicted}, recall {right} of {real}, "
        f"{sum(not each.misses for each in compared)} of {len(compared)} exact, "
        f"{sum(score.report.change.cycle in (score.verdict, 'maybe') for score in scores)} verdicts agree, "
        f"{sum(score.destroy_edges == score.report.change.destroy_edges for score in counted)} of {len(counted)} edge "
        f"counts, {sum(score.wrong_no for score in scores)} wrong `no`, "
        f"{sum(bool(score.report.change.doubts) for score in scores)} with doubts"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["requests", "plans"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--base", choices=["with", "without", "both"], default="both")
    parser.add_argument("--doubts", action="store_true", help="also list gaps and doubts")
    options = parser.parse_args()
    score = score_request if options.kind == "requests" else score_plan
    cases = sorted(path.parent for folder in options.folders for path in folder.rglob("case.json"))
    for with_base in {"with": [True], "without": [False], "both": [True, False]}[options.base]:
        scores = [score(case, with_base=with_base) for case in cases]
        for item in scores:
            lines = item.faults[:8]
            if options.doubts:
                lines += [f"gap: {gap.message}" for gap in item.report.gaps[:4]]
                lines += [f"doubt: {doubt}" for doubt in item.report.change.doubts[:4]]
            if lines:
                print(item.case, *lines, sep="\n    ")
        print(f"{'With' if with_base else 'Without'} a base, {summary(scores)}")


if __name__ == "__main__":
    main()
