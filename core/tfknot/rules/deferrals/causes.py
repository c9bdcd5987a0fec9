"""Traces each change of a plan back to the deferred reads that it comes from, unless it has another cause."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfknot.addrs import Resource, is_within, module_path
from tfknot.graph.changes.change_set import REPLACING
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.flow import TRIGGER, Feed
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped
from tfknot.model import ResourceChange
from tfknot.rules.deferrals.instances import PendingInstances, Selection

_NESTED = "nested block"
"""Stands for a dynamic block, which plan JSON does not name."""


class DeferralCause(NamedTuple):
    """Where a chain starts: a read that something other than a deferred read puts off."""

    read: ResourceChange
    trigger: ResourceChange | None
    wait: Wait | None
    """None where it is the read's arguments that are not known."""

    @property
    def holder(self) -> str:
        return self.wait.holder if self.wait else self.read.block


class Trail(NamedTuple):
    """The last step of a chain: `change` follows from `before.change`, through an argument or a wait."""

    cause: DeferralCause
    change: ResourceChange
    through: str | Wait = ""
    before: "Trail | None" = None


class Provenance(NamedTuple):
    """Why something is unknown or changes. It rests on deferred reads alone if it has trails and nothing else."""

    trails: tuple[Trail, ...] = ()
    """One for each read and each line of configuration that defers it."""
    other: ResourceChange | None = None
    """A change that would happen with no read deferred."""

    def __bool__(self) -> bool:
        return bool(self.trails or self.other)


def _joined(blames: Iterable[Provenance]) -> Provenance:
    trails: dict[tuple[Resource, Wait | None], Trail] = {}
    other = None
    for blame in blames:
        other = other or blame.other
        for trail in blame.trails:
            trails.setdefault((trail.cause.read.block, trail.cause.wait), trail)
    return Provenance(tuple(trails.values()), other)


def _extended(blame: Provenance, change: ResourceChange, through: str | Wait) -> Provenance:
    return blame._replace(trails=tuple(Trail(trail.cause, change, through, trail) for trail in blame.trails))


def _start(read: ResourceChange, trigger: ResourceChange | None, wait: Wait | None) -> Provenance:
    return Provenance((Trail(DeferralCause(read, trigger, wait), read),))


