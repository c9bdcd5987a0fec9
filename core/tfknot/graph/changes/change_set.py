"""A set of planned changes, joined with what the refreshed state holds for each instance."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tfknot.addrs import Address, Key, ModuleInstance, Resource, ResourceInstance, parse_address
from tfknot.graph.census import Census
from tfknot.graph.changes.targeting import InstanceId
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import DESTROYING as DESTROYING
from tfknot.model import Action, Plan, ResourceChange, State

CREATING: frozenset[Action] = frozenset({"create", "read", "update", "delete-create", "create-delete", "create-forget"})
FORGETTING: frozenset[Action] = frozenset({"forget", "create-forget"})
REMOVING: frozenset[Action] = frozenset({"delete", "forget"})
REPLACING: frozenset[Action] = frozenset({"delete-create", "create-delete", "create-forget"})


class Planned(Struct, frozen=True, gc=False):
    """Instances of one resource, in one module instance, to which the same thing happens."""

    block: Resource
    module: ModuleInstance
    provider: str
    keys: tuple[Key, ...]
    action: Action
    dependencies: tuple[Resource, ...] = ()
    create_before_destroy: bool = False
    """The refreshed state says create_before_destroy."""
    deposed: tuple[str, ...] = ()
    """The keys of each instance's deposed objects, which are destroyed too."""
    managed: bool = True

    @property
    def address(self) -> str:
        """The first instance, which stands for them all in a message."""
        return str(ResourceInstance.of(self.block, self.module, self.keys[0]))

    @property
    def addresses(self) -> list[ResourceInstance]:
        return [ResourceInstance.of(self.block, self.module, key) for key in self.keys]

    def in_order(self, *, creates_first: bool) -> "Planned":
        """A replacement with or without create_before_destroy. Any other change stays as it is."""
        if self.action not in ("create-delete", "delete-create"):
            return self
        action: Action = "create-delete" if creates_first else "delete-create"
        return replace(self, action=action, create_before_destroy=creates_first)

    def destroy_nodes(self, forget_is_ordered: bool) -> int:
        """For each instance."""
        return len(self.deposed) + (self.action in DESTROYING or (forget_is_ordered and self.action in FORGETTING))


class ChangeSet(Struct, frozen=True, dict=True):
    """The changes of one plan, each joined with what the refreshed state holds for its instances."""

    planned: tuple[Planned, ...] = ()
    destroy: bool = False
    targets: tuple[Address, ...] = ()
    cut: frozenset[str] = frozenset()
    """Nodes that a what-if takes out of the configuration."""
    removed_modules: frozenset[str] = frozenset()
    """Module instances that hold objects, and that their call no longer has."""

    @cached_property
    def instances(self) -> int:
        return sum(len(item.keys) for item in self.planned if item.managed and (item.action != "no-op" or item.deposed))

    @cached_property
    def changing(self) -> Census[Planned]:
        return Census([item for item in self.planned if item.action != "no-op"])

    @property
    def weight(self) -> int:
        """A measure of tfknot's own work on these changes, by which searches keep to their budgets."""
        return sum(10 + len(item.dependencies) for item in self.planned)

    def blocks(self, *actions: Action) -> set[Resource]:
        """The resources that have an instance with one of these actions."""
        return {item.block for item in self.planned if item.action in actions}

    def only(self, is_kept: Callable[[Planned], bool]) -> "ChangeSet":
        return replace(self, planned=tuple(filter(is_kept, self.planned)))

    def with_replacement_order(self, creates_first: Callable[[Planned], bool]) -> "ChangeSet":
        """Decide anew which replacements create before they destroy."""
        return replace(self, planned=tuple(item.in_order(creates_first=creates_first(item)) for item in self.planned))

    def amended(self, is_meant: Callable[[Planned], bool], **fields: object) -> "ChangeSet":
        """With other `fields` in some of the changes."""
        planned = (replace(item, **fields) if is_meant(item) else item for item in self.planned)
        return replace(self, planned=tuple(planned))


def from_plan(plan: Plan, state: State, configuration: ConfigurationGraph) -> ChangeSet:
    current = {(item.block, item.module, key): item for item in state.objects if not item.deposed for key in item.keys}
    changes, deposed_keys = _by_instance(plan, configuration.engine.behaviour.forget_is_ordered)

    def has_conditions(change: ResourceChange) -> bool:
        declaration = configuration.declarations.get(change.block)
        return declaration is not None and declaration.has_conditions and not change.deposed

    ancestors = (configuration if plan.mode == "destroy" else configuration.applying).ancestry(
        {item.block for item in changes.values() if item.action in CREATING or has_conditions(item)}
    )
    groups: dict[tuple[Any, ...], list[Key]] = defaultdict(list)
    for instance, change in changes.items():
        action = "no-op" if change.deposed else change.action
        if action == "no-op" and instance not in deposed_keys and not has_conditions(change):
            continue
        if stored := current.get(instance):
            dependencies, creates_first = stored.dependencies, stored.create_before_destroy
        else:
            # With no object to read them from, the engine takes the node's ancestors in the graph.
            dependencies = ancestors(change.block if action in CREATING else change.provider)
            creates_first = False
        deposed = tuple(deposed_keys.get(instance, ()))
        groups[
            change.block, change.module, change.provider, action, dependencies, creates_first, deposed, change.managed
        ].append(change.key)

    planned = (Planned(*traits[:3], tuple(keys), *traits[3:]) for traits, keys in groups.items())  # type: ignore[call-arg]
    targets = tuple(map(parse_address, plan.targets))
    removed = frozenset(change.module for change in plan.changes if change.reason == "delete_because_no_module")
    return ChangeSet(tuple(planned), plan.mode == "destroy", targets, removed_modules=removed)


def _by_instance(
    plan: Plan, forget_is_ordered: bool
) -> tuple[dict[InstanceId, ResourceChange], dict[InstanceId, list[str]]]:
    """Each instance's change, and the keys of its deposed objects that get a node."""
    deposed_keys: dict[InstanceId, list[str]] = defaultdict(list)
    changes = {}
    for change in plan.changes:
        instance = (change.block, change.module, change.key)
        if not change.deposed:
            changes[instance] = change
        elif change.action == "delete" or (change.action == "forget" and forget_is_ordered):
            deposed_keys[instance].append(change.deposed)
            changes.setdefault(instance, change)
    return changes, deposed_keys


def deferred_reads(changes: Iterable[ResourceChange], check_reads: Iterable[Resource]) -> list[ResourceChange]:
    in_checks, reads = set(check_reads), (item for item in changes if item.action == "read")
    return [item for item in reads if item.reason != "read_because_check_nested" and item.block not in in_checks]
