"""The costliest replacement where a configuration shows which values go where."""

import heapq
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter

from tfknot.addrs import Resource, is_managed, root_unit
from tfknot.cost.sizes import Replacement
from tfknot.graph.changes.change_set import REPLACING, ChangeSet
from tfknot.graph.changes.whatif import replacing
from tfknot.graph.walks import ReachableMarks
from tfknot.graph.workspace import WorkspaceGraph

# In planned groups and their dependencies: about half a second of work.
_BUDGET = 200_000
_MOST_PREDICTIONS = 3
# Below this the order of the candidates matters to nobody.
_NOTICEABLE_SECONDS = 1
_seconds = attrgetter("seconds")

Predict = Callable[[Resource, frozenset[Resource]], ChangeSet | None]
"""The predicted changes of at least these blocks when one is replaced. None where not all of them are seen."""


def slowest_replacement(workspace: WorkspaceGraph, by_state: Resource, predict: Predict) -> Replacement | None:
    """`by_state` is the block that costs most if all of its stored dependents are replaced.

    References and the provider tables give an upper bound for each block. A prediction then settles the highest.
    """
    bounds = heapq.nlargest(_MOST_PREDICTIONS, _by_references(workspace, by_state), key=_seconds)
    settled: list[Replacement] = []
    for bound in bounds:
        if settled and bound.seconds <= max(_NOTICEABLE_SECONDS, *map(_seconds, settled)):
            break
        settled.append(_predicted(workspace, bound, predict))
    return max(settled, key=_seconds, default=None)


def slowest_in_part(workspace: WorkspaceGraph, by_state: Resource, units: Collection[str]) -> Replacement | None:
    """The same for some resources and module calls of the root module, by references alone."""
    return max(_by_references(workspace, by_state, units), key=_seconds, default=None)


def _by_references(
    workspace: WorkspaceGraph, by_state: Resource, units: Collection[str] | None = None
) -> Iterator[Replacement]:
    def is_inside(block: Resource) -> bool:
        return units is None or root_unit(block) in units

    work = 0
    replaced: set[Resource] = set()
    for block in filter(is_inside, _candidates(workspace, by_state)):
        # What another replacement takes along cannot cost more than that one.
        if block in replaced:
            continue
        simulated = replacing(workspace, block)
        replaced |= simulated.blocks(*REPLACING)
        yield Replacement.of(block, simulated.only(lambda item: is_inside(item.block)), workspace)
        work += simulated.weight
        if work > _BUDGET:
            return


def _candidates(workspace: WorkspaceGraph, by_state: Resource) -> list[Resource]:
    """Those whose values reach most instances first."""
    graph, stored, consumers = workspace.graph, workspace.stored, workspace.flow.consumers
    reach: ReachableMarks[Resource] = ReachableMarks(
        lambda block: (consumer for consumer, _ in consumers.get(block, ())), graph.bit
    )
    sizes = stored.census.sizes

    def reached(block: Resource) -> int:
        return (
            sum(sizes.get(other, 0) for other in graph.blocks_in(reach(block))) if block in consumers else sizes[block]
        )

    blocks = sorted(filter(is_managed, stored.objects), key=lambda block: (-reached(block), block))
    return [block for block in dict.fromkeys((by_state, *blocks)) if block in sizes and block not in workspace.orphans]


def _predicted(workspace: WorkspaceGraph, bound: Replacement, predict: Predict) -> Replacement:
    reached = frozenset(item.block for item in bound.changes.planned)
    if len(reached) == 1 or (predicted := predict(bound.block, reached)) is None:
        return bound
    # The prediction can also hold the change that is proposed, which is no part of the worst case.
    changes = ChangeSet(tuple(item for item in predicted.planned if item.block in reached))
    return min(Replacement.of(bound.block, changes, workspace), bound, key=_seconds)