class DeferralTracer:
    """Follows each change of a plan back to the deferred data sources that cause it."""

    def __init__(
        self, workspace: WorkspaceGraph, changes: Iterable[ResourceChange], reads: Iterable[ResourceChange]
    ) -> None:
        self._workspace = workspace
        self._graph = workspace.graph
        changing = (item for item in changes if item.managed and item.action != "no-op")
        self._pending = grouped((item.block, item) for item in (*reads, *changing))
        self._pending_bits = self._graph.bits(self._pending)
        self._tainted = {(item.block, item.module, key) for item in workspace.stored.tainted for key in item.keys}
        self._changes: dict[ResourceChange, Provenance] = {}
        self._arguments: dict[tuple[ResourceChange, str], Provenance] = {}
        self._result, self._awaited = functools.cache(self._trace_result), functools.cache(self._trace_wait)
        self._instances = PendingInstances(workspace.stored, self._pending)
        self._upstream = functools.cache(self._find_upstream)
        # Sources first, which keeps the recursion shallow: a block has more dependencies than any of its own.
        for block in sorted(self._pending, key=lambda block: len(self._upstream(block))):
            for item in self._pending[block]:
                for name in self._unknown_arguments(item):
                    self._argument(item, name)
                self._change(item)

    def trails(self, item: ResourceChange) -> tuple[Trail, ...]:
        """Empty where the change has a cause other than a deferred read."""
        return self._change(item).trails

    def triggers(self, waits: Iterable[Wait]) -> list[Resource]:
        """The blocks with a change of their own among those that reads wait for."""
        blocks = (block for wait in waits for block in self._graph.blocks_in(wait.blocks & self._pending_bits))
        return [block for block in dict.fromkeys(blocks) if not all(map(self.trails, self._pending[block]))]

    def is_unknown(self, item: ResourceChange, attribute: str) -> bool:
        """An empty name stands for any attribute. A deferred read knows no more than its own arguments."""
        if not item.managed and attribute not in self._set_arguments(item):
            return True
        return attribute in item.unknown if attribute else bool(item.unknown)

    def _change(self, item: ResourceChange) -> Provenance:
        if item not in self._changes:
            # A guess at what plan JSON hides can lead back here.
            self._changes[item] = Provenance()
            blame = self._managed(item) if item.managed else self._read(item)
            self._changes[item] = blame if blame.trails and not blame.other else Provenance(other=item)
        return self._changes[item]

    def _managed(self, item: ResourceChange) -> Provenance:
        if item.action == "update" and not item.known_change:
            names = self._unknown_arguments(item)
        elif item.action in REPLACING and self._may_be_needless(item):
            names = [attribute.path[0] for attribute in item.forcing]
            names += [TRIGGER] if item.reason == "replace_by_triggers" else []
        else:
            return Provenance()
        blames = [self._argument(item, name) for name in names]
        # An argument can be unknown with no source, as with timestamp(). An attribute that is not set only follows.
        written = (*self._set_arguments(item), TRIGGER)
        if any(name in written and not blame.trails for name, blame in zip(names, blames, strict=True)):
            return Provenance()
        blame = _joined(blames)
        if not blame and item.action in REPLACING:
            # A provider may blame a computed attribute for what an argument did.
            return _joined(self._argument(item, name) for name in self._unknown_arguments(item))
        return blame

    def _may_be_needless(self, item: ResourceChange) -> bool:
        # The reason "triggered" hides the others, so the state is asked about taint.
        return (
            item.reason in ("", "replace_because_cannot_update", "replace_by_triggers")
            and (item.block, item.module, item.key) not in self._tainted
            and bool(item.forcing or item.reason == "replace_by_triggers")
            and all(attribute.unknown and attribute.path for attribute in item.forcing)
        )

    def _read(self, read: ResourceChange) -> Provenance:
        blames = []
        for wait in self._workspace.deferral.waits.get(read.block, ()):
            blame = self._awaited(wait, read.module)
            blames.append(_start(read, blame.other, wait) if blame.other else _extended(blame, read, wait))
        # Old engines give no reason.
        if read.reason != "read_because_dependency_pending":
            blame = _joined(self._argument(read, name) for name in self._unknown_arguments(read) or [_NESTED])
            blames.append(Provenance(blame.trails))
            if blame.other or (read.reason and not blame.trails):
                blames.append(_start(read, blame.other, None))
        blame = _joined(blames)
        return blame if blame.trails else self._unseen_wait(read)

    def _trace_wait(self, wait: Wait, module: str) -> Provenance:
        """The pending changes that a read in this module instance waits for. The nearest comes first."""
        blocks, blames = self._graph.blocks_in(wait.blocks & self._pending_bits), []
        for block in sorted(blocks, key=lambda block: not is_within(block, wait.target)):
            # Another instance of the read's own module does not count.
            is_elsewhere = self._graph.paths[block] != module_path(module)
            for item in (item for item in self._pending[block] if is_elsewhere or item.module == module):
                blames.append(self._change(item))
                if blames[-1].other:
                    return _joined(blames)
        return _joined(blames)

    def _unseen_wait(self, read: ResourceChange) -> Provenance:
        """The change is to a block that has left the configuration, or lies behind what plan JSON hides."""
        lines = self._workspace.deferral.lines.get(read.block, ())
        explicit = [wait for wait in lines if wait.kind != "reference"]
        removed = [block for block in self._pending if block not in self._graph.providers]
        for wait, block in itertools.product(explicit, removed):
            if wait.target and is_within(block, wait.target):
                return _start(read, self._pending[block][0], wait)
        upstream = (item for block in self._upstream(read.block) for item in self._pending.get(block, ()))
        trigger = next((item for item in upstream if item.managed and self._change(item).other), None)
        # With no depends_on, only a condition makes a read wait for what it does not refer to.
        is_hidden = self._workspace.has_configuration and not self._graph.configuration.complete
        guess = Wait("condition", read.block, None, 0) if is_hidden else None
        return _start(read, trigger, next(iter(explicit), guess))

    def _argument(self, item: ResourceChange, name: str) -> Provenance:
        if (item, name) not in self._arguments:
            self._arguments[item, name] = Provenance()
            feeds = self._workspace.flow.feeds(item.block, name) if item.block in self._graph.providers else ()
            blame = self._fed(item, name, feeds)
            if not blame.other:
                for guesses in self._guesses(item.block, name):
                    blame = _joined((blame, self._fed(item, name, [Feed(block, "") for block in guesses])))
                    if blame:
                        break
            self._arguments[item, name] = _extended(blame, item, name)
        return self._arguments[item, name]

    def _guesses(self, block: Resource, name: str) -> Iterator[list[Resource]]:
        """Where the configuration hides an argument's sources: the dependencies that it may be, the likeliest first."""
        if block not in self._graph.providers:
            candidates = [other for other in self._upstream(block) if other in self._pending]
        elif bits := self._workspace.flow.hidden_sources(block, name) & self._pending_bits:
            candidates = [other for other in self._upstream(block) if self._graph.bit(other) & bits]
        else:
            return
        # A dependency that nothing else accounts for must have come through what is hidden.
        indirect: set[Resource] = set()
        for other in sorted(candidates, key=lambda other: -len(self._upstream(other))):
            indirect.update(() if other in indirect else self._upstream(other))
        unseen = [other for other in candidates if not self._graph.waits_for(block, other)]
        yield [other for other in unseen if other not in indirect]
        yield unseen
        yield candidates

    def _find_upstream(self, block: Resource) -> tuple[Resource, ...]:
        workspace = self._workspace
        if workspace.knows(block) or block in workspace.stored.objects:
            return workspace.dependencies(block)
        # A state has no dependencies for a read, but they are among those of everything that uses it.
        users = [workspace.stored.dependencies[user] for user in workspace.stored.dependents(block)]
        shared = set(users[0]).intersection(*users) - {block} if users else set()
        return tuple(sorted({*shared, *self._graph.dependencies(block)}))

    def _fed(self, item: ResourceChange, name: str, feeds: Iterable[Feed]) -> Provenance:
        """`x[each.key]` and `x[*]` look alike, so instances with equal keys are paired unless that explains nothing."""
        feeds = [feed for feed in feeds if feed.block in self._pending]
        for pair in (True, False):
            selections = (self._instances.select(feed, item, pair=pair) for feed in feeds)
            if blame := _joined(self._result(selection, name == TRIGGER) for selection in selections):
                return blame
        return Provenance()

    def _trace_result(self, selection: Selection, triggers: bool) -> Provenance:
        """Why a result is unknown or, with `triggers`, why it sets off replace_triggered_by."""
        sources = self._instances.changes(selection)
        return _joined(self._attribute(source, selection.feed.attribute, triggers) for source in sources)

    def _attribute(self, source: ResourceChange, attribute: str, triggers: bool) -> Provenance:
        if source.deposed or source.action in ("delete", "forget") or (triggers and source.action == "create"):
            return Provenance()
        if attribute in source.changed:
            return Provenance(other=source)
        if source.action == "create" or (triggers and not attribute):
            return self._change(source)
        if not self.is_unknown(source, attribute):
            return Provenance()
        # An argument hands on what it was given, whatever else happens to its resource.
        is_argument = source.managed and attribute in self._set_arguments(source)
        return (is_argument and self._argument(source, attribute)) or self._change(source)

    def _set_arguments(self, item: ResourceChange) -> tuple[str, ...]:
        declared = self._graph.declarations.get(item.block)
        return declared.arguments if declared else ()

    def _unknown_arguments(self, item: ResourceChange) -> list[str]:
        return [name for name in self._set_arguments(item) if name in item.unknown]
