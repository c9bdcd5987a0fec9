"""Which changing instances of a block a reference can reach from one instance of another."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tfknot.addrs import (
    ROOT,
    Address,
    CallStep,
    Key,
    Resource,
    child_instance,
    enclosing_modules,
    is_within,
    module_calls,
    spell_key,
)
from tfknot.graph.configuration.flow import Feed
from tfknot.graph.state.stored import StoredGraph
from tfknot.grouping import unique
from tfknot.model import ResourceChange

_Index = dict[str, list[ResourceChange]]
"""Changes under each of their keys, and all of them under the empty string."""


class Selection(NamedTuple):
    """The instances that a reference reaches. Readers share a selection, so that no pair of instances is listed."""

    feed: Feed
    scope: tuple[CallStep, ...]
    """The instances of the modules that hold both ends. No value passes from one such instance to another."""
    keys: tuple[str, ...]


class PendingInstances:
    """Finds the changing instances that a reference can reach."""

    def __init__(self, stored: StoredGraph, pending: Mapping[Resource, Sequence[ResourceChange]]) -> None:
        self._stored = stored
        self._pending = pending
        self._indexes: dict[tuple[Resource, int], dict[tuple[CallStep, ...], _Index]] = {}

    def select(self, feed: Feed, reader: ResourceChange, *, pair: bool) -> Selection:
        """With `pair`, a source that has one of the reader's keys is taken to be indexed by that key."""
        depth = len(set(enclosing_modules(feed.block)).intersection(enclosing_modules(reader.block)))
        scope = module_calls(reader.module)[:depth]
        if feed.key is not None:
            return Selection(feed, scope, (spell_key(feed.key),))
        own = _keys(reader.module, reader.key, depth) if pair and not feed.module else ()
        return Selection(feed, scope, tuple(key for key in own if key in self._index(feed.block, scope)))

    def changes(self, selection: Selection) -> Iterator[ResourceChange]:
        feed, scope, keys = selection
        call = Address(ROOT)
        if feed.module and is_within(feed.block, feed.module[0]):
            call = Address(child_instance(ROOT, *feed.module))
        for key in keys or ("",):
            for change in self._index(feed.block, scope).get(key, ()):
                if feed.key in (None, change.key) and call.covers_module(change.module):
                    yield change

    def _index(self, block: Resource, scope: tuple[CallStep, ...]) -> _Index:
        depth = len(scope)
        if (block, depth) not in self._indexes:
            scopes = self._indexes[block, depth] = defaultdict(dict)
            # An instance that does not change is a partner too: one that leaves nothing unknown.
            for item in self._stored.objects.get(block) or self._stored.data.get(block, []):
                spelled = (own for key in item.keys for own in _keys(item.module, key, depth))
                scopes[module_calls(item.module)[:depth]].update((own, []) for own in spelled)
            for change in self._pending[block]:
                for own in ("", *_keys(change.module, change.key, depth)):
                    scopes[module_calls(change.module)[:depth]].setdefault(own, []).append(change)
        return self._indexes[block, depth][scope]


def _keys(module: str, key: Key, depth: int) -> tuple[str, ...]:
    """An instance's key and those of its modules from `depth` on, as spelled."""
    keys = (spell_key(key), *(spell_key(call.key) for call in module_calls(module)[depth:]))
    return unique(filter(None, keys))
