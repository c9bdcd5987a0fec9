"""Ways out of a cycle in the apply graph."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tfknot.engine import NEWEST_MEASURED
from tfknot.formats.addresses import Address
from tfknot.formats.model import Block
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.nodes import Node
from tfknot.graph.apply.verdict import Outcome, decide
from tfknot.graph.changes.change_set import DESTROYING, ChangeSet
from tfknot.graph.changes.staging import split, targets_for, with_replacement_order
from tfknot.graph.workspace import Workspace
from tfknot.report import Fix
from tfknot.rules.cycles.helpers import patterns
from tfknot.rules.cycles.helpers.loops import Loop
from tfknot.wording import listed

_MOST_STEPS = 4
_MOST_CANDIDATES = 10
_CLEAN = "No cycle remains."


def apply_commands(workspace: Workspace, stages: Sequence[Sequence[Address]], last: str = "apply") -> tuple[str, ...]:
    flags = (" ".join(f"-target={shlex.quote(str(target))}" for target in targets) for targets in stages)
    return (
        *(f"{workspace.engine.command} {last} {targets}" for targets in flags),
        f"{workspace.engine.command} {last}",
    )


class Untangler:
    def __init__(self, workspace: Workspace, changes: ChangeSet, outcome: Outcome) -> None:
        self._workspace = workspace
        self._changes = changes
        self._outcome = outcome
        self._stages = self._stage(changes, outcome, _MOST_STEPS - 1) if not changes.targets else None

    def fixes(self, loop: Loop) -> tuple[Fix, ...]:
        found = [
            self._in_steps(),
            self._add_create_before_destroy(loop),
            self._drop_create_before_destroy(loop),
            self._upgrade(loop),
        ]
        simulated = [fix for fix in found if fix]
        needs_advice = not simulated or loop.pattern in (
            patterns.ACTION,
            patterns.CHECK,
            patterns.DESTROY_PROVISIONER,
            patterns.MUTUAL,
        )
        advice = [Fix(kind="advice", summary=loop.pattern.advice)] if needs_advice else []
        return (*simulated, *advice, *([] if simulated else self._edit_state(loop)))

    def _run(self, changes: ChangeSet) -> Outcome:
        return decide(ApplyGraph(self._workspace, changes))

    def _stage(self, changes: ChangeSet, outcome: Outcome, steps_left: int) -> list[tuple[Address, ...]] | None:
        """Targets for each apply but the last, such that none of the applies has a cycle."""
        partial = None
        for nodes in _first_steps(outcome.knots):
            chosen = {(node.name, node.planned.action) for node in nodes if node.planned}
            targets = targets_for(changes, (item for item in changes.planned if (item.block, item.action) in chosen))
            first, rest = split(self._workspace, changes, targets)
            if not rest.planned or self._run(first).cycle != "no":
                continue
            remaining = self._run(rest)
            if remaining.cycle == "no":
                return [targets]
            if partial is None or sum(map(len, remaining.knots)) < sum(map(len, partial[2].knots)):
                partial = (targets, rest, remaining)
        if partial and steps_left > 1 and (later := self._stage(partial[1], partial[2], steps_left - 1)):
            return [partial[0], *later]
        return None

    def _in_steps(self) -> Fix | None:
        if not self._stages:
            return None
        first = [str(target) for target in self._stages[0]]
        count = ("two", "three", "four")[len(self._stages) - 1]
        return Fix(
            kind="two-steps",
            summary=f"Apply in {count} steps, starting with {listed(first)}.{self._still_in_use(self._stages[0])}",
            simulated=True,
            effect="No step has a cycle.",
            addresses=tuple(first),
            commands=apply_commands(self._workspace, self._stages, "destroy" if self._changes.destroy else "apply"),
        )

    def _still_in_use(self, targets: Sequence[Address]) -> str:
        """A warning where a step destroys what a later one still uses, which only the cloud can allow or refuse."""
        first, rest = split(self._workspace, self._changes, targets)
        destroyed = {item.block for item in first.planned if item.action in DESTROYING}
        for item in rest.planned:
            if item.action == "delete" and (used := sorted(destroyed.intersection(item.dependencies) - {item.block})):
                return f" That destroys {listed(used)} before {item.block}, an order that the cloud may refuse."
        return ""

    def _effect(self, changes: ChangeSet, loop: Loop, workspace: Workspace | None = None) -> str | None:
        """None unless the loop is gone and no other has appeared."""
        outcome = decide(ApplyGraph(workspace or self._workspace, changes))
        if outcome.cycle == "no":
            return _CLEAN
        others = {node.name for knot in self._outcome.knots if knot is not loop.knot for node in knot} - set(
            loop.blocks
        )
        is_gone = all(node.name in others for knot in outcome.knots for node in knot)
        return "This cycle goes; the others remain." if is_gone else None

    def _add_create_before_destroy(self, loop: Loop) -> Fix | None:
        workspace = self._workspace
        for nodes in (loop.nodes, loop.knot) if loop.pattern is patterns.CREATE_BEFORE_DESTROY else ():
            destroying_first = dict.fromkeys(
                node.planned.block for node in nodes if node.planned and node.planned.action == "delete-create"
            )
            inherited = {name for block in destroying_first for name in workspace.dependencies(block)}
            blocks = [block for block in destroying_first if block not in inherited] or list(destroying_first)
            changed = _creating_first(self._changes, {*blocks, *inherited})
            if blocks and (effect := self._effect(changed, loop)):
                summary = (
                    f"Set create_before_destroy on {listed(blocks)}. The old and the new object must be able to "
                    "exist together."
                )
                return Fix(
                    kind="add-create-before-destroy",
                    summary=summary,
                    simulated=True,
                    effect=effect,
                    addresses=tuple(blocks),
                )
        return None

    def _drop_create_before_destroy(self, loop: Loop) -> Fix | None:
        workspace = self._workspace
        dropped: dict[Block, None] = {}
        for node in loop.nodes:
            if node.planned and node.planned.action == "create-delete" and workspace.knows(node.name):
                block = node.planned.block
                dropped.update(
                    (other, None)
                    for other in workspace.create_before_destroy.declaring
                    if other == block or workspace.depends_on(other, block)
                )
        if not dropped:
            return None
        kept = [
            block
            for block in workspace.create_before_destroy.declaring
            if block not in dropped and block not in self._changes.cut
        ]
        creating_first = workspace.upstream(kept, self._changes.cut).union(kept)
        effect = self._effect(with_replacement_order(self._changes, lambda item: item.block in creating_first), loop)
        summary = (
            f"Leave create_before_destroy off {listed(list(dropped))} for this apply. The old object then goes "
            "before the new one exists."
        )
        return (
            Fix(
                kind="drop-create-before-destroy",
                summary=summary,
                simulated=True,
                effect=effect,
                addresses=tuple(dropped),
            )
            if effect
            else None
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
        effect = self._effect(
            replace(self._changes, planned=planned), loop, self._workspace.with_engine(NEWEST_MEASURED)
        )
        summary = f"Upgrade to {NEWEST_MEASURED} and apply the old configuration once with it."
        return Fix(kind="upgrade", summary=summary, simulated=True, effect=effect) if effect else None

    def _edit_state(self, loop: Loop) -> list[Fix]:
        removed = [node.planned.address for node in loop.nodes if node.planned and node.planned.action == "delete"]
        if not removed:
            return []
        command = self._workspace.engine.command
        return [
            Fix(
                kind="edit-state",
                summary=f"Back up the state, take {removed[0]} out of it, and delete the real object by hand.",
                addresses=(removed[0],),
                commands=(f"{command} state pull > backup.tfstate", f"{command} state rm {shlex.quote(removed[0])}"),
            )
        ]


def _creating_first(changes: ChangeSet, blocks: set[Block]) -> ChangeSet:
    return with_replacement_order(changes, lambda item: item.action == "create-delete" or item.block in blocks)


def _first_steps(knots: list[list[Node]]) -> Iterator[list[Node]]:
    """The first few candidates that differ."""
    tried: set[frozenset[tuple[str, str]]] = set()
    for group in _candidates([node for knot in knots for node in knot if node.planned and node.planned.managed]):
        identity = frozenset((node.name, node.planned.action) for node in group if node.planned)
        if group and identity not in tried and len(tried) < _MOST_CANDIDATES:
            tried.add(identity)
            yield group


def _candidates(nodes: list[Node]) -> Iterator[list[Node]]:
    """Dependents before their dependencies, as that is the order in which a cloud lets objects go."""
    deleted = [node for node in nodes if node.planned and node.planned.action in ("delete", "forget")]
    nodes = sorted(nodes, key=lambda node: (-len(node.dependencies), node.name))
    yield [node for node in deleted if node.create_before_destroy]
    yield [node for node in nodes if node.create_before_destroy]
    yield deleted
    yield from ([node] for node in nodes if node.kind == "destroy")
    yield from ([node] for node in reversed(nodes))
