"""How create_before_destroy passes from the blocks that set it to all that they depend on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain

from tfknot.addrs import Resource
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.state.stored import StoredGraph


class CreateBeforeDestroy:
    """Tells which resources have create_before_destroy, set or inherited.

    As the configuration has it, where that is known, and otherwise as the state does.
    """

    def __init__(
        self,
        graph: ConfigurationGraph,
        stored: StoredGraph,
        knows: Callable[[str], bool],
        undeclared: Collection[Resource],
    ) -> None:
        """`knows` and `undeclared` are the workspace's: they tell for which resources the configuration speaks."""
        self._graph = graph
        self._stored = stored
        self._knows = knows
        self._undeclared = undeclared

    @cached_property
    def declaring(self) -> dict[Resource, None]:
        """Blocks that set create_before_destroy themselves.

        A state does not tell a declared setting from an inherited one, so there it is the outermost that have it.
        """
        declared = filter(self._knows, self._graph.declaring)
        stored = self._stored
        guessed = [block for block in stored.create_before_destroy if block in self._undeclared]
        if guessed:
            inherited = {name for block in stored.create_before_destroy for name in stored.dependencies[block]}
            guessed = [block for block in guessed if block not in inherited]
        return dict.fromkeys((*declared, *guessed))

    @cached_property
    def _inherited(self) -> tuple["InheritedSetting", "InheritedSetting"]:
        """By the configuration, and by the state."""
        configured, stored = self._graph.create_before_destroy, self._stored.create_before_destroy
        return (
            InheritedSetting(configured, self.declaring, self._graph.edges.__getitem__),
            InheritedSetting(stored, self.declaring, lambda name: self._stored.dependencies[Resource(name)]),
        )

    def applies_to(self, block: Resource) -> bool:
        return block in (self._graph if self._knows(block) else self._stored).create_before_destroy

    def source(self, block: Resource, without: Collection[str] = ()) -> Resource | None:
        """A block that declares create_before_destroy and is, or depends on, this one."""
        known = self._knows(block)
        holders = self._graph.create_before_destroy if known else self._stored.create_before_destroy
        seen: set[str] = set()
        trail: list[Iterator[str]] = [iter([block])]
        # Depth first and lazy, so that a block with thousands of such dependents answers at the first.
        while trail:
            node = next(trail[-1], None)
            if node is None:
                trail.pop()
            elif node in self.declaring:
                return Resource(node)
            else:
                seen.add(node)
                waiters = self._graph.waiters[node] if known else self._stored.dependents(Resource(node))
                trail.append(
                    other for other in waiters if other in holders and other not in without and other not in seen
                )
        return None

    def lost_without(self, removed: Collection[str]) -> set[Resource]:
        """The stored blocks that stay, but are no longer create_before_destroy once these nodes are gone."""
        configured, recorded = self._inherited
        lost = [name for name in configured.lost_without(removed) if self._knows(name)]
        if self._undeclared:
            lost += [name for name in recorded.lost_without(removed) if name in self._undeclared]
        return {Resource(name) for name in lost if name in self._stored.objects}


class InheritedSetting:
    """Tells which resources get create_before_destroy because a resource that sets it depends on them."""

    def __init__(
        self, holders: Collection[str], declaring: Collection[Resource], awaited: Callable[[str], Iterable[str]]
    ) -> None:
        self._holders = holders
        self._declaring = declaring
        self._awaited = awaited

    @cached_property
    def _holding_waiters(self) -> Counter[str]:
        return Counter(chain.from_iterable(map(self._awaited, self._holders)))

    def lost_without(self, removed: Collection[str]) -> list[str]:
        """The nodes that lose the setting with the last waiter that has it. It costs no more than what is lost."""
        gone: dict[str, int] = defaultdict(int)
        lost = []
        pending = [node for node in removed if node in self._holders]
        while pending:
            for node in self._awaited(pending.pop()):
                gone[node] += 1
                inherits = node in self._holders and node not in self._declaring and node not in removed
                if inherits and gone[node] == self._holding_waiters[node]:
                    lost.append(node)
                    pending.append(node)
        return lost
