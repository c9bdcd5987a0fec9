"""Ways to keep an object that a change would destroy."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from tfknot.addrs import Resource, is_within
from tfknot.fixes.verifier import Candidate, Verifier, actions_of, advice, breaks_nothing, passes
from tfknot.grouping import unique
from tfknot.model import DESTROYING, ResourceChange
from tfknot.planning.edits.relocating import AddRemoved
from tfknot.planning.planner import SavedPlanner
from tfknot.planning.result import PlanResult
from tfknot.readers.hidden_keys import is_hidden, keys_of
from tfknot.report import Fix
from tfknot.wording import counted, listed

_MOST_COMMANDS = 10
_MOST_PATCHED = 10


def ways_to_keep(changes: Sequence[ResourceChange], removed: tuple[Resource, ...], verifier: Verifier) -> Iterator[Fix]:
    """`changes` are those of one resource. One patch serves all the `removed`, which `forgettable` picks."""
    first, result = changes[0], verifier.result
    if first.deposed or result.changes.destroy or result.scenario.is_what_if:
        return
    if first.action != "delete":
        yield from _against_replacement(changes, result)
    elif first.block in removed[:_MOST_PATCHED]:
        if verifier.patch_writer is None:
            # The edit alters no value, so only the text of a patch is worth a second prediction.
            verifier = verifier.about(result, SavedPlanner(result))
        yield from verifier.working([_removed_blocks(removed, result)])
    elif first.block in removed:
        summary = f"If you only want to stop managing it here, add a `removed` block, as for {removed[0]}."
        yield Fix(kind="removed", summary=summary)
    else:
        typable = (item.address for item in changes if not any(map(is_hidden, keys_of(item.address))))
        commands = [f"{result.workspace.engine.command} state rm {shlex.quote(str(item))}" for item in typable]
        summary = "If you only want to stop managing it here, remove it from the state before the apply."
        yield Fix(kind="forget", summary=summary, commands=tuple(commands) if len(commands) <= _MOST_COMMANDS else ())


def _against_replacement(changes: Sequence[ResourceChange], result: PlanResult) -> Iterator[Fix]:
    first = changes[0]
    if first.reason == "replace_because_tainted":
        yield advice(f"If the object is healthy, run `{result.workspace.engine.command} untaint`.")
    elif names := unique(name for change in changes for name in change.forced_by):
        arguments = listed(f"`{name}`" for name in names)
        is_unknown = any(item.unknown for change in changes for item in change.forcing)
        keep = f"Keep {arguments} unchanged{', and known while the plan is made' if is_unknown else ''}."
        yield advice(
            f"{keep} Or add a second resource with the new settings, copy the data over, and remove this one in a "
            "later change."
        )
    elif first.alternatives:
        yield advice(f"Run `{result.workspace.engine.command} plan` to see whether it is replaced.")


def forgettable(blocks: Iterable[Resource], result: PlanResult) -> tuple[Resource, ...]:
    """A `removed` block names a whole resource that is no longer declared, and must not contradict another."""
    workspace = result.workspace
    if not workspace.engine.behaviour.has_removed_blocks:
        return ()
    gone = (block for block in blocks if block in workspace.orphans)
    return tuple(block for block in gone if not any(is_within(block, name) for name in workspace.graph.forgets))


def _removed_blocks(blocks: tuple[Resource, ...], before: PlanResult) -> Candidate:
    def test(after: PlanResult) -> str | None:
        destroyed = [block for (block, _, _), action in actions_of(after).items() if action in DESTROYING]
        if not (passes(after) and breaks_nothing(before, after) and set(blocks).isdisjoint(destroyed)):
            return None
        rest = f"{counted(len(destroyed), 'other object')} still" if destroyed else "nothing"
        return f"The plan then removes {listed(blocks)} from the state, with {rest} destroyed."

    summary = f"To remove {listed(blocks)} from the state without destroying anything, add a `removed` block."
    return Candidate("removed", summary, blocks, [AddRemoved(blocks)], test=test, edits_caller=True)
