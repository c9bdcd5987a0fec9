"""Picks the few instances whose nodes stand for all the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from tfknot.addrs import Key, has_keys
from tfknot.graph.changes.change_set import ChangeSet, Planned


def representatives(changes: ChangeSet, literal_keys: Mapping[str, set[Key]]) -> Iterator[Planned]:
    """One instance of each module stands for all those in which the same things happen."""
    by_module: dict[str, list[Planned]] = defaultdict(list)
    for item in changes.planned:
        by_module[item.module].extend(_split_off_named_keys(item, changes, literal_keys.get(item.block, set())))
    seen = set()
    for module, items in by_module.items():
        if has_keys(module) and not changes.targets:
            signature = frozenset(_traits(item, literal_keys) for item in items)
            if signature in seen:
                continue
            seen.add(signature)
        yield from items


def _traits(item: Planned, literal_keys: Mapping[str, set[Key]]) -> tuple[object, ...]:
    named = literal_keys.get(item.block, set()).intersection(item.keys)
    stored = (item.dependencies, item.create_before_destroy, bool(item.deposed))
    return item.block, item.provider, item.action, stored, len(item.keys) > 1, *named


def _split_off_named_keys(item: Planned, changes: ChangeSet, literal_keys: set[Key]) -> Iterator[Planned]:
    """An instance that a reference or a target names by its key has edges of its own."""
    named = literal_keys | {target.key for target in changes.targets if target.block == item.block}
    if len(item.keys) == 1 or not named:
        yield item
        return
    others = tuple(key for key in item.keys if key not in named)
    for keys in (*((key,) for key in item.keys if key in named), others):
        if keys:
            yield replace(item, keys=keys)
