"""Ways to let a data source be read at plan time."""

from collections.abc import Iterator, Mapping, Sequence, Set

from tfknot.formats.addresses import is_within, resource_type
from tfknot.formats.model import Block
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.cycles.helpers.loops import position
from tfknot.wording import listed, verb

_MOST_EDITS = 4

Waits = Mapping[Block, Sequence[Wait]]
"""For each read, every line that defers it."""


def read_at_plan_time(workspace: Workspace, waits: Waits, gain: str) -> Iterator[Fix]:
    """Each fix takes away all of the waits; `gain` says what that wins."""
    by_holder: dict[str, list[Wait]] = {}
    for wait in dict.fromkeys(wait for found in waits.values() for wait in found):
        by_holder.setdefault(wait.holder, []).append(wait)
    # A wait with no blocks is a guess at what the evidence does not show.
    is_simulated = all(wait.blocks for found in waits.values() for wait in found)

    def fix(kind: str, summary: str) -> Fix:
        effect = gain if is_simulated else "Not simulated."
        return Fix(kind=kind, summary=summary, simulated=is_simulated, effect=effect, addresses=tuple(by_holder))

    reads = list(waits)
    twins = {read: twin for read in reads if (twin := looked_up(workspace, read, waits[read]))}
    if len(twins) == len(reads) == 1:
        read = reads[0]
        yield fix(
            "use-resource",
            f"If {read}{_at(workspace.graph.origin(read))} looks up {twins[read]}, use that resource itself and "
            "delete the data source.",
        )
    kinds = {wait.kind for found in by_holder.values() for wait in found}
    yield fix("replace-depends-on" if "module" in kinds else "loosen-read", _edits(workspace, by_holder, kinds))
    if kinds == {"module"} and all(is_within(read, wait.holder) for read in reads for wait in waits[read]):
        has_inputs = any(workspace.graph.references[read] for read in reads)
        yield fix(
            "move-read",
            f"Move {listed(reads)} to the root module, and pass the {verb(reads, 'result', 'results')} in."
            + (" There, refer to resources only through local values." if has_inputs else ""),
        )


def looked_up(workspace: Workspace, read: Block, waits: Sequence[Wait]) -> Block | None:
    """A resource of the read's own type that it waits for by a line of its own, and so likely looks up."""
    own = (block for wait in waits if wait.holder == read for block in workspace.graph.blocks_in(wait.blocks))
    return next((block for block in own if resource_type(block) == resource_type(read)), None)


def _edits(workspace: Workspace, by_holder: dict[str, list[Wait]], kinds: Set[str]) -> str:
    edits = [_edit(workspace, holder, found) for holder, found in list(by_holder.items())[:_MOST_EDITS]]
    if rest := list(by_holder)[_MOST_EDITS:]:
        edits.append(f"Do likewise in {listed(rest)}.")
    if "module" in kinds:
        edits.append("To keep the order, pass the module a value from what it waits for, as an argument.")
    if kinds != {"module"}:
        edits.append("The read then sees things as they are before the apply.")
    return " ".join(edits)


def _edit(workspace: Workspace, holder: str, waits: list[Wait]) -> str:
    at = _at(position(waits[0].reference) or workspace.graph.origin(holder))
    if waits[0].kind == "module":
        return f"Drop depends_on from {holder}{at}."
    kinds = {wait.kind for wait in waits}
    direct = list(dict.fromkeys(wait.target for wait in waits if wait.kind == "reference"))
    edits = {
        "depends_on": "drop depends_on",
        "reference": f"refer to {listed(direct)} through a local value",
        "condition": "move the condition to the resource that uses the value",
    }
    return f"In {holder}{at}, {listed([edit for kind, edit in edits.items() if kind in kinds])}."


def _at(place: str) -> str:
    return f" ({place})" if place else ""
