"""Edits that open a cycle of the apply graph, other than those of create_before_destroy."""

from collections.abc import Iterator, Sequence

from tfknot.fixes.apply_cycles import NO_CYCLE_REMAINS
from tfknot.fixes.first_plan import FirstPlan
from tfknot.fixes.moved_blocks import add_moved
from tfknot.fixes.verifier import Candidate, Verifier, at, breaks_nothing
from tfknot.graph.apply.cycles import CyclePath
from tfknot.planning.edits.ordering import DropListed
from tfknot.planning.result import PlanResult
from tfknot.report import Fix

_MOST_OF_A_KIND = 2


def with_edits(verifier: Verifier, cycle_path: CyclePath, fixes: Sequence[Fix]) -> list[Fix]:
    """A rename goes first, as it spares the destroy. A looser order comes last but for general advice."""
    advice = [fix for fix in fixes if fix.kind in ("advice", "edit-state")]
    others = (fix for fix in fixes if fix not in advice)
    moves = verifier.shared(add_moved)
    renames = [moves] if moves and moves.simulated and moves.effect.endswith(NO_CYCLE_REMAINS) else []
    return [*renames, *others, *verifier.working(_looser_orders(verifier.result, cycle_path)), *advice]


def _is_clean(before: PlanResult, after: PlanResult) -> bool:
    return breaks_nothing(before, after) and not after.has_cycle


def _looser_orders(result: PlanResult, cycle_path: CyclePath) -> Iterator[Candidate]:
    def test(results: Sequence[PlanResult]) -> str | None:
        return NO_CYCLE_REMAINS if _is_clean(result, results[0]) else None

    entries = [(source, edge.reference) for source, edge in cycle_path.configured if edge.reference]
    for source, entry in [item for item in entries if item[1].via == "depends_on"][:_MOST_OF_A_KIND]:
        holder = result.workspace.graph.node(source).address
        summary = (
            f"Take {entry.target} out of the depends_on of {holder}{at(entry)}. If the two need an order, pass it a "
            "value from what it waits for."
        )
        if result.workspace.shows_references and not FirstPlan(result).reads_that_need(holder, entry.target):
            edit = DropListed(source, frozenset([entry.target]))
            yield Candidate("drop-reference", summary, (holder,), [edit], test=test, needs_proof=True)
