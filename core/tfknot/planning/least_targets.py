"""Searches for the shortest list of `-target` addresses whose plan has every action of a whole plan."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from tfknot.addrs import Address, ModuleInstance, Resource, join, name_in_module
from tfknot.graph.changes.targeting import TargetedPlan, Targets
from tfknot.graph.changes.targets import moves, wider_than, without_covered
from tfknot.graph.walks import reachable
from tfknot.grouping import grouped
from tfknot.model import ResourceChange
from tfknot.planning.prediction.plan_graph import PlanGraph
from tfknot.planning.result import PlanResult
from tfknot.readers.hidden_keys import around_hidden_keys

# The engine refreshes this many objects at once, so a target that saves no more is not worth its line.
_FREE_OBJECTS = 10
# xargs splits a command line of 128 KiB, and would then run two plans with half of the targets each.
MOST_BYTES = 100_000
# The nodes and objects that all trials together may go through. After that the list stays longer than it need be.
_MOST_WORK = 2_000_000


class TargetSearch:
    """Starts from one target for each action, and shortens that list wherever the plan stays about as quick."""

    def __init__(self, whole: PlanResult) -> None:
        workspace = whole.workspace
        self._whole = whole
        self._objects = workspace.state.objects
        providers = {item.block: item.provider for item in self._objects if item.managed}
        in_use = workspace.state.providers
        self._plan_graph = PlanGraph(workspace.graph.configuration, workspace.engine, providers, in_use)
        self._graph = self._plan_graph.graph
        self.needed = [item for item in whole.resource_changes if self._is_needed(item)]
        self._moved = [address for move in moves(workspace, whole.plan) for address in move]
        self.objects = sum(len(item.keys) for item in self._objects)
        """How many the whole plan refreshes."""
        self._trials = max(20, _MOST_WORK // (1 + len(self._graph.edges) + self.objects + len(self.needed)))

    def _is_needed(self, change: ResourceChange) -> bool:
        if change.block in self._whole.workspace.check_reads:
            return False
        # Through another provider configuration, the refresh may find another object, or none.
        stored = self._stored_providers.get((change.block, change.module), {change.provider})
        return bool(change.action != "no-op" or change.alternatives or change.imported or stored != {change.provider})

    @cached_property
    def _stored_providers(self) -> dict[tuple[Resource, ModuleInstance], set[str]]:
        found = defaultdict(set)
        for item in self._whole.evidence.before_refresh.state.objects:
            found[item.block, item.module].add(item.provider)
        return found

    @cached_property
    def _outputs(self) -> dict[str, Sequence[Resource]]:
        """Each output that changes, with all the resources and data sources that it waits for."""
        outputs = self._whole.plan.outputs if self._whole.plan else ()
        return {item.name: self._graph.dependencies(join("output", item.name)) for item in outputs}

    @property
    def untargetable_outputs(self) -> list[str]:
        """The engine plans an output only along with its resources, so never one that has none or is removed."""
        return [name for name, blocks in self._outputs.items() if not blocks]

    def shortest(self) -> tuple[Address, ...]:
        addresses = (*(Address(*item.address) for item in self.needed), *(Address(*end) for end in self._moved))
        targets = self._completed(without_covered(map(around_hidden_keys, addresses)))
        if not targets:
            return ()
        return tuple(sorted(self._without_implied(self._widened(targets)), key=str))

    def refreshed_by(self, targets: Sequence[Address]) -> int:
        return self._refreshed(self._plan_graph.targeted(targets))

    def _completed(self, targets: tuple[Address, ...]) -> tuple[Address, ...]:
        """Adds the resources that do not change, but without which the engine would plan something else."""
        kept = self._plan_graph.targeted(targets).kept
        missing = dict.fromkeys(block for blocks in self._outputs.values() for block in blocks if block not in kept)
        # A resource inherits create_before_destroy only from dependents that are in the plan.
        inheriting = self._plan_graph.create_before_destroy(self._plan_graph.targeted(targets))
        for block in self._create_before_destroy.difference(inheriting):
            dependents = (other for other in self._graph.declaring if self._graph.waits_for(other, block))
            missing[min(dependents, key=lambda other: len(self._graph.dependencies(other)))] = None
        return without_covered((*targets, *map(self._one_instance, missing)))

    @cached_property
    def _create_before_destroy(self) -> set[Resource]:
        return {item.block for item in self.needed if "create-delete" in (item.action, *item.alternatives)}

    def _one_instance(self, block: Resource) -> Address:
        """Any instance keeps its resource in the graph."""
        stored = next((item for item in self._objects if item.block == block), None)
        if stored is None:
            return Address.whole(block)
        return around_hidden_keys(Address(stored.module, name_in_module(block), stored.keys[0]))

    def _widened(self, targets: tuple[Address, ...]) -> tuple[Address, ...]:
        """A module or a resource stands in for its parts if it adds fewer objects than it saves lines."""
        parts = Counter(wider for target in targets for wider in wider_than(target))
        objects = self.refreshed_by(targets)
        # The most telling trials come first, in case there are too many.
        for wider in (wider for wider, count in parts.most_common() if count > 1):
            shorter = without_covered((*targets, wider)) if self._trials else targets
            saved = len(targets) - len(shorter)
            if saved > 0 and (refreshed := self._trial(shorter)) is not None and refreshed - objects < saved:
                targets, objects = shorter, refreshed
        if command_bytes(targets) > MOST_BYTES:
            return without_covered(next(wider_than(target), target) for target in targets)
        return targets

    def _without_implied(self, targets: tuple[Address, ...]) -> tuple[Address, ...]:
        """The engine adds what a target waits for, but with all its instances, where a target can name a few."""
        by_block = grouped((target.block, target) for target in targets)
        named = Targets(targets).named(self._graph.providers)
        edges = self._graph.edges
        awaited = reachable((node for block in named for node in edges[block]), edges.__getitem__)
        implied = [group for name, group in by_block.items() if name in awaited or not group[0].resource]
        most = self.refreshed_by(targets) + _FREE_OBJECTS
        for group in ([target for each in implied for target in each], *implied):
            dropped = set(group)
            shorter = tuple(target for target in targets if target not in dropped) if self._trials else targets
            if len(shorter) < len(targets) and (refreshed := self._trial(shorter)) is not None and refreshed <= most:
                targets = shorter
        return targets

    def _trial(self, targets: Sequence[Address]) -> int | None:
        """How many objects their plan refreshes, or None if it lacks an action."""
        self._trials -= 1
        plan, named = self._plan_graph.targeted(targets), Targets(targets)
        is_complete = (
            all(named.cover(end.block, end.module, end.key) for end in self._moved)
            and all(
                (named.cover if item.deposed else plan.plans)(item.block, item.module, item.key) for item in self.needed
            )
            and all(block in plan.kept for blocks in self._outputs.values() for block in blocks)
            and self._create_before_destroy.issubset(self._plan_graph.create_before_destroy(plan))
        )
        return self._refreshed(plan) if is_complete else None

    def _refreshed(self, plan: TargetedPlan) -> int:
        held = (item for item in self._objects if item.block in plan.kept)
        return sum(plan.plans(item.block, item.module, key) for item in held for key in item.keys)


def command_bytes(targets: Iterable[Address]) -> int:
    return sum(len(f"-target={target} ".encode()) for target in targets)
