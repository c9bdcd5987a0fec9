"""Edits that open a loop of the apply graph, other than those of create_before_destroy."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from tfknot.formats.addresses import join, module_path, resource_type, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import DESTROYING
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.edges import Edge, Why
from tfknot.patching.editor import Trial
from tfknot.patching.ordering import DropListed
from tfknot.patching.relocating import Rename
from tfknot.report import Fix
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import Loop
from tfknot.rules.fixes.first_plan import FirstPlan
from tfknot.rules.fixes.remedy import Remedy, at
from tfknot.rules.rule import Subject

_MOST_OF_A_KIND = 2
_CLEAN = "No cycle remains."


def with_edits(subject: Subject, loop: Loop, fixes: Sequence[Fix]) -> tuple[Fix, ...]:
    """A rename goes first, as it spares the destroy. A looser order comes last but for general advice."""
    advice = [fix for fix in fixes if fix.kind in ("advice", "edit-state")]
    others = (fix for fix in fixes if fix not in advice)
    return (*_renames(subject, loop), *others, *_looser_orders(subject, loop), *advice)


def _passing(subject: Subject, remedy: Remedy) -> Trial | None:
    trial = subject.editor.attempt(*remedy.amendments)
    return trial if trial and trial.is_sound and not trial.has_cycle else None


def _looser_orders(subject: Subject, loop: Loop) -> Iterator[Fix]:
    entries = [(source, edge.reference) for source, edge in loop.configured if edge.reference]
    for source, entry in [item for item in entries if item[1].via == "depends_on"][:_MOST_OF_A_KIND]:
        holder = subject.workspace.graph.node(source).address
        summary = (
            f"Take {entry.target} out of the depends_on of {holder}{at(entry)}. If the two need an order, pass it a "
            "value from what it waits for."
        )
        remedy = Remedy("drop-reference", summary, (holder,), [DropListed(source, frozenset([entry.target]))])
        if not FirstPlan(subject).reads_that_need(holder, entry.target) and (trial := _passing(subject, remedy)):
            yield subject.editor.confirmed(remedy.untried, trial.draft, _CLEAN)


def _renames(subject: Subject, loop: Loop) -> Iterator[Fix]:
    """A block that goes while a new one of its type comes is a rename, if the object fits the new block as it is."""
    workspace = subject.workspace
    settled = set(_accounted_for(workspace.graph))
    new = [block for block in workspace.graph.blocks if block not in workspace.stored.objects and block not in settled]
    gone = [block for block in _removed(subject, loop) if block not in settled]
    pairs = [(old, block) for old in gone for block in new if _kind(block) == _kind(old)]
    for old, block in pairs[:_MOST_OF_A_KIND] if subject.planner else ():
        summary = f"If {block}{at(workspace.graph.origin(block))} is {old} under a new name, say so in a moved block."
        remedy = Remedy("add-moved", summary, (block, old), [Rename(block, old)])
        if (trial := _passing(subject, remedy)) and trial.proposal:
            actions = {item.action for item in trial.proposal.changes.planned if item.block == block}
            if actions.isdisjoint(DESTROYING):
                yield subject.editor.confirmed(remedy.untried, trial.draft, f"The object is kept. {_CLEAN}")


def _accounted_for(graph: ConfigurationGraph) -> Iterator[str]:
    """The blocks of which the configuration already says where their objects come from, or where they go.

    The engine refuses a second move to one address, and skips an import into an address that a move has filled.
    """
    for path, module in graph.configuration.modules.items():
        # A block that has since left can be moved on.
        moved_to = (to for _, to in module.moves if join(path, module_path(to)) in graph.providers)
        for address in (*moved_to, *module.imports, *module.destroyed, *module.removed_by_default):
            yield join(path, module_path(address))


def _removed(subject: Subject, loop: Loop) -> list[Block]:
    deleted = (node.planned.block for node in loop.nodes if node.planned and node.planned.action == "delete")
    return [block for block in dict.fromkeys(deleted) if block in subject.workspace.orphans]


def _kind(block: str) -> tuple[str, str]:
    return split_block(block)[0], resource_type(block)


def placed_advice(
    graph: ConfigurationGraph, pattern: patterns.Pattern, edges: Iterable[tuple[str, Edge]], fix: Fix
) -> Fix:
    """General advice, with the block that it is for."""
    for source, edge in edges if fix.kind == "advice" else ():
        node, reference = graph.node(source), edge.reference
        if pattern is patterns.DESTROY_PROVISIONER and reference and reference.via == "destroy-provisioner":
            lead = f"The provisioner of {node.address}{at(reference)} refers to {reference.target}."
        elif pattern is patterns.ACTION and edge.why is Why.ACTION_FIRST:
            lead = f"{node.address}{at(graph.origin(source))} triggers an action before its change."
        else:
            continue
        placed = replace(fix, summary=f"{lead} {fix.summary}", addresses=(node.address,))
        return Ownership(graph.configuration).marked(placed, [node.address])
    return fix
