"""Traces each change of a plan back to the deferred reads that it comes from, unless it has another cause."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfknot.formats.addresses import Address, is_within, module_path, module_steps, spell_key, split_block
from tfknot.formats.model import Block, ResourceChange
from tfknot.graph.changes import REPLACING
from tfknot.graph.deferral import Wait
from tfknot.graph.flow import TRIGGER, Feed
from tfknot.graph.workspace import Workspace

_NESTED = "nested block"
"""Stands for a dynamic block, which plan JSON does not name."""


class Cause(NamedTuple):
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

    cause: Cause
    change: ResourceChange
    through: str | Wait = ""
    before: "Trail | None" = None


class Blame(NamedTuple):
    """Why something is unknown or changes. It rests on deferred reads alone if it has trails and nothing else."""

    trails: tuple[Trail, ...] = ()
    """One for each read and each line of configuration that defers it."""
    other: ResourceChange | None = None
    """A change that would happen with no read deferred."""


def _joined(blames: Iterable[Blame]) -> Blame:
    trails: dict[tuple[Block, Wait | None], Trail] = {}
    other = None
    for blame in blames:
        other = other or blame.other
        for trail in blame.trails:
            trails.setdefault((trail.cause.read.block, trail.cause.wait), trail)
    return Blame(tuple(trails.values()), other)


def _extended(blame: Blame, change: ResourceChange, through: str | Wait) -> Blame:
    return blame._replace(trails=tuple(Trail(trail.cause, change, through, trail) for trail in blame.trails))


class Tracer:
    def __init__(
        self, workspace: Workspace, changes: Iterable[ResourceChange], reads: Iterable[ResourceChange]
    ) -> None:
        self._workspace = workspace
        self._graph = workspace.graph
        self._pending: dict[Block, list[ResourceChange]] = defaultdict(list)
        for item in (*reads, *(item for item in changes if item.managed and item.action != "no-op")):
            self._pending[item.block].append(item)
        self._pending_bits = self._graph.bits(self._pending)
        self._tainted = {(item.block, item.module, key) for item in workspace.stored.tainted for key in item.keys}
        self._changes: dict[ResourceChange, Blame] = {}
        self._arguments: dict[tuple[ResourceChange, str], Blame] = {}
        self._results: dict[tuple[Feed, bool, tuple[str, ...], tuple[str, ...]], Blame] = {}
        self._waits: dict[tuple[Wait, str], Blame] = {}
        self._indexes: dict[tuple[Block, int], dict[tuple[str, ...], list[ResourceChange]]] = {}
        # Sources first, which keeps the recursion shallow: a block has more dependencies than any of its own.
        for block in sorted(self._pending, key=lambda block: len(self._upstream(block))):
            for item in self._pending[block]:
                for name in self._unknown_arguments(item):
                    self._argument(item, name)
                self._change(item)

    def trails(self, item: ResourceChange) -> tuple[Trail, ...]:
        """Empty where the change has a cause other than a deferred read."""
        return self._change(item).trails

    def triggers(self, waits: Iterable[Wait]) -> list[Block]:
        """The blocks with a change of their own among those that reads wait for."""
        blocks = (block for wait in waits for block in self._graph.blocks_in(wait.blocks & self._pending_bits))
        return [block for block in dict.fromkeys(blocks) if not all(map(self.trails, self._pending[block]))]

    def is_unknown(self, item: ResourceChange, attribute: str) -> bool:
        """An empty name stands for any attribute. A deferred read knows no more than its own arguments."""
        if not item.managed and attribute not in self._set_arguments(item):
            return True
        return attribute in item.unknown if attribute else bool(item.unknown)

    def _change(self, item: ResourceChange) -> Blame:
        if item not in self._changes:
            # A guess at what plan JSON hides can lead back here.
            self._changes[item] = Blame()
            blame = self._managed(item) if item.managed else self._read(item)
            self._changes[item] = blame if blame.trails and not blame.other else Blame(other=item)
        return self._changes[item]

    def _managed(self, item: ResourceChange) -> Blame:
        if item.action == "update" and not item.known_change:
            names = self._unknown_arguments(item)
        elif item.action in REPLACING and self._may_be_needless(item):
            names = [attribute.path[0] for attribute in item.forcing]
            names += [TRIGGER] if item.reason == "replace_by_triggers" else []
        else:
            return Blame()
        blames = [self._argument(item, name) for name in names]
        # An argument can be unknown with no source, as with timestamp(). An attribute that is not set only follows.
        written = (*self._set_arguments(item), TRIGGER)
        if any(name in written and not blame.trails for name, blame in zip(names, blames, strict=True)):
            return Blame()
        blame = _joined(blames)
        if blame == Blame() and item.action in REPLACING:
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

    def _read(self, read: ResourceChange) -> Blame:
        blames = []
        for wait in self._workspace.deferral.waits.get(read.block, ()):
            blame = self._awaited(wait, read.module)
            blames.append(self._start(read, blame.other, wait) if blame.other else _extended(blame, read, wait))
        if read.reason == "read_because_config_unknown":
            blame = _joined(self._argument(read, name) for name in self._unknown_arguments(read) or [_NESTED])
            blames.append(Blame(blame.trails))
            if blame.other or not blame.trails:
                blames.append(self._start(read, blame.other, None))
        blame = _joined(blames)
        return blame if blame.trails else self._unseen_wait(read)

    @staticmethod
    def _start(read: ResourceChange, trigger: ResourceChange | None, wait: Wait | None) -> Blame:
        return Blame((Trail(Cause(read, trigger, wait), read),))

    def _awaited(self, wait: Wait, module: str) -> Blame:
        """The pending changes that a read in this module instance waits for. The nearest comes first."""
        if (wait, module) not in self._waits:
            path, target = module_path(module), wait.target
            blocks = self._graph.blocks_in(wait.blocks & self._pending_bits)
            blames = []
            for item in (
                item
                for block in sorted(blocks, key=lambda block: not is_within(block, target))
                for item in self._pending[block]
                if item.module == module or self._graph.paths[block] != path
            ):
                blames.append(self._change(item))
                if blames[-1].other:
                    break
            self._waits[wait, module] = _joined(blames)
        return self._waits[wait, module]

    def _unseen_wait(self, read: ResourceChange) -> Blame:
        """The change is to a block that has left the configuration, or lies behind what plan JSON hides."""
        lines = self._workspace.deferral.lines.get(read.block, ())
        explicit = [wait for wait in lines if wait.kind != "reference"]
        removed = [block for block in self._pending if block not in self._graph.providers]
        for wait in explicit:
            for block in removed:
                if wait.target and is_within(block, wait.target):
                    return self._start(read, self._pending[block][0], wait)
        upstream = (item for block in self._upstream(read.block) for item in self._pending.get(block, ()))
        trigger = next((item for item in upstream if item.managed and self._change(item).other), None)
        # With no depends_on, only a condition makes a read wait for what it does not refer to.
        is_hidden = self._workspace.has_configuration and not self._graph.configuration.complete
        guess = Wait("condition", read.block, None, 0) if is_hidden else None
        return self._start(read, trigger, next(iter(explicit), guess))

    def _argument(self, item: ResourceChange, name: str) -> Blame:
        if (item, name) not in self._arguments:
            self._arguments[item, name] = Blame()
            feeds = self._workspace.flow.feeds(item.block, name) if item.block in self._graph.providers else ()
            blame = self._fed(item, name, feeds)
            if not blame.other:
                for guesses in self._guesses(item.block, name):
                    blame = _joined((blame, self._fed(item, name, [Feed(block, "") for block in guesses])))
                    if blame != Blame():
                        break
            self._arguments[item, name] = _extended(blame, item, name)
        return self._arguments[item, name]

    def _guesses(self, block: Block, name: str) -> Iterator[list[Block]]:
        """Where the configuration hides an argument's sources: the dependencies that it may be, the likeliest first."""
        if block not in self._graph.providers:
            candidates = [other for other in self._upstream(block) if other in self._pending]
        elif bits := self._workspace.flow.hidden_sources(block, name) & self._pending_bits:
            candidates = [other for other in self._upstream(block) if self._graph.bit(other) & bits]
        else:
            return
        # A dependency that nothing else accounts for must have come through what is hidden.
        indirect = {further for other in candidates for further in self._upstream(other)}
        unseen = [other for other in candidates if not self._graph.waits_for(block, other)]
        yield [other for other in unseen if other not in indirect]
        yield unseen
        yield candidates

    def _upstream(self, block: Block) -> tuple[Block, ...]:
        workspace = self._workspace
        if workspace.knows(block) or block in workspace.stored.objects:
            return workspace.dependencies(block)
        # A state has no dependencies for a read, but they are among those of everything that uses it.
        users = [workspace.stored.dependencies[user] for user in workspace.stored.dependents(block)]
        shared = set(users[0]).intersection(*users) - {block} if users else set()
        return tuple(sorted({*shared, *self._graph.dependencies(block)}))

    def _fed(self, item: ResourceChange, name: str, feeds: Iterable[Feed]) -> Blame:
        """`x[each.key]` and `x[*]` look alike, so instances with equal keys are paired unless that explains nothing."""
        feeds = [feed for feed in feeds if feed.block in self._pending]
        paired = _joined(self._result(feed, item, name == TRIGGER, pair=True) for feed in feeds)
        if paired != Blame():
            return paired
        return _joined(self._result(feed, item, name == TRIGGER, pair=False) for feed in feeds)

    def _result(self, feed: Feed, reader: ResourceChange, triggers: bool, *, pair: bool) -> Blame:
        """Why a result is unknown, in the instances that can reach the reader."""
        depth = _shared_depth(feed.block, reader.block)
        scope = module_steps(reader.module)[:depth]
        index = self._index(feed.block, depth)
        keys = _own_keys(reader.module, spell_key(reader.key), depth) if pair and not (feed.key or feed.module) else ()
        keys = tuple(key for key in keys if (*scope, key) in index) if feed.key is None else (spell_key(feed.key),)
        if (feed, triggers, scope, keys) not in self._results:
            module = Address(feed.module[0] + spell_key(feed.module[1]), "", None) if feed.module else None
            self._results[feed, triggers, scope, keys] = _joined(
                self._attribute(source, feed.attribute, triggers)
                for place in [(*scope, key) for key in keys] or [scope]
                for source in index.get(place, ())
                if feed.key in (None, source.key)
                and (not module or not is_within(feed.block, module.block) or module.covers_module(source.module))
            )
        return self._results[feed, triggers, scope, keys]

    def _index(self, block: Block, depth: int) -> dict[tuple[str, ...], list[ResourceChange]]:
        """A block's changes by the first steps of their module, and by those and any later key."""
        if (block, depth) not in self._indexes:
            index = self._indexes[block, depth] = defaultdict(list)
            stored = self._workspace.stored
            for item in stored.objects.get(block) or stored.data.get(block, []):
                for own in {own for key in item.keys for own in _own_keys(item.module, spell_key(key), depth)}:
                    index[*module_steps(item.module)[:depth], own] = []
            for change in self._pending[block]:
                scope = module_steps(change.module)[:depth]
                for place in (
                    scope,
                    *((*scope, key) for key in _own_keys(change.module, spell_key(change.key), depth)),
                ):
                    index[place].append(change)
        return self._indexes[block, depth]

    def _attribute(self, source: ResourceChange, attribute: str, triggers: bool) -> Blame:
        if source.deposed or source.action in ("delete", "forget") or (triggers and source.action == "create"):
            return Blame()
        if attribute in source.changed:
            return Blame(other=source)
        if source.action == "create" or (triggers and not attribute):
            return self._change(source)
        if not self.is_unknown(source, attribute):
            return Blame()
        # An argument hands on what it was given, whatever else happens to its resource.
        if source.managed and attribute in self._set_arguments(source):
            given = self._argument(source, attribute)
            return given if given != Blame() else self._change(source)
        return self._change(source)

    def _set_arguments(self, item: ResourceChange) -> tuple[str, ...]:
        declared = self._graph.declarations.get(item.block)
        return declared.arguments if declared else ()

    def _unknown_arguments(self, item: ResourceChange) -> list[str]:
        return [name for name in self._set_arguments(item) if name in item.unknown]


def _shared_depth(one: Block, other: Block) -> int:
    """How many modules hold both blocks. A value never passes from one instance of such a module to another."""
    first, second = (module_steps(split_block(block)[0]) for block in (one, other))
    pairs = zip(first, second, strict=False)
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


def _own_keys(module: str, key: str, depth: int) -> tuple[str, ...]:
    """An instance's key and those of its modules from `depth` on, as spelled."""
    keys = (key, *("".join(step.partition("[")[1:]) for step in module_steps(module)[depth:]))
    return tuple(dict.fromkeys(filter(None, keys)))
