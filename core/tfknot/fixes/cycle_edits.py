"""Edits that open a cycle of the apply graph, other than those of create_before_destroy."""

from collections.abc import Iterator, Sequence

from tfknot.addrs import Resource, join, module_of, resource_type, without_keys
from tfknot.fixes.apply_cycles import NO_CYCLE_REMAINS
from tfknot.fixes.first_plan import FirstPlan
from tfknot.fixes.verifier import Candidate, SuccessTest, Verifier, at, breaks_nothing
from tfknot.graph.apply.cycles import CyclePath
from tfknot.graph.changes.change_set import DESTROYING
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.planning.edits.ordering import DropListed
from tfknot.planning.edits.relocating import Rename
from tfknot.planning.result import PlanResult
from tfknot.report import Fix

_MOST_OF_A_KIND = 2


def with_edits(verifier: Verifier, cycle_path: CyclePath, fixes: Sequence[Fix]) -> list[Fix]:
    """A rename goes first, as it spares the destroy. A looser order comes last but for general advice."""
    advice = [fix for fix in fixes if fix.kind in ("advice", "edit-state")]
    others = (fix for fix in fixes if fix not in advice)
    renames = verifier.working(_renames(verifier.result, cycle_path) if verifier.planner.has_values else ())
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


def _renames(result: PlanResult, cycle_path: CyclePath) -> Iterator[Candidate]:
    """A resource that goes while a new one of its type comes was renamed, if the object fits the new one as it is."""
    workspace = result.evidence.before_refresh
    settled = set(_accounted_for(workspace.graph))
    new = [block for block in workspace.graph.blocks if block not in workspace.stored.objects and block not in settled]
    deleted = (node.planned.block for node in cycle_path.nodes if node.planned and node.planned.action == "delete")
    gone = [block for block in dict.fromkeys(deleted) if block in workspace.orphans and block not in settled]
    pairs = [(old, block) for old in gone for block in new if _kind(block) == _kind(old)]
    for old, block in pairs[:_MOST_OF_A_KIND]:
        summary = f"If {block}{at(workspace.graph.origin(block))} is {old} under a new name, say so in a moved block."
        test = _keeps_object(result, block)
        yield Candidate("add-moved", summary, (block, old), [Rename(block, old)], test=test, needs_proof=True)


def _keeps_object(before: PlanResult, block: Resource) -> SuccessTest:
    def test(results: Sequence[PlanResult]) -> str | None:
        (after,) = results
        is_kept = DESTROYING.isdisjoint(item.action for item in after.changes.planned if item.block == block)
        return f"The object is kept. {NO_CYCLE_REMAINS}" if is_kept and _is_clean(before, after) else None

    return test


def _accounted_for(graph: ConfigurationGraph) -> Iterator[str]:
    """The blocks of which the configuration already says where their objects come from, or where they go.

    The engine refuses a second move to one address, and skips an import into an address that a move has filled.
    """
    for path, module in graph.configuration.modules.items():
        # A block that has since left can be moved on.
        moved_to = (to for _, to in module.moves if join(path, without_keys(to)) in graph.providers)
        for address in (*moved_to, *module.imports, *module.destroyed, *module.removed_by_default):
            yield join(path, without_keys(address))


def _kind(block: str) -> tuple[str, str]:
    return module_of(block), resource_type(block)
