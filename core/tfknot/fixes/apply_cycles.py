"""Ways out of a cycle in the apply graph."""

import dataclasses
import shlex
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from tfknot.addrs import Resource, resource_type
from tfknot.engine import NEWEST_MEASURED
from tfknot.fixes.base_first import catching_up
from tfknot.fixes.first_plan import FirstPlan
from tfknot.fixes.in_steps import in_steps
from tfknot.fixes.moved_blocks import add_moved
from tfknot.fixes.verifier import NO_CYCLE_REMAINS, Candidate, Verifier, advice, at, breaks_nothing, passes
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.apply.cycles import CyclePath
from tfknot.graph.apply.nodes import blocks_with
from tfknot.graph.changes.alternatives import as_if_inherited
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.changes.targets import moves
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.edges import Edge, Why
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.cycles import ApplyCycle, find_cycle
from tfknot.planning.edits.ordering import DropListed, SetCreateBeforeDestroy
from tfknot.planning.result import PlanResult
from tfknot.providers.knowledge import likely_collides
from tfknot.report import Fix
from tfknot.wording import listed

_MOST_FORGOTTEN = 5
_MOST_CYCLES = 10
_MOST_DROPPED = 2
_ALWAYS_ADVISED = (patterns.ACTION, patterns.CHECK, patterns.DESTROY_PROVISIONER, patterns.MUTUAL)


