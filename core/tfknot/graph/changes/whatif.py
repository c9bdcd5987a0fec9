"""The changes that a plan would hold, had someone asked for them. This redoes the engine's refresh step."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tfknot.addrs import (
    Address,
    Key,
    ModuleInstance,
    Resource,
    has_keys,
    is_managed,
    is_within,
    module_path,
    resource_type,
)
from tfknot.errors import InputError
from tfknot.graph.changes.change_set import FORGETTING, ChangeSet, Planned
from tfknot.graph.changes.refresh import Refresh
from tfknot.graph.changes.spread import Instances, deferred, stored_instances, united, users
from tfknot.graph.changes.targeting import Targets
from tfknot.graph.configuration.flow import REPETITION, TRIGGER
from tfknot.graph.state.suggestions import did_you_mean
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import K, grouped, unique
from tfknot.model import Action, Objects
from tfknot.providers.knowledge import is_never_updated, unsettled_by, updates_in_place

Effect = Literal["update", "replace", "remove"]
Dependents = Literal["replace", "update", "unchanged"]
ASSUMPTIONS: tuple[Dependents, ...] = ("replace", "update", "unchanged")
_STRENGTH = {None: 0, "update": 1, "replace": 2, "remove": 3}


class AssumedChange(NamedTuple):
    """One change that a user asks about, such as the replacement of a resource or the removal of a module."""

    effect: Effect
    address: Address


def what_if_of(effect: Effect, name: str) -> AssumedChange:
    """For a whole block, or a whole module by its path."""
    return AssumedChange(effect, Address.whole(name))


def removes_module(edits: Iterable[AssumedChange], module: str) -> bool:
    """Whether they remove this module instance whole."""
    removed = (edit.address for edit in edits if edit.effect == "remove" and not edit.address.resource)
    return any(address.covers_module(module) for address in removed)


def check_what_ifs(workspace: WorkspaceGraph, edits: Iterable[AssumedChange]) -> None:
    for edit in edits:
        objects = (item for block in _blocks(workspace, edit.address) for item in workspace.stored.objects[block])
        if not any(edit.address.covers(item.block, item.module, key) for item in objects for key in item.keys):
            hint = did_you_mean(workspace.stored, str(edit.address))
            raise InputError(
                f"cannot {edit.effect} {edit.address}, which matches no managed instance in the state{hint}"
            )


def simulate(
    workspace: WorkspaceGraph, edits: Sequence[AssumedChange], dependents: Dependents, *, cuts: bool = True
) -> ChangeSet:
    """Also holds what the next plan does unasked: removing orphans and deposed objects, and reading checks.

    `cuts` takes a block or module that is removed whole out of the configuration too.
    """
    return _WhatIf(workspace, edits, dependents, cuts).changes()


def replacing(workspace: WorkspaceGraph, block: Resource) -> ChangeSet:
    """The most that one replacement can take along, and nothing that is pending anyway."""
    return _WhatIf(workspace, [what_if_of("replace", block)], "replace", cuts=False).own_changes()


def destroy_all(workspace: WorkspaceGraph, *, pending_changes: bool) -> ChangeSet:
    """With `pending_changes`, the refresh keeps stored dependencies beside the configured ones."""
    refresh = Refresh(workspace.graph, workspace.engine)
    planned = []
    for item, keys, deposed in _instances(workspace, workspace.stored.objects):
        dependencies = _refreshed(workspace, refresh, item, changing=pending_changes)
        is_kept = workspace.graph.is_forgotten(item, is_declared=True)
        action: Action = "forget" if is_kept else "delete"
        planned.append(Planned(item.block, item.module, item.provider, keys, action, dependencies, deposed=deposed))
    return ChangeSet((*planned, *_lone_deposed(workspace)), destroy=True)


def _blocks(workspace: WorkspaceGraph, address: Address) -> list[Resource]:
    names = [address.block] if address.resource else workspace.module_contents.get(address.block, [])
    return [Resource(name) for name in names if name in workspace.stored.objects]


def _refreshed(workspace: WorkspaceGraph, refresh: Refresh, item: Objects, changing: bool) -> tuple[Resource, ...]:
    return refresh.dependencies(item, changing=changing) if workspace.knows(item.block) else item.dependencies


def _instances(
    workspace: WorkspaceGraph, blocks: Iterable[Resource]
) -> Iterator[tuple[Objects, tuple[Key, ...], tuple[str, ...]]]:
    """Current objects, split by the deposed objects that they have."""
    deposed_keys = workspace.stored.deposed_keys
    for block in blocks:
        for item in workspace.stored.objects.get(block, ()):
            if not deposed_keys:
                yield item, item.keys, ()
                continue
            groups = grouped((deposed_keys.get((block, item.module, key), ()), key) for key in item.keys)
            yield from ((item, tuple(keys), deposed) for deposed, keys in groups.items())


def _lone_deposed(workspace: WorkspaceGraph) -> Iterator[Planned]:
    """Deposed objects whose instance has no current object."""
    for item in workspace.stored.deposed:
        current = workspace.stored.objects.get(item.block, ())
        if not any(other.module == item.module and item.keys[0] in other.keys for other in current):
            dependencies = workspace.graph.dependencies(item.provider)
            yield Planned(
                item.block, item.module, item.provider, item.keys, "no-op", dependencies, deposed=(item.deposed,)
            )


def _widen(found: dict[K, Instances], name: K, instances: Instances) -> bool:
    """Add instances to those that are found under a name, and say whether any is new."""
    before = found.get(name, frozenset())
    if (after := united(before, instances)) == before:
        return False
    found[name] = after
    return True


class _WhatIf:
    def __init__(
        self, workspace: WorkspaceGraph, edits: Sequence[AssumedChange], dependents: Dependents, cuts: bool
    ) -> None:
        self._workspace = workspace
        self._dependents = dependents
        self._refresh = Refresh(workspace.graph, workspace.engine)
        self._edits: dict[Resource, list[AssumedChange]] = defaultdict(list)
        self._cut: set[str] = set(workspace.orphans)
        for edit in edits:
            for block in _blocks(workspace, edit.address):
                self._edits[block].append(edit)
            if cuts and edit.effect == "remove" and not has_keys(str(edit.address)):
                name = edit.address.block
                self._cut.update([name] if edit.address.resource else workspace.module_contents[name])
        self._no_longer_inheriting = workspace.create_before_destroy.lost_without(self._cut) if self._cut else set()
        self._followers: dict[Resource, dict[Effect, Instances]] = {}
        self._reads: dict[Resource, Instances] = {}
        self._follow_configuration()
        self._follow_stored_dependencies(edits)

    def changes(self) -> ChangeSet:
        workspace = self._workspace
        unasked = (item.block for item in (*workspace.stored.deposed, *workspace.stored.tainted))
        planned = []
        blocks = unique((*self._edits, *self._followers, *workspace.orphans, *unasked))
        for item, keys, deposed in _instances(workspace, blocks):
            for effect, members in self._effects(item, keys).items():
                if effect or deposed:
                    planned.append(self._plan(item, members, effect, deposed))
        planned += _lone_deposed(workspace)
        for read in (*self._reads, *workspace.check_reads):
            if read not in self._cut:
                planned += self._plan_read(read)
        removed = (item.module for item in planned if removes_module(self._edits.get(item.block, ()), item.module))
        return ChangeSet(tuple(planned), cut=frozenset(self._cut), removed_modules=frozenset(removed))

    def own_changes(self) -> ChangeSet:
        objects = self._workspace.stored.objects
        effects = {block: max(found, key=_STRENGTH.__getitem__) for block, found in self._followers.items()}
        effects |= {block: edits[0].effect for block, edits in self._edits.items()}
        planned = [self._plan(item, item.keys, effects[block], ()) for block in effects for item in objects[block]]
        return ChangeSet((*planned, *(item for read in self._reads for item in self._plan_read(read))))

    def _follow_configuration(self) -> None:
        workspace = self._workspace
        if not workspace.shows_references:
            return
        # With each block, the attributes that change too; None for all. An update in place mostly keeps them.
        pending: list[tuple[Resource, Instances, Collection[str] | None]] = []
        for block, found in self._edits.items():
            by_kind = grouped((edit.effect == "update", edit) for edit in found)
            for is_update, edits in sorted(by_kind.items(), reverse=True):
                pending.append((block, self._edited(block, edits), () if is_update else None))
        updated: dict[tuple[Resource, str], Instances] = {}
        while pending:
            block, changing, attributes = pending.pop()
            waiting = workspace.deferral.deferred_by.get(block, ())
            reads = [(read, deferred(workspace, block, changing, read)) for read in waiting]
            for consumer, argument in self._reached(block, attributes):
                reached = users(workspace, block, changing, consumer, argument)
                if not is_managed(consumer):
                    reads.append((consumer, reached))
                elif self._dependents != "unchanged" and self._stays_in_place(consumer, argument):
                    self._add_follower(consumer, "update", reached)
                    if consumer in self._followers and _widen(updated, (consumer, argument), reached):
                        pending.append((consumer, reached, unsettled_by(resource_type(consumer), argument)))
                elif self._add_follower(consumer, "replace" if argument == TRIGGER else self._dependents, reached):
                    pending.append((consumer, reached, None))
            if block not in self._cut:
                pending += [(read, reached, None) for read, reached in reads if self._defer(read, reached)]

    def _edited(self, block: Resource, edits: Sequence[AssumedChange]) -> Instances:
        if any(not has_keys(str(edit.address)) for edit in edits):
            return None
        targets = Targets([edit.address for edit in edits])
        return frozenset(item for item in stored_instances(self._workspace, block) if targets.cover(block, *item))

    def _reached(self, block: Resource, changed: Collection[str] | None) -> Iterator[tuple[Resource, str]]:
        flow = self._workspace.flow
        for consumer, argument in flow.affected_by(block):
            if argument == REPETITION or consumer in self._cut:
                continue
            takes_any = changed is None or argument == TRIGGER
            if takes_any or (changed and not flow.taken(consumer, argument, block).isdisjoint(("", *changed))):
                yield consumer, argument

    def _stays_in_place(self, block: Resource, argument: str) -> bool:
        return updates_in_place(resource_type(block), argument, self._workspace.graph.declarations[block].arguments)

    def _defer(self, read: Resource, instances: Instances) -> bool:
        """Whether that is news. A check's read is planned apart."""
        workspace = self._workspace
        is_read = read in workspace.stored.data and not workspace.graph.declarations[read].check
        return is_read and _widen(self._reads, read, instances)

    def _follow_stored_dependencies(self, edits: Sequence[AssumedChange]) -> None:
        workspace = self._workspace
        if not workspace.undeclared:
            return
        starts = [block for block, found in self._edits.items() if any(edit.effect != "update" for edit in found)]
        direct = [other for block in (*starts, *self._followers) for other in workspace.stored.dependents(block)]
        confines = [edit.address for edit in edits] if all(has_keys(edit.address.module) for edit in edits) else []
        for block in workspace.stored.closure(direct):
            if block in workspace.undeclared:
                self._add_follower(block, self._dependents, self._confined(block, confines))

    def _confined(self, block: Resource, confines: Sequence[Address]) -> Instances:
        """With only a state to go by, a change within some instances of a module leaves its other instances alone."""
        around = [address for address in confines if is_within(block, module_path(address.module))]
        if not around:
            return None
        instances = stored_instances(self._workspace, block)
        return frozenset(item for item in instances if any(address.covers_module(item[0]) for address in around))

    def _add_follower(self, block: Resource, effect: Dependents, instances: Instances) -> bool:
        """Whether that is news."""
        if effect == "unchanged" or block not in self._workspace.stored.objects or instances == frozenset():
            return False
        if effect == "update" and is_never_updated(resource_type(block)):
            effect = "replace"
        return _widen(self._followers.setdefault(block, {}), effect, instances)

    def _effects(self, item: Objects, keys: tuple[Key, ...]) -> dict[Effect | None, tuple[Key, ...]]:
        """The strongest of all that happen to each instance."""
        shared: list[Effect | None] = [None]
        by_key: dict[Key, list[Effect]] = defaultdict(list)
        if item.block in self._workspace.orphans:
            shared.append("remove")
        if item.tainted:
            shared.append("replace")
        for effect, address in self._edits.get(item.block, ()):
            if address.covers_module(item.module):
                (shared if address.key is None else by_key[address.key]).append(effect)
        for effect, instances in self._followers.get(item.block, {}).items():
            if instances is None:
                shared.append(effect)
                continue
            for key in (key for key in keys if (item.module, key) in instances):
                by_key[key].append(effect)
        if not by_key:
            return {max(shared, key=_STRENGTH.__getitem__): keys}
        groups = grouped((max((*shared, *by_key[key]), key=_STRENGTH.__getitem__), key) for key in keys)
        return {effect: tuple(members) for effect, members in groups.items()}

    def _plan(self, item: Objects, keys: tuple[Key, ...], effect: Effect | None, deposed: tuple[str, ...]) -> Planned:
        workspace = self._workspace
        action = self._action(item, effect)
        if effect == "remove":
            dependencies, creates_first = item.dependencies, item.create_before_destroy
        else:
            dependencies = _refreshed(workspace, self._refresh, item, changing=effect is not None)
            creates_first = action == "create-delete"
        if action in FORGETTING and not workspace.engine.behaviour.forget_is_ordered:
            deposed = ()
        provider = workspace.graph.providers[item.block] if workspace.knows(item.block) else item.provider
        return Planned(item.block, item.module, provider, keys, action, dependencies, creates_first, deposed)

    def _action(self, item: Objects, effect: Effect | None) -> Action:
        workspace, block = self._workspace, item.block
        if effect == "remove":
            return "forget" if workspace.graph.is_forgotten(item, is_declared=block not in self._cut) else "delete"
        if effect != "replace":
            return effect or "no-op"
        if workspace.graph.declarations[block].skip_destroy if workspace.knows(block) else item.skip_destroy:
            return "create-forget"
        creates_first = workspace.create_before_destroy.applies_to(block) and block not in self._no_longer_inheriting
        return "create-delete" if creates_first else "delete-create"

    def _plan_read(self, read: Resource) -> Iterator[Planned]:
        graph, reached = self._workspace.graph, self._reads.get(read)
        provider, dependencies = graph.providers[read], graph.dependencies(read)
        instances = [(item.module, item.keys) for item in self._workspace.stored.data.get(read, ())]
        for module, stored in instances or [(ModuleInstance(graph.paths[read]), (None,))]:
            if keys := tuple(key for key in stored if reached is None or (module, key) in reached):
                yield Planned(read, module, provider, keys, "read", dependencies, managed=False)
