"""Searches for the ordinary future changes that would fail with a cycle."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.formats.addresses import is_within, top_module
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.assumptions import assumption
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.projection import after_apply
from tfknot.graph.changes.request import Request
from tfknot.graph.changes.whatif import ASSUMPTIONS, Dependents, Edit, simulate
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, Severity, Step, finding_id
from tfknot.rules.cycles.cycle import ORDER_WARNING, addresses_of
from tfknot.rules.cycles.helpers.loops import Loop, loops_of
from tfknot.rules.cycles.helpers.removals import Removals
from tfknot.rules.cycles.helpers.suspects import Cause, Suspect, suspects
from tfknot.rules.fixes.rehearsal import Rehearsal, all_pass
from tfknot.rules.fixes.untangle import Untangler
from tfknot.rules.rule import Subject
from tfknot.wording import listed

# In planned groups and their dependencies: about two seconds of work.
_BUDGET = 600_000
_MOST_FINDINGS = 200
_MOST_PREDICTIONS = 4
_LAGGING = ("deposed", "unflagged", "mutual")
_GERUNDS = {"update": "updating", "replace": "replacing", "remove": "removing"}


class Search(NamedTuple):
    risks: dict[Cause, Finding]
    is_complete: bool = False
    """Every suspect was tried, so a cause with no risk is set off by no ordinary change."""
    stopped_after: int | None = None
    """The number of scenarios, where the search ran out of its budget."""


def search(subject: Subject) -> Search:
    planned, found = subject.planned, Search({})
    # What a failed, destroying or targeted apply leaves behind is not the workspace that will be changed next.
    if subject.has_cycle or (planned and (planned.destroy or planned.targets)):
        return found
    searcher = _Searcher(subject)
    by_scenario: dict[frozenset[Step], Cause] = {}
    for suspect in suspects(subject.ahead, Removals(subject.ahead, subject.upgraded)):
        if searcher.work > _BUDGET or len(found.risks) >= _MOST_FINDINGS:
            return found._replace(stopped_after=searcher.tried)
        if suspect.cause in found.risks or (risk := searcher.try_out(suspect)) is None:
            continue
        first = by_scenario.setdefault(frozenset(risk.scenario or ()), suspect.cause)
        if first == suspect.cause or suspect.cause[0] in _LAGGING:
            found.risks[suspect.cause] = risk
        else:
            # Several blocks of one module can each close a loop in the same change.
            addresses = tuple(dict.fromkeys((*found.risks[first].addresses, *risk.addresses)))
            found.risks[first] = replace(found.risks[first], addresses=addresses)
    return found._replace(is_complete=searcher.work <= _BUDGET)


class _Searcher:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._workspace = subject.ahead
        self._applied: Workspace | None = None
        # A prediction starts from the state as it is, so it cannot speak for the one that a change leaves.
        self._predictions_left = _MOST_PREDICTIONS if subject.planned and not subject.planned.instances else 0
        self._rehearsals_left = self._predictions_left
        self.work = 0
        self.tried = 0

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
                loops = () if outcome.cycle == "no" else loops_of(graph, outcome, self._workspace.stored)
                # A loop of another kind has another cause, whose own suspect reports it.
                if loop := next((loop for loop in loops if loop.pattern is suspect.pattern), None):
                    if self._is_ruled_out(edits, loop):
                        break
                    return self._report(suspect, edits, dependents, graph, outcome, loop)
        return None

    def _is_ruled_out(self, edits: Sequence[Edit], loop: Loop) -> bool:
        """Whether the loop needs a dependent to change, and the predicted plan has no cycle on any reading."""
        assumed = (block for block in loop.blocks if not any(is_within(block, edit.address.block) for edit in edits))
        if not self._predictions_left or not any(assumed):
            return False
        self._predictions_left -= 1
        if (foreseen := self._subject.foresee(edits)) is None:
            return False
        readings = (foreseen.changes, *(other.changes for other in foreseen.alternatives))
        return all(decide(ApplyGraph(foreseen.workspace, changes)).cycle == "no" for changes in readings)

    def _spend(self, changes: ChangeSet, times: int = 1) -> None:
        self.work += times * sum(10 + len(item.dependencies) for item in changes.planned)

    def _report(
        self,
        suspect: Suspect,
        edits: Sequence[Edit],
        dependents: Dependents,
        graph: ApplyGraph,
        outcome: Outcome,
        loop: Loop,
    ) -> Finding:
        workspace = self._workspace
        self._spend(graph.changes, times=4)
        certain = outcome.cycle == "yes"
        asked = " while ".join(f"{_GERUNDS[edit.effect]} {edit.address}" for edit in edits)
        pending = [block for block in loop.blocks if block in workspace.orphans]
        context = f", now that {listed(pending)} left the configuration," if pending else ""
        steps = [Step("remove", block) for block in pending] + [Step(edit.effect, str(edit.address)) for edit in edits]
        assumed = (assumption(workspace, graph.changes, edits, dependents), *map(self._who_removes, edits))
        rehearsal = self._rehearsal(edits)
        return Finding(
            id=finding_id("cycle-risk", *suspect.cause),
            rule="cycle-risk",
            severity=self._severity(suspect, edits),
            summary=(
                f"{asked[0].upper()}{asked[1:]}{context} would fail {'' if certain else 'on some runs '}with Error: "
                f"Cycle{self._unless(loop)}."
            ),
            why=" ".join(filter(None, (loop.pattern.explanation, "" if certain else ORDER_WARNING, suspect.also))),
            addresses=tuple(dict.fromkeys((*addresses_of(loop), *suspect.addresses))),
            fixes=(
                *self._apply_first(suspect, edits, dependents, rehearsal),
                *Untangler(workspace, graph.changes, outcome, rehearsal).fixes(loop),
            ),
            pattern=loop.pattern.name,
            loop=loop.links,
            scenario=tuple(steps),
            assumes=" ".join(filter(None, assumed)) or None,
        )

    def _rehearsal(self, edits: Sequence[Edit]) -> Rehearsal:
        """The fixes of the first few risks are predicted. The others are tried on the changes that a risk assumes."""
        editor, planner = self._subject.editor, self._subject.planner
        if planner and self._rehearsals_left:
            self._rehearsals_left -= 1
            return Rehearsal(planner=planner, request=Request(edits), editor=editor)
        return Rehearsal(editor=editor if editor.writes_patches else None)

    def _severity(self, suspect: Suspect, edits: Sequence[Edit]) -> Severity:
        """It alerts if one change by the team is enough. For a provider, `provider-on-resource` already does."""
        is_theirs = any(map(self._deleted_by_authors, edits))
        return "warning" if len(edits) == 1 and not is_theirs and suspect.cause[0] != "provider" else "info"

    def _deleted_by_authors(self, edit: Edit) -> bool:
        is_deletion = edit.effect == "remove" and edit.address.key is None
        return is_deletion and not self._workspace.ownership.is_own(edit.address.block)

    def _who_removes(self, edit: Edit) -> str | None:
        workspace, block = self._workspace, edit.address.block
        if edit.effect != "remove":
            return None
        call = workspace.ownership.remote_call(block)
        if self._deleted_by_authors(edit):
            return f"A later version of {call} drops {block}; no input can."
        if call:
            return f"An input of {call} switches {edit.address} off."
        if not workspace.has_configuration and edit.address.module and block != top_module(block):
            return f"The code of {top_module(block)} is yours to edit; a state does not show where a module comes from."
        return None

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

    def _apply_first(
        self, suspect: Suspect, edits: Sequence[Edit], dependents: Dependents, rehearsal: Rehearsal
    ) -> Iterator[Fix]:
        """Where the state merely lags behind, any apply catches it up."""
        workspace = self._workspace
        if suspect.cause[0] not in _LAGGING or workspace.orphans:
            return
        if rehearsal.planner and not all_pass(rehearsal.in_turn([Request(), rehearsal.request])):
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