class ApplyCycleFixes:
    """Finds fixes for each cycle of one apply graph. The graph rules most candidates out before they are verified."""

    def __init__(self, verifier: Verifier, cycle: ApplyCycle) -> None:
        self._verifier = verifier
        self._cycle = cycle
        self._workspace = cycle.graph.workspace
        self._changes = cycle.graph.changes
        self._scenario = dataclasses.replace(verifier.result.scenario, dependents=cycle.dependents)
        self._cycle_paths = 0

    def fixes(self, cycle_path: CyclePath) -> list[Fix]:
        self._cycle_paths += 1
        # Each search builds the whole graph again, and only the steps are a way out of many cycles at once.
        is_affordable = self._cycle_paths <= _MOST_CYCLES
        searches = (self._add_create_before_destroy, self._drop_create_before_destroy, self._upgrade)
        found = [self._in_steps, *(search(cycle_path) for search in searches if is_affordable)]
        offered = [fix for fix in found if fix]
        if offered and cycle_path.pattern not in _ALWAYS_ADVISED:
            return offered
        general = advice_for(self._workspace.graph, cycle_path.pattern, cycle_path.configured)
        return [*offered, general, *(self._edit_state(cycle_path) if is_affordable and not offered else ())]

    def for_proposed_change(self, cycle_path: CyclePath) -> list[Fix]:
        """A rename goes early, as it spares the destroy. A looser order comes last but for general advice."""
        (first, last), fixes = self._catching_up, self.fixes(cycle_path)
        general = [fix for fix in fixes if fix.kind in ("advice", "edit-state")]
        moved, ends_cycle = self._verifier.shared(add_moved)
        renames = [moved] if moved and ends_cycle else []
        looser = self._verifier.working(self._drop_depends_on(cycle_path))
        return [*first, *renames, *(fix for fix in fixes if fix not in general), *looser, *general, *last]

    @cached_property
    def _catching_up(self) -> tuple[list[Fix], list[Fix]]:
        return catching_up(self._verifier, self._cycle)

    @cached_property
    def _in_steps(self) -> Fix | None:
        return in_steps(self._verifier, self._cycle, self._scenario)

    def _effect(self, changes: ChangeSet, cycle_path: CyclePath, workspace: WorkspaceGraph | None = None) -> str | None:
        return self._described(find_cycle(workspace or self._workspace, changes), cycle_path)

    def _described(self, left: ApplyCycle | None, cycle_path: CyclePath) -> str | None:
        """None unless the cycle is gone and no other has appeared."""
        if left is None:
            return NO_CYCLE_REMAINS
        other_cycles = (nodes for nodes in self._cycle.outcome.cycles if nodes is not cycle_path.cycle_nodes)
        others = {node.name for nodes in other_cycles for node in nodes}
        is_gone = {node.name for node in left.outcome.nodes} <= others.difference(cycle_path.blocks)
        return "This cycle is gone, but others remain." if is_gone else None

    def _add_create_before_destroy(self, cycle_path: CyclePath) -> Fix | None:
        if cycle_path.pattern is not patterns.CREATE_BEFORE_DESTROY:
            return None
        for nodes in (cycle_path.nodes, cycle_path.cycle_nodes):
            destroying_first = blocks_with("delete-create", nodes)
            passing_on = (block for block in destroying_first if self._passes_setting_on(block))
            inherited = self._workspace.upstream(passing_on, self._changes.cut)
            blocks = [block for block in destroying_first if block not in inherited] or list(destroying_first)
            summary = (
                f"Set create_before_destroy on {listed(blocks)}. The old and the new object must be able to exist "
                "together."
            )
            edit = SetCreateBeforeDestroy(tuple(blocks), True)
            if blocks and (fix := self._with_setting("add-create-before-destroy", summary, edit, cycle_path)):
                return fix
        return None

    def _passes_setting_on(self, block: Resource) -> bool:
        """A state lists indirect dependencies too, and the way to them may lead through a resource that is removed."""
        return self._workspace.knows(block) or self._changes.cut.isdisjoint(self._workspace.dependencies(block))

    def _drop_create_before_destroy(self, cycle_path: CyclePath) -> Fix | None:
        workspace = self._workspace
        replaced = list(filter(workspace.knows, blocks_with("create-delete", cycle_path.nodes)))
        if not replaced:
            return None
        users = (name for name in workspace.create_before_destroy.declaring if name not in self._changes.cut)
        blocks = [user for user in users if any(user == name or workspace.depends_on(user, name) for name in replaced)]
        # No module's authors would take a setting out for one caller's apply.
        if not blocks or not all(map(workspace.ownership.is_own, blocks)):
            return None
        summary = (
            f"Remove create_before_destroy from {listed(blocks)} for this apply. The old object is then destroyed "
            "before the new one exists."
        )
        edit = SetCreateBeforeDestroy(tuple(blocks), False)
        return self._with_setting("drop-create-before-destroy", summary, edit, cycle_path)

    def _with_setting(self, kind: str, summary: str, edit: SetCreateBeforeDestroy, cycle_path: CyclePath) -> Fix | None:
        workspace, changes = self._workspace, self._changes
        expected = self._effect(edit.in_changes(workspace, changes), cycle_path)
        if expected is None or (edit.value and self._collides(edit.affected(workspace, changes))):
            return None

        def test(after: PlanResult) -> str | None:
            return expected if passes(after) else self._described(after.apply_cycle or self._cycle, cycle_path)

        return self._verifier.verify(Candidate(kind, summary, edit.blocks, [edit], steps=[self._scenario], test=test))

    def _collides(self, create_before_destroy: set[Resource]) -> bool:
        """Only a plan says why an object is replaced, and so whether the new one has another name."""
        declarations = self._workspace.graph.declarations
        for item in self._verifier.result.resource_changes:
            if item.action == "delete-create" and item.block in create_before_destroy and item.block in declarations:
                forcing = set(item.forced_by)
                if likely_collides(resource_type(item.block), declarations[item.block].arguments, forcing):
                    return True
        return False

    def _upgrade(self, cycle_path: CyclePath) -> Fix | None:
        engine = self._workspace.engine
        if engine.behaviour.fully_modelled or cycle_path.pattern is patterns.DESTROY_PROVISIONER:
            return None
        # A current engine stores the create_before_destroy that these objects would have inherited.
        changes = as_if_inherited(self._changes)
        if self._effect(changes, cycle_path, self._workspace.with_engine(NEWEST_MEASURED)) is None:
            return None
        # Only 0.13 can give the providers of an older state their registry addresses.
        route = "" if engine.behaviour.providers_have_sources else ", going through 0.13 first,"
        # Another engine can be tried on the same changes, but not on what it would store when it applies.
        can_be_tried = changes == self._changes and not self._verifier.planner.has_values
        candidate = Candidate(
            "upgrade",
            f"Upgrade to {NEWEST_MEASURED}{route} and apply the old configuration once with it.",
            steps=[dataclasses.replace(self._scenario, engine=NEWEST_MEASURED)] if can_be_tried else [],
            test=lambda after: self._described(after.apply_cycle, cycle_path),
            untried_effect="Not simulated: tfknot assumes what that apply writes to the state.",
        )
        return self._verifier.verify(candidate)

    def _drop_depends_on(self, cycle_path: CyclePath) -> Iterator[Candidate]:
        result = self._verifier.result

        def test(after: PlanResult) -> str | None:
            return NO_CYCLE_REMAINS if breaks_nothing(result, after) and not after.has_cycle else None

        entries = [(source, edge.reference) for source, edge in cycle_path.configured if edge.reference]
        for source, entry in [item for item in entries if item[1].via == "depends_on"][:_MOST_DROPPED]:
            holder = result.workspace.graph.node(source).address
            summary = (
                f"Remove {entry.target} from the depends_on of {holder}{at(entry)}. If the order matters, refer only "
                "to the attribute or output that is needed."
            )
            if result.workspace.shows_references and not FirstPlan(result).reads_that_need(holder, entry.target):
                edit = DropListed(source, frozenset([entry.target]))
                yield Candidate("drop-reference", summary, (holder,), [edit], test=test, needs_proof=True)

    def _edit_state(self, cycle_path: CyclePath) -> list[Fix]:
        for block in blocks_with("delete", cycle_path.nodes)[:_MOST_FORGOTTEN]:
            taken = [item for item in self._changes.planned if item.block == block and item.action == "delete"]
            rest = tuple(item for item in self._changes.planned if item not in taken)
            if self._effect(replace(self._changes, planned=rest), cycle_path):
                return [self._forget(taken)]
        return []

    def _forget(self, taken: list[Planned]) -> Fix:
        command = self._workspace.engine.command
        as_stored = {new: old for old, new in moves(self._workspace, self._verifier.result.plan)}
        planned = (address for item in taken for address in item.addresses)
        addresses = tuple(str(as_stored.get(address, address)) for address in planned)
        summary = f"Back up the state, remove {listed(addresses)} from it, and delete the real infrastructure by hand."
        commands = (f"{command} state pull > backup.tfstate", f"{command} state rm {shlex.join(addresses)}")
        return Fix(kind="edit-state", summary=summary, addresses=addresses, commands=commands)


def advice_for(graph: ConfigurationGraph, pattern: patterns.Pattern, edges: Iterable[tuple[str, Edge]]) -> Fix:
    """The general advice for this kind of cycle, with the resource that it is for where the edges show one."""
    for source, edge in edges:
        node, reference = graph.node(source), edge.reference
        if pattern is patterns.DESTROY_PROVISIONER and reference and reference.via == "destroy-provisioner":
            lead = f"The provisioner of {node.address}{at(reference)} refers to {reference.target}."
        elif pattern is patterns.ACTION and edge.why is Why.ACTION_FIRST:
            lead = f"{node.address}{at(graph.origin(source))} triggers an action before its change."
        else:
            continue
        authors = Ownership(graph.configuration).remote_call(node.address)
        return replace(advice(f"{lead} {pattern.advice}"), addresses=(node.address,), for_authors_of=authors)
    return advice(pattern.advice)
