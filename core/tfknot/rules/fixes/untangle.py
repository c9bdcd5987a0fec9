"""Ways out of a cycle in the apply graph."""

import shlex
from collections.abc import Iterable

from msgspec.structs import replace

from tfknot.engine import NEWEST_MEASURED
from tfknot.formats.addresses import Address, resource_type, split_block
from tfknot.formats.model import Block
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.changes.staging import with_replacement_order
from tfknot.graph.changes.targets import moves
from tfknot.graph.knowledge import likely_collides
from tfknot.graph.workspace import Workspace
from tfknot.patching.ordering import SetCreateBeforeDestroy
from tfknot.report import Fix
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import Loop
from tfknot.rules.fixes.in_steps import in_steps
from tfknot.rules.fixes.rehearsal import UNPLANNED, Rehearsal, outcome_of
from tfknot.wording import listed

_CLEAN = "No cycle remains."
_MOST_FORGOTTEN = 5
_MOST_LOOPS = 10


class Untangler:
    def __init__(
        self, workspace: Workspace, changes: ChangeSet, outcome: Outcome, rehearsal: Rehearsal = UNPLANNED
    ) -> None:
        self._workspace = workspace
        self._changes = changes
        self._outcome = outcome
        self._rehearsal = rehearsal
        self._loops = 0
        self._in_steps = in_steps(workspace, changes, outcome, rehearsal)

    def fixes(self, loop: Loop) -> tuple[Fix, ...]:
        self._loops += 1
        # Each of these builds the whole graph again, and only the steps are a way out of many loops at once.
        is_affordable = self._loops <= _MOST_LOOPS
        remedies = (self._add_create_before_destroy, self._drop_create_before_destroy, self._upgrade)
        found = [self._in_steps, *(remedy(loop) for remedy in remedies if is_affordable)]
        offered = [fix for fix in found if fix]
        needs_advice = not offered or loop.pattern in (
            patterns.ACTION,
            patterns.CHECK,
            patterns.DESTROY_PROVISIONER,
            patterns.MUTUAL,
        )
        advice = [Fix(kind="advice", summary=loop.pattern.advice)] if needs_advice else []
        return (*offered, *advice, *([] if offered or not is_affordable else self._edit_state(loop)))

    def _effect(self, changes: ChangeSet, loop: Loop, workspace: Workspace | None = None) -> str | None:
        return self._described(decide(ApplyGraph(workspace or self._workspace, changes)), loop)

    def _described(self, outcome: Outcome, loop: Loop) -> str | None:
        """None unless the loop is gone and no other has appeared."""
        if outcome.cycle == "no":
            return _CLEAN
        others = {node.name for knot in self._outcome.knots if knot is not loop.knot for node in knot}
        others -= set(loop.blocks)
        is_gone = all(node.name in others for knot in outcome.knots for node in knot)
        return "This cycle goes; the others remain." if is_gone else None

    def _add_create_before_destroy(self, loop: Loop) -> Fix | None:
        for nodes in (loop.nodes, loop.knot) if loop.pattern is patterns.CREATE_BEFORE_DESTROY else ():
            destroying_first = dict.fromkeys(
                node.planned.block for node in nodes if node.planned and node.planned.action == "delete-create"
            )
            passing_on = (block for block in destroying_first if self._passes_flag_on(block))
            inherited = self._workspace.upstream(passing_on, self._changes.cut)
            blocks = [block for block in destroying_first if block not in inherited] or list(destroying_first)
            summary = (
                f"Set create_before_destroy on {listed(blocks)}. The old and the new object must be able to exist "
                "together."
            )
            fix = Fix(kind="add-create-before-destroy", summary=summary, addresses=tuple(blocks))
            if blocks and (tried := self._with_setting(fix, blocks, loop, is_set=True)):
                return tried
        return None

    def _passes_flag_on(self, block: Block) -> bool:
        """A state lists indirect dependencies too, and the way to them may lead through a block that is removed."""
        return self._workspace.knows(block) or self._changes.cut.isdisjoint(self._workspace.dependencies(block))

    def _drop_create_before_destroy(self, loop: Loop) -> Fix | None:
        workspace = self._workspace
        replaced = [
            node.planned.block
            for node in loop.nodes
            if node.planned and node.planned.action == "create-delete" and workspace.knows(node.name)
        ]
        if not replaced:
            return None
        blocks = [
            other
            for other in workspace.create_before_destroy.declaring
            if other not in self._changes.cut
            and any(other == block or workspace.depends_on(other, block) for block in replaced)
        ]
        # No module's authors would take a setting out for one caller's apply.
        if not blocks or not all(map(workspace.ownership.is_own, blocks)):
            return None
        summary = (
            f"Leave create_before_destroy off {listed(blocks)} for this apply. The old object then goes before the "
            "new one exists."
        )
        fix = Fix(kind="drop-create-before-destroy", summary=summary, addresses=tuple(blocks))
        return self._with_setting(fix, blocks, loop, is_set=False)

    def _with_setting(self, fix: Fix, blocks: list[Block], loop: Loop, *, is_set: bool) -> Fix | None:
        """The fix, if setting create_before_destroy on these blocks or taking it off opens the loop."""
        workspace, cut, rehearsal = self._workspace, self._changes.cut, self._rehearsal
        edited = _with_twins(workspace, blocks) - cut
        declaring = edited if is_set else workspace.create_before_destroy.declaring.keys() - edited - cut
        creating_first = workspace.upstream(declaring, cut) | declaring
        changes = with_replacement_order(
            self._changes, lambda item: item.block in creating_first or (is_set and item.action == "create-delete")
        )
        effect = self._effect(changes, loop)
        if effect is None or (is_set and self._collides(creating_first)):
            return None
        fix, editor = workspace.ownership.marked(fix, blocks), rehearsal.editor
        # Blocks in several calls of one module are one piece of text.
        written = {workspace.graph.origin(block) or block: block for block in blocks}.values()
        draft = editor.draft(*(SetCreateBeforeDestroy(block, is_set) for block in written)) if editor else None
        if rehearsal.planner:
            if not (draft and draft.loaded):
                return fix
            (proposal,) = rehearsal.in_turn([rehearsal.request], draft.loaded)
            if (predicted := self._described(outcome_of(proposal), loop)) is None:
                return None
            effect = effect if predicted == _CLEAN else predicted
        return editor.confirmed(fix, draft, effect) if editor and draft else replace(fix, simulated=True, effect=effect)

    def _collides(self, creating_first: set[Block]) -> bool:
        """Only a plan says why an object is replaced, and so whether the new one has another name."""
        plan, declarations = self._rehearsal.plan, self._workspace.graph.declarations
        return any(
            likely_collides(
                resource_type(item.block),
                declarations[item.block].arguments,
                {name for attribute in item.forcing for name in attribute.path[:1]},
            )
            for item in (plan.changes if plan else ())
            if item.action == "delete-create" and item.block in creating_first and item.block in declarations
        )

    def _upgrade(self, loop: Loop) -> Fix | None:
        engine = self._workspace.engine
        if engine.behaviour.fully_modelled or loop.pattern is patterns.DESTROY_PROVISIONER:
            return None
        # A current engine stores the flag that these objects would have inherited.
        creating_first = {
            name for item in self._changes.planned if item.action == "create-delete" for name in item.dependencies
        }
        planned = tuple(
            replace(item, create_before_destroy=True)
            if item.block in creating_first and item.action == "delete"
            else item
            for item in self._changes.planned
        )
        changes = replace(self._changes, planned=planned)
        effect = self._effect(changes, loop, self._workspace.with_engine(NEWEST_MEASURED))
        if effect is None:
            return None
        # Only 0.13 can give the providers of an older state their registry addresses.
        route = "" if engine.behaviour.providers_have_sources else ", by way of 0.13,"
        summary = f"Upgrade to {NEWEST_MEASURED}{route} and apply the old configuration once with it."
        if changes == self._changes and self._rehearsal.planner is None:
            return Fix(kind="upgrade", summary=summary, simulated=True, effect=effect)
        return Fix(kind="upgrade", summary=summary, effect="Not simulated: what that apply stores is assumed.")

    def _edit_state(self, loop: Loop) -> list[Fix]:
        removed = dict.fromkeys(
            node.planned.block for node in loop.nodes if node.planned and node.planned.action == "delete"
        )
        for block in list(removed)[:_MOST_FORGOTTEN]:
            taken = [item for item in self._changes.planned if item.block == block and item.action == "delete"]
            rest = tuple(item for item in self._changes.planned if item not in taken)
            if self._effect(replace(self._changes, planned=rest), loop):
                return [self._forget(taken)]
        return []

    def _forget(self, taken: list[Planned]) -> Fix:
        command = self._workspace.engine.command
        as_stored = {new: old for old, new in moves(self._workspace, self._rehearsal.plan)}
        planned = (Address(item.module, split_block(item.block)[1], key) for item in taken for key in item.keys)
        addresses = [str(as_stored.get(address, address)) for address in planned]
        return Fix(
            kind="edit-state",
            summary=f"Back up the state, take {listed(addresses)} out of it, and delete what is real by hand.",
            addresses=tuple(addresses),
            commands=(f"{command} state pull > backup.tfstate", f"{command} state rm {shlex.join(addresses)}"),
        )


def _with_twins(workspace: Workspace, blocks: Iterable[Block]) -> set[Block]:
    """An edit in a module's file holds for every call of that module."""
    graph = workspace.graph
    found = set(blocks)
    origins = {graph.origin(block) for block in found if split_block(block)[0]} - {""}
    names = {split_block(block)[1] for block in found}
    twins = (block for block in graph.blocks if origins and graph.declarations[block].name in names)
    return found.union(block for block in twins if graph.origin(block) in origins)
