"""What a walk has decided so far. None of it is a value."""

import enum
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_

from msgspec import Struct

from tfknot.addrs import Address, Resource, module_of
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.deferral import Deferral
from tfknot.lang.values import UnseenCause, Value, causes_of
from tfknot.model import ResourceChange


class Pending(enum.IntEnum):
    """Whether a change is pending."""

    NO = 0
    UNLIKELY = 1
    LIKELY = 2
    YES = 3

    @classmethod
    def of(cls, change: ResourceChange) -> "Pending":
        if change.action == "no-op":
            return cls.UNLIKELY if change.alternatives else cls.NO
        return cls.LIKELY if "no-op" in change.alternatives else cls.YES


class Outcomes:
    """The changes that a walk has planned so far, and the causes of its doubts."""

    def __init__(self, graph: ConfigurationGraph) -> None:
        self.changes: list[ResourceChange] = []
        self.reads: list[Address] = []
        """The data sources that are read during the plan."""
        self.doubt_causes: set[UnseenCause] = set()
        """Those that leave some action in doubt."""
        self.kept: set[Address] = set()
        """The managed instances that the configuration has."""
        self.imports: list[Address] = []
        self.unplannable: list[str] = []
        """The blocks whose instances are unknown until apply, at which the engine's plan stops."""
        self.lost_files: set[Resource] = set()
        """The data sources that need a file or folder which the change deletes."""
        self.noticed: set[UnseenCause] = set()
        """Why anything was unseen, whether or not that made a difference."""
        self.unseen_instances: set[UnseenCause] = set()
        """Those that hide which instances some block has."""
        self._graph = graph
        self._deferral = Deferral(graph)
        self._pending: dict[Resource, dict[str, Pending]] = defaultdict(dict)
        self._causes: dict[Resource, set[UnseenCause]] = defaultdict(set)
        self._pending_bits = 0

    def notice(self, value: Value) -> None:
        self.noticed.update(causes_of(value))

    def add(self, change: ResourceChange, causes: Iterable[UnseenCause] = ()) -> None:
        self.changes.append(change)
        if change.alternatives:
            self.doubt_causes.update(causes)
            self._causes[change.block].update(causes)
        # The destruction of a deposed object defers no read.
        if change.managed and not change.deposed and (pending := Pending.of(change)):
            by_module = self._pending[change.block]
            if not by_module:
                self._pending_bits |= self._graph.bit(change.block)
            by_module[change.module] = max(pending, by_module.get(change.module, Pending.NO))

    def awaited_by(self, read: Resource) -> "Awaited":
        """The pending changes that can put this read off."""
        awaited, bits = Awaited(), reduce(or_, (wait.blocks for wait in self._deferral.waits_of(read)), 0)
        for block in self._graph.blocks_in(bits & self._pending_bits):
            awaited.causes |= self._causes.get(block, set())
            if module_of(block) == module_of(read):
                awaited.in_own_module.append(self._pending[block])
            else:
                awaited.elsewhere = max(awaited.elsewhere, *self._pending[block].values())
        return awaited


class Awaited(Struct):
    """The pending changes that a data source waits for, and why any of them is in doubt."""

    elsewhere: Pending = Pending.NO
    in_own_module: list[dict[str, Pending]] = []
    causes: set[UnseenCause] = set()

    def pending_for(self, module: str) -> Pending:
        """A change in another instance of the read's own module does not count."""
        return max([self.elsewhere, *(by_module.get(module, Pending.NO) for by_module in self.in_own_module)])
