"""Edits that open a loop of the apply graph, other than those of create_before_destroy."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from tfknot.formats.addresses import resource_type, split_block
from tfknot.formats.model import Block
from tfknot.graph.changes.change_set import DESTROYING
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.edges import Edge, Why
from tfknot.patching.editor import Trial
from tfknot.patching.ordering import DropListed
from tfknot.patching.relocating import Forget, Rename
from tfknot.report import Fix
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import Loop
from tfknot.rules.fixes.first_plan import FirstPlan
from tfknot.rules.fixes.remedy import Remedy, at
from tfknot.rules.rule import Subject

_MOST_OF_A_KIND = 2
_CLEAN = "No cycle remains."


def with_edits(subject: Subject, loop: Loop, fixes: Sequence[Fix]) -> tuple[Fix, ...]:
    """A rename goes first, as it spares the destroy. The rest come after the `fixes` that were simulated."""
    simulated = [fix for fix in fixes if fix.simulated]
    renames = list(_renames(subject, loop))
    edits = list(_working(subject, _looser_orders(subject, loop)))
    if not (renames or simulated or edits):
        edits = list(_working(subject, _forgetting(subject, loop)))
    return (*renames, *simulated, *edits, *(fix for fix in fixes if not fix.simulated))


def _working(subject: Subject, remedies: list[Remedy]) -> Iterator[Fix]:
    for remedy in remedies[:_MOST_OF_A_KIND]:
        if trial := _passing(subject, remedy):
            yield subject.editor.confirmed(remedy.untried, trial.draft, _CLEAN)


def _passing(subject: Subject, remedy: Remedy) -> Trial | None:
    trial = subject.editor.attempt(*remedy.amendments)
    return trial if trial and trial.is_sound and not trial.has_cycle else None


def _looser_orders(subject: Subject, loop: Loop) -> list[Remedy]:
    graph, first_plan = subject.workspace.graph, FirstPlan(subject)
    remedies = []
    for source, edge in loop.configured:
        holder, reference = graph.node(source).address, edge.reference
        if reference and reference.via == "depends_on" and not first_plan.reads_that_need(holder, reference.target):
            summary = (
                f"Take {reference.target} out of the depends_on of {holder}{at(reference)}. To keep the order, pass it "
                "a value from what it waits for."
            )
            remedies.append(
                Remedy("drop-reference", summary, (holder,), [DropListed(source, frozenset([reference.target]))])
            )
    return remedies


def _renames(subject: Subject, loop: Loop) -> Iterator[Fix]:
    """A block that goes while a new one of its type comes is a rename, if the object fits the new block as it is."""
    workspace = subject.workspace
    new = [block for block in workspace.graph.blocks if block not in workspace.stored.objects]
    pairs = [(old, block) for old in _removed(subject, loop) for block in new if _kind(block) == _kind(old)]
    for old, block in pairs[:_MOST_OF_A_KIND] if subject.planner else ():
        summary = f"If {block}{at(workspace.graph.origin(block))} is {old} under a new name, say so in a moved block."
        remedy = Remedy("add-moved", summary, (block, old), [Rename(block, old)])
        if (trial := _passing(subject, remedy)) and trial.proposal:
            actions = {item.action for item in trial.proposal.changes.planned if item.block == block}
            if actions.isdisjoint(DESTROYING):
                yield subject.editor.confirmed(remedy.untried, trial.draft, f"The object is kept. {_CLEAN}")


def _forgetting(subject: Subject, loop: Loop) -> list[Remedy]:
    if not subject.workspace.engine.behaviour.has_removed_blocks:
        return []
    summary = "Let a removed block forget {}, and then delete the real object yourself."
    return [Remedy("add-removed", summary.format(old), (old,), [Forget(old)]) for old in _removed(subject, loop)]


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
