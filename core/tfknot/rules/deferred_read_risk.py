"""`deferred-read-risk`: a future change would defer a read on which resources rest."""

import functools
import operator
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tfknot.formats.addresses import is_managed, resource_type
from tfknot.formats.model import Block
from tfknot.graph.deferral import Wait
from tfknot.graph.flow import REPETITION, TRIGGER
from tfknot.graph.knowledge import likely_forces_replacement
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Step, finding_id
from tfknot.rules.deferred_chains import cause_of, deferral_link, value_link
from tfknot.rules.fixes.undefer import read_at_plan_time
from tfknot.wording import listed

_SHOWN_LINKS = 8


class _Use(NamedTuple):
    source: Block
    block: Block
    argument: str

    @property
    def harm(self) -> int:
        """2 fails the plan, 1 likely replaces, and 0 likely updates in place."""
        if self.argument == REPETITION:
            return 2
        return int(
            is_managed(self.block)
            and (self.argument == TRIGGER or likely_forces_replacement(resource_type(self.block), self.argument))
        )


def find(workspace: Workspace, already_reported: Collection[str]) -> Iterator[Finding]:
    graph, stored = workspace.graph, workspace.stored
    # With a state, blocks that have no instances are neither triggers nor victims.
    existing = {*stored.objects, *stored.data} if workspace.state.objects else set(graph.blocks)
    existing_bits = graph.bits(existing)
    groups: dict[str, dict[Block, Wait]] = defaultdict(dict)
    for read, waits in workspace.deferral.waits.items():
        # An explicit depends_on says more than a reference does.
        for wait in sorted(waits, key=lambda wait: wait.kind == "reference"):
            if read in existing and wait.blocks & existing_bits and wait.holder not in already_reported:
                groups[wait.holder].setdefault(read, wait)

    for key, reads in groups.items():
        uses = {read: found for read in reads if (found := _uses(workspace, read, existing))}
        if uses:
            yield _finding(workspace, key, reads, uses, existing_bits)


def _uses(workspace: Workspace, read: Block, existing: set[Block]) -> list[_Use]:
    """The arguments that the read's result reaches, also through further reads and likely replacements."""
    found = []
    seen, pending = {read}, [read]
    while pending:
        source = pending.pop(0)
        for block, argument in workspace.flow.consumers.get(source, ()):
            use = _Use(source, block, argument)
            if block not in existing and argument != REPETITION:
                continue
            if is_managed(block) or use.harm:
                found.append(use)
            if block not in seen and (use.harm == 1 or not is_managed(block)):
                seen.add(block)
                pending.append(block)
    return found


def _finding(
    workspace: Workspace, key: str, waits: dict[Block, Wait], uses: dict[Block, list[_Use]], existing: int
) -> Finding:
    graph = workspace.graph
    harm = {read: max(use.harm for use in found) for read, found in uses.items()}
    worst = max(harm.values())
    reads = sorted((read for read in uses if harm[read] or not worst), key=harm.__getitem__, reverse=True)
    wait = waits[reads[0]]
    held = functools.reduce(
        operator.or_, (other.blocks for other in workspace.deferral.waits[reads[0]] if other.holder == key)
    )
    triggers = sorted(
        graph.blocks_in(held & existing),
        key=lambda block: (not graph.bit(block) & wait.blocks, -len(graph.dependencies(block)), block),
    )
    shown = sorted(
        dict.fromkeys(use for read in reads for use in uses[read] if use.harm or not worst),
        key=lambda use: use.harm < 2,
    )
    victims = list(dict.fromkeys(use.block for use in shown if use.harm == worst))
    result = (
        f"show an update in place for {listed(victims)}",
        f"likely replace {listed(victims)}",
        f"fail the plan at the count or for_each of {listed(victims)}",
    )[worst]
    consequences = ("likely an update in place", "which likely forces replacement", "which must be known to plan")
    links = [
        value_link(workspace, use.source, use.block, use.argument, consequences[use.harm])
        for use in shown[:_SHOWN_LINKS]
    ]
    return Finding(
        id=finding_id("deferred-read-risk", key),
        rule="deferred-read-risk",
        severity="warning" if worst else "info",
        summary=f"Any change to {listed(triggers, 1, 'or')} would defer the read of {listed(reads, 2)}, and {result}.",
        why=(
            f"The read waits for apply whenever such a change is pending, because {cause_of(wait)}. Its result is "
            "then unknown in the plan."
        ),
        addresses=tuple(dict.fromkeys((*reads, *(use.block for use in shown), *triggers[:20]))),
        fixes=read_at_plan_time(workspace, wait, reads, triggers, "Such a change no longer defers the read."),
        scenario=(Step("update", triggers[0]),),
        chain=(deferral_link(workspace, triggers[0], reads[0], wait), *links),
    )
