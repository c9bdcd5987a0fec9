"""Searches for the ordinary future changes that would fail with a cycle."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import is_within, top_module
from tfknot.fixes.apply_cycles import ApplyCycleFixes
from tfknot.fixes.base_first import apply_first
from tfknot.fixes.verifier import Verifier
from tfknot.graph.apply.cycles import CyclePath, cycle_paths_of
from tfknot.graph.apply.nodes import blocks_with
from tfknot.graph.changes.alternatives import guessed_to_inherit
from tfknot.graph.changes.whatif import ASSUMPTIONS, AssumedChange
from tfknot.graph.cycle_patterns import ORDER_WARNING
from tfknot.grouping import unique
from tfknot.model import Diagnostic, in_words
from tfknot.planning.cycles import ApplyCycle, find_cycle
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.report import Finding, Fix, Severity, Step, finding_id
from tfknot.rules.cycle_search.suspects import RiskCause, Suspect, suspects
from tfknot.rules.rule import Fixable, Subject
from tfknot.wording import listed

# In planned groups and their dependencies: about two seconds of work.
_BUDGET = 600_000
_MOST_FINDINGS = 200
_MOST_PREDICTIONS = 4
_APPLY_FIRST = "Apply the configuration as it is now, before any such change. That brings the state up to date."
_LAGGING = ("deposed", "unflagged", "mutual")
_GERUNDS = {"update": "updating", "replace": "replacing", "remove": "removing"}


class RiskSearch(NamedTuple):
    """The cycle risks that a search found, and how far it got."""

    risks: dict[RiskCause, Fixable]
    is_complete: bool = False
    """Every suspect was tried, so a cause with no risk is set off by no ordinary change."""
    stopped_after: int | None = None
    """The number of scenarios, where the search ran out of its budget."""


def search(subject: Subject) -> RiskSearch:
    planned, found = subject.result.known_changes, RiskSearch({})
    # What a failed, destroying or targeted apply leaves behind is not the workspace that will be changed next.
    if subject.result.has_cycle or planned.destroy or planned.targets:
        return found
    searcher = _Searcher(subject)
    by_scenario: dict[frozenset[Step], RiskCause] = {}
    for suspect in suspects(subject.ahead, subject.upgraded):
        if searcher.work > _BUDGET or len(found.risks) >= _MOST_FINDINGS:
            return found._replace(stopped_after=searcher.tried)
        if suspect.cause in found.risks or (risk := searcher.try_out(suspect)) is None:
            continue
        first = by_scenario.setdefault(frozenset(risk.finding.scenario or ()), suspect.cause)
        if first == suspect.cause or suspect.cause[0] in _LAGGING:
            found.risks[suspect.cause] = risk
        else:
            # Several blocks of one module can each close a cycle in the same change.
            earlier = found.risks[first].finding
            addresses = unique((*earlier.addresses, *risk.finding.addresses))
            found.risks[first] = found.risks[first]._replace(finding=replace(earlier, addresses=addresses))
    return found._replace(is_complete=searcher.work <= _BUDGET)


class _Searcher:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._workspace = subject.ahead
        # A prediction starts from the state as it is, so it cannot speak for the one that a change leaves.
        self._checks_left = self._fix_checks_left = 0 if subject.result.known_changes.instances else _MOST_PREDICTIONS
        self.work = 0
        self.tried = 0

    def try_out(self, suspect: Suspect) -> Fixable | None:
        for what_ifs in map(tuple, suspect.scenarios):
            if self.work > _BUDGET:
                break
            self.tried += 1
            seen = set()
            for dependents in ASSUMPTIONS:
                result = self._subject.future.plan(Scenario(what_ifs=what_ifs, dependents=dependents))
                self.work += result.changes.weight
                if (fingerprint := tuple(item.action for item in result.changes.planned)) in seen:
                    continue
                seen.add(fingerprint)
                cycle = find_cycle(self._workspace, result.changes)
                cycle_paths = cycle_paths_of(cycle.graph, cycle.outcome, self._workspace.stored) if cycle else ()
                # A cycle of another kind has another cause, whose own suspect reports it.
                cycle_path = next((path for path in cycle_paths if path.pattern is suspect.pattern), None)
                if cycle and cycle_path:
                    if self._is_ruled_out(what_ifs, cycle_path):
                        break
                    return self._report(suspect, result, cycle._replace(dependents=dependents), cycle_path)
        return None

    def _is_ruled_out(self, what_ifs: tuple[AssumedChange, ...], cycle_path: CyclePath) -> bool:
        """Whether the cycle needs a dependent to change, and a prediction shows that there is no cycle."""
        named = [what_if.address.block for what_if in what_ifs]
        if not self._checks_left or all(any(is_within(block, name) for name in named) for block in cycle_path.blocks):
            return False
        self._checks_left -= 1
        predicted = self._subject.planner.predict(Scenario(what_ifs=what_ifs))
        return predicted is not None and predicted.cycle_check.verdict == "no"

    def _report(self, suspect: Suspect, result: PlanResult, cycle: ApplyCycle, cycle_path: CyclePath) -> Fixable:
        workspace, what_ifs = self._workspace, result.scenario.what_ifs
        self.work += 4 * result.changes.weight
        fail, order = ("fail", "") if cycle.outcome.cycle == "yes" else ("fail on some runs", ORDER_WARNING)
        asked = " while ".join(f"{_GERUNDS[what_if.effect]} {what_if.address}" for what_if in what_ifs)
        pending = [block for block in cycle_path.blocks if block in workspace.orphans]
        context = f", now that {listed(pending)} left the configuration," if pending else ""
        steps = [Step("remove", block) for block in pending] + list(result.scenario.steps)
        assumed = (*(result.assumed.diagnostics if result.assumed else ()), *map(self._who_removes, what_ifs))
        finding = Finding(
            id=finding_id("cycle-risk", *suspect.cause),
            rule="cycle-risk",
            severity=self._severity(suspect, what_ifs),
            summary=f"{asked[0].upper()}{asked[1:]}{context} would {fail} with Error: Cycle{self._unless(cycle_path)}.",
            why=" ".join(filter(None, (cycle_path.pattern.explanation, order, suspect.also))),
            addresses=unique((*cycle_path.addresses, *suspect.addresses)),
            pattern=cycle_path.pattern.name,
            loop=cycle_path.links,
            scenario=tuple(steps),
            assumes=in_words(filter(None, assumed)),
        )

        def fixes(verifier: Verifier) -> list[Fix]:
            # The fixes of the first few risks are predicted. The others are tried on the changes that a risk assumes.
            self._fix_checks_left -= 1
            verifier = verifier.about(result, self._subject.future, may_predict=self._fix_checks_left >= 0)
            # Where the state merely lags behind, any apply catches it up.
            is_lagging = suspect.cause[0] in _LAGGING and not workspace.orphans
            first = [apply_first(result, _APPLY_FIRST, "The change then has no cycle.")] if is_lagging else []
            return [*verifier.working(first), *ApplyCycleFixes(verifier, cycle).fixes(cycle_path)]

        return Fixable(finding, fixes)

    def _severity(self, suspect: Suspect, what_ifs: Sequence[AssumedChange]) -> Severity:
        """It alerts if one change by the team is enough. For a provider, `provider-on-resource` already does."""
        is_theirs = any(map(self._deleted_by_authors, what_ifs))
        return "warning" if len(what_ifs) == 1 and not is_theirs and suspect.cause[0] != "provider" else "info"

    def _deleted_by_authors(self, what_if: AssumedChange) -> bool:
        is_deletion = what_if.effect == "remove" and what_if.address.key is None
        return is_deletion and not self._workspace.ownership.is_own(what_if.address.block)

    def _who_removes(self, what_if: AssumedChange) -> Diagnostic | None:
        workspace, block = self._workspace, what_if.address.block
        if what_if.effect != "remove":
            return None
        call = workspace.ownership.remote_call(block)
        if self._deleted_by_authors(what_if):
            return Diagnostic.of("removed-by-upgrade", block, call=call)
        if call:
            return Diagnostic.of("removed-by-input", str(what_if.address), call=call)
        if not workspace.has_configuration and what_if.address.module and block != top_module(block):
            return Diagnostic.of("module-assumed-own", top_module(block))
        return None

    def _unless(self, cycle_path: CyclePath) -> str:
        guessed = guessed_to_inherit(self._workspace, blocks_with("delete-create", cycle_path.nodes))
        return f", unless {guessed[0]} sets create_before_destroy itself" if guessed else ""


def told_by(cause: RiskCause) -> tuple[str, ...]:
    """The cause of the mismatch that would lie behind a risk with this cause."""
    kind, block = cause
    return ("deposed",) if kind == "deposed" else ("reversed" if kind == "mutual" else kind, block)
