"""Ways to let a data source be read at plan time."""

from collections.abc import Collection, Sequence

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
    graph = workspace.graph
    pending = graph.bits(triggers)
    place = position(wait.reference) or graph.origin(wait.holder)
    at = f" ({place})" if place else ""
    names = listed(reads)

    def offer(kind: str, summary: str, remaining: list[Wait]) -> Fix:
        holders = list(dict.fromkeys(other.holder for other in remaining if other.blocks & pending))
        effect = f"Not enough alone: the read also waits because of {listed(holders)}." if holders else gain
        return Fix(kind=kind, summary=summary, simulated=True, effect=effect, addresses=(wait.holder,))

    waits = [other for read in reads for other in workspace.deferral.waits.get(read, ())]
    others = [other for other in waits if (other.kind, other.holder) != (wait.kind, wait.holder)]
    if wait.kind == "module":
        at_root = [other for other in waits if other.kind != "module"]
        return (
            offer(
                "replace-depends-on",
                f"Drop depends_on from {wait.holder}{at}. Pass the value that it really needs as an argument.",
                others,
            ),
            offer("move-read", f"Move {names} to the root module, and pass the result in as a variable.", at_root),
        )
    if wait.kind == "depends_on":
        return (offer("replace-depends-on", f"Drop depends_on from {wait.holder}{at}.", others),)
    if wait.kind == "condition":
        return (
            offer(
                "move-condition",
                f"Move the condition of {wait.holder}{at} to a check block, or to the resource that uses the value.",
                others,
            ),
        )
    target = wait.reference.target if wait.reference else "the resource"
    summary = (
        f"Take the value from {target} itself in place of {wait.holder}{at}, or pass the argument to the read "
        "through a local value."
    )
    return (offer("use-resource", summary, others),)
