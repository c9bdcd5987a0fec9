"""Decides which objects a plan with `-target` holds, for a prediction and for a set of changes alike."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from tfknot.addrs import Address, Key, ModuleInstance, Resource, is_within, module_of
from tfknot.engine import Engine
from tfknot.graph.configuration.nodes import close_node, expand_node
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import reachable
from tfknot.grouping import grouped

InstanceId = tuple[Resource, ModuleInstance, Key]
"""A resource, a module instance and a key."""


class Targets:
    """What the `-target` options name themselves."""

    def __init__(self, targets: Sequence[Address]) -> None:
        self._of_modules = [target for target in targets if not target.resource]
        self._of_resources: dict[Resource, dict[ModuleInstance, set[Key]]] = {}
        for target in targets:
            if target.resource:
                self._of_resources.setdefault(target.block, {}).setdefault(target.module, set()).add(target.key)

    def named(self, *among: Collection[Resource]) -> set[Resource]:
        """Those of these resources that they name, whatever their instance keys."""
        found = {block for block in self._of_resources if any(block in blocks for blocks in among)}
        for target in self._of_modules:
            found.update(block for blocks in among for block in blocks if is_within(block, target.block))
        return found

    def cover(self, block: Resource, module: str, key: Key) -> bool:
        return any(target.covers_module(module) for target in self._of_modules) or any(
            (None in keys or key in keys) and Address(named).covers_module(module)
            for named, keys in self._of_resources.get(block, {}).items()
        )


class TargetedDestroy:
    """The objects that a destroy plan with `-target` covers.

    A destroy takes its targets, and every object that depends on a resource which they name.
    """

    def __init__(self, targets: Sequence[Address], stored: StoredGraph) -> None:
        self._targets = Targets(targets)
        self._awaited = stored.closure(self._targets.named(stored.objects)).keys()

    def keys(
        self, block: Resource, module: str, keys: Iterable[Key], dependencies: Iterable[Resource]
    ) -> tuple[Key, ...]:
        """Those of these objects that it destroys."""
        is_dependent = not self._awaited.isdisjoint(dependencies)
        return tuple(key for key in keys if is_dependent or self._targets.cover(block, module, key))


class TargetedPlan:
    """The part of the configuration that a plan with `-target` covers, unless it is a destroy.

    It keeps its targets, and all that they wait for in the graph of the plan.
    """

    def __init__(
        self,
        targets: Sequence[Address],
        engine: Engine,
        *,
        blocks: Collection[Resource],
        orphans: Mapping[Resource, Iterable[str]],
        awaited: Callable[[str], Iterable[str]],
    ) -> None:
        """`blocks` are the resources and data sources of the configuration, and `awaited` gives the edges of its graph.

        `orphans` are the resources that have left it, each with the providers that the state names for it.
        """
        self._targets = Targets(targets)
        self._behaviour = engine.behaviour
        self._orphans = orphans
        self._orphans_by_module_end = grouped((close_node(module_of(block)), block) for block in orphans)
        self._configured = awaited
        self._named: set[str] = {*self._targets.named(blocks, orphans)}
        self.kept = reachable(self._named, self._awaited)
        """The nodes that stay in the graph."""

    def plans(self, block: Resource, module: str, key: Key, *, module_is_removed: bool = False) -> bool:
        """Whether the plan holds an instance. `module_is_removed` says that its module call no longer has its key."""
        if block in self._orphans:
            return self._module_is_awaited(block) or self._targets.cover(block, module, key)
        if block not in self._named:
            return block in self.kept
        # The engine adds the objects of removed module instances to their resource after it has picked the targets.
        return module_is_removed or self._targets.cover(block, module, key)

    def destroys_deposed(self, holders: Mapping[InstanceId, Iterable[Resource]]) -> set[InstanceId]:
        """Nothing can refer to a deposed object, so a resource that is only waited for does not bring one along.

        `holders` has the stored dependencies of each instance that has a deposed object.
        """
        found = {
            instance
            for instance in holders
            if self._targets.cover(*instance)
            or (self._behaviour.modules_wait_for_deposed and self._module_is_awaited(instance[0]))
        }
        if not self._behaviour.deposed_wait_for_dependents:
            return found
        dependents = grouped((other, block) for (block, _, _), awaited in holders.items() for other in awaited)
        direct = [dependent for block, _, _ in found for dependent in dependents[block]]
        awaited = reachable(direct, dependents.__getitem__)
        return found | {instance for instance in holders if instance[0] in awaited}

    def create_before_destroy(self, declaring: Collection[str]) -> Collection[str]:
        """The engine passes create_before_destroy on only after it has dropped what is not targeted."""
        kept = (block for block in self.kept if block in declaring and block not in self._orphans)
        return reachable(kept, self._awaited)

    def _module_is_awaited(self, block: Resource) -> bool:
        return close_node(module_of(block)) in self.kept

    def _awaited(self, node: str) -> Iterator[str]:
        """An orphan waits only for its provider and its module's start. Only its module's end waits for it."""
        if node in self._orphans:
            yield from self._orphans[Resource(node)]
            yield expand_node(module_of(node))
        else:
            yield from (other for other in self._configured(node) if other not in self._orphans)
            yield from self._orphans_by_module_end.get(node, ())
