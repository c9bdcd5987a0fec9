"""The deposed objects that a `-target` destroys without naming them."""

from collections import defaultdict
from collections.abc import Iterable

from tfknot.engine import Engine
from tfknot.formats.model import Block
from tfknot.graph.walks import reachable


def awaited_deposed(
    engine: Engine, targeted: Iterable[Block], holders: Iterable[tuple[Block, tuple[Block, ...]]]
) -> set[Block]:
    """The blocks whose deposed objects go along with those of the `targeted` blocks.

    `holders` has the block and the stored dependencies of each instance that has a deposed object.
    """
    if not engine.behaviour.deposed_wait_for_dependents:
        return set()
    dependents = defaultdict(list)
    for block, dependencies in holders:
        for dependency in dependencies:
            dependents[dependency].append(block)
    direct = [dependent for block in set(targeted) for dependent in dependents[block]]
    return set(reachable(direct, dependents.__getitem__))
