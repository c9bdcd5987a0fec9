"""`cycle-risk`: an ordinary future change would fail with a cycle."""

from collections.abc import Iterator, Sequence

from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.assumptions import assumption
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.projection import after_apply
from tfknot.graph.changes.whatif import ASSUMPTIONS, Dependents, Edit, simulate
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, Step, finding_id
from tfknot.rules.cycles.cycle import ORDER_WARNING, addresses_of
from tfknot.rules.cycles.helpers.loops import Loop, loops_of
from tfknot.rules.cycles.helpers.suspects import Suspect, suspects
from tfknot.rules.fixes.untangle import Untangler
from tfknot.rules.rule import Note, Rule, Subject
from tfknot.wording import listed

# In planned groups and their dependencies: about two seconds of work.
_BUDGET = 600_000
_MOST_FINDINGS = 200
_LAGGING = ("deposed", "unflagged", "mutual")
_GERUNDS = {"update": "updating", "replace": "replacing", "remove": "removing"}


def find(subject: Subject) -> Iterator[Finding | Note]:
    planned = subject.planned
    # What a failed, destroying or targeted apply leaves behind is not the workspace that will be changed next.
    if subject.has_cycle or (planned and (planned.destroy or planned.targets)):
        return
    searcher = _Searcher(subject.ahead)
    reported: set[str] = set()
    for suspect in suspects(subject.ahead):
        if searcher.work > _BUDGET or len(reported) >= _MOST_FINDINGS:
            yield Note(
                f"The search for cycle risks stopped early, after {searcher.tried:,} scenarios, so there may be more."
            )
            return
        if suspect.cause not in searcher.explained and (finding := searcher.try_out(suspect)):
            reported.add(finding.id)
            yield finding


RULE = Rule(id="cycle-risk", title="New cycle risk", needs=("state",), find=find, waits_for_apply=True)


class _Searcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._applied: Workspace | None = None
        self.work = 0
        self.tried = 0
        self.explained: set[tuple[str, str]] = set()

    def try_out(self, suspect: Suspect) -> Finding | None:
        for edits in suspect.scenarios:
            if self.work > _BUDGET:
                break
            self.tried += 1
            seen = set()
            for dependents in ASSUMPTIONS:
                changes = simulate(self._workspace, edits, dependents)
                self._spend(changes)
                if (fingerprint := tuple(item.action for item in changes.planned)) in seen:
                    continue
                seen.add(fingerprint)
                graph = ApplyGraph(self._workspace, changes)
                outcome = decide(graph)
                if outcome.cycle != "no" and (finding := self._report(suspect, edits, dependents, graph, outcome)):
                    return finding
        return None

    def _spend(self, changes: ChangeSet, times: int = 1) -> None:
        self.work += times * sum(10 + len(item.dependencies) for item in changes.planned)

    def _report(
        self, suspect: Suspect, edits: Sequence[Edit], dependents: Dependents, graph: ApplyGraph, outcome: Outcome
    ) -> Finding | None:
        workspace = self._workspace
        loops = loops_of(graph, outcome, workspace.stored)
        # A loop of another kind has another cause, whose own suspect reports it.
        loop = next((loop for loop in loops if loop.pattern is suspect.pattern), None)
        if loop is None:
            return None
        self.explained.add(suspect.cause)
        self._spend(graph.changes, times=4)
        certain = outcome.cycle == "yes"
        asked = " while ".join(f"{_GERUNDS[edit.effect]} {edit.address}" for edit in edits)
        pending = [block for block in loop.blocks if block in workspace.orphans]
        context = f", now that {listed(pending)} left the configuration," if pending else ""
        steps = [Step("remove", block) for block in pending] + [Step(edit.effect, str(edit.address)) for edit in edits]
        return Finding(
            id=finding_id("cycle-risk", *suspect.cause),
            rule="cycle-risk",
            severity="warning" if len(edits) == 1 else "info",
            summary=(
                f"{asked[0].upper()}{asked[1:]}{context} would fail {'' if certain else 'on some runs '}with Error: "
                f"Cycle{self._unless(loop)}."
            ),
            why=" ".join(filter(None, (loop.pattern.explanation, "" if certain else ORDER_WARNING, suspect.also))),
            addresses=tuple(dict.fromkeys((*addresses_of(loop), *suspect.addresses))),
            fixes=(
                *self._apply_first(suspect, edits, dependents),
                *Untangler(workspace, graph.changes, outcome).fixes(loop),
            ),
            pattern=loop.pattern.name,
            loop=loop.links,
            scenario=tuple(steps),
            assumes=assumption(workspace, graph.changes, edits, dependents),
        )

    def _unless(self, loop: Loop) -> str:
        """A state does not tell a declared flag from an inherited one, and only an inherited one is lost."""
        workspace = self._workspace
        replaced = (
            node.planned.block for node in loop.nodes if node.planned and node.planned.action == "delete-create"
        )
        guessed = [
            block for block in replaced if block in workspace.undeclared and block in workspace.stored.creating_first
        ]
        return f", unless {guessed[0]} sets create_before_destroy itself" if guessed else ""

    def _apply_first(self, suspect: Suspect, edits: Sequence[Edit], dependents: Dependents) -> Iterator[Fix]:
        """Where the state merely lags behind, any apply catches it up."""
        workspace = self._workspace
        if suspect.cause[0] not in _LAGGING or workspace.orphans:
            return
        idle = simulate(workspace, (), dependents)
        applied = self._applied = self._applied or after_apply(workspace, idle)
        if all(
            decide(ApplyGraph(at, changes)).cycle == "no"
            for at, changes in ((workspace, idle), (applied, simulate(applied, edits, dependents)))
        ):
            yield Fix(
                kind="apply-first",
                summary=(
                    "Apply the configuration as it is now, before any such change. That brings the state up to date."
                ),
                simulated=True,
                effect="The change then has no cycle.",
                commands=(f"{workspace.engine.command} apply",),
            )
