"""Ways to let a data source be read at plan time."""

from collections.abc import Collection, Iterator, Sequence

from tfknot.formats.addresses import resource_type
from tfknot.formats.model import Block
from tfknot.graph.deferral import Wait
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.loops import position
from tfknot.wording import listed


def read_at_plan_time(
    workspace: Workspace, wait: Wait, reads: Sequence[Block], triggers: Collection[Block], gain: str
) -> tuple[Fix, ...]:
    """`gain` says what is won once none of the reads is deferred by the triggers."""
    graph, holder = workspace.graph, wait.holder
    pending = graph.bits(triggers)
    waits = [other for read in reads for other in workspace.deferral.waits.get(read, ()) if other.blocks & pending]
    place = position(wait.reference) or graph.origin(holder)
    at = f" ({place})" if place else ""

    def offer(kind: str, summary: str, remaining: list[Wait]) -> tuple[bool, Fix]:
        holders = list(dict.fromkeys(other.holder for other in remaining))
        effect = f"Not enough alone: the read also waits because of {listed(holders)}." if holders else gain
        return bool(holders), Fix(kind=kind, summary=summary, simulated=True, effect=effect, addresses=(holder,))

    others = [other for other in waits if other.holder != holder]
    if wait.kind == "module":
        at_root = [other for other in waits if other.kind != "module"]
        offers = [
            offer(
                "replace-depends-on",
                f"Drop depends_on from {holder}{at}. Pass the value that it really needs as an argument.",
                others,
            ),
            offer(
                "move-read", f"Move {listed(reads)} to the root module, and pass the result in as a variable.", at_root
            ),
        ]
    else:
        own = [other for other in waits if other.holder == holder]
        rereads = [
            block
            for other in own
            for block in graph.blocks_in(other.blocks & pending)
            if resource_type(block) == resource_type(holder)
        ]
        offers = [offer("use-resource", f"Use {block} itself in place of {holder}{at}.", []) for block in rereads[:1]]
        offers.append(offer("loosen-read", f"In {holder}{at}, {listed(list(_edits(own)))}.", others))
    return tuple(fix for _, fix in sorted(offers, key=lambda found: found[0]))


def _edits(waits: list[Wait]) -> Iterator[str]:
    if any(wait.kind == "depends_on" for wait in waits):
        yield "drop depends_on"
    if direct := list(
        dict.fromkeys(wait.reference.target for wait in waits if wait.kind == "reference" and wait.reference)
    ):
        yield f"refer to {listed(direct)} through a local value"
    if any(wait.kind == "condition" for wait in waits):
        yield "move the condition to the resource that uses the value"
