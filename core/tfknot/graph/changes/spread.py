"""Follows a change from some instances of a resource to those instances of another that use them."""

from collections.abc import Iterator
from functools import lru_cache, reduce

from tfknot.addrs import Key, Resource, is_managed, module_calls, module_of, module_path
from tfknot.graph.configuration.flow import KeyOf, Pairing
from tfknot.graph.workspace import WorkspaceGraph

Instances = frozenset[tuple[str, Key]] | None
"""Some instances of one resource, by module instance and key. None stands for all."""


def stored_instances(workspace: WorkspaceGraph, block: Resource) -> Iterator[tuple[str, Key]]:
    objects = (workspace.stored.objects if is_managed(block) else workspace.stored.data).get(block, [])
    return ((item.module, key) for item in objects for key in item.keys)


def united(one: Instances, other: Instances) -> Instances:
    return None if one is None or other is None else one | other


def users(workspace: WorkspaceGraph, source: Resource, changed: Instances, block: Resource, argument: str) -> Instances:
    """The instances of `block` whose argument can read one of the `changed` instances of `source`."""
    if changed is None:
        return None
    pairings = workspace.flow.pairings(block, argument, source)
    none: Instances = frozenset()
    return reduce(united, (_paired(workspace, source, changed, block, pairing) for pairing in pairings), none)


def deferred(workspace: WorkspaceGraph, source: Resource, changed: Instances, read: Resource) -> Instances:
    """A data source waits for every instance of a resource, but for those in another instance of its own module."""
    if changed is None or module_of(source) != module_of(read):
        return None
    modules = {module for module, _ in changed}
    return frozenset(instance for instance in stored_instances(workspace, read) if instance[0] in modules)


def _paired(
    workspace: WorkspaceGraph, source: Resource, changed: frozenset[tuple[str, Key]], block: Resource, pairing: Pairing
) -> Instances:
    """Keys are compared as text, since the engine converts an index to the type that the collection needs."""
    read = {tuple(_key(source, instance, name) for name, _ in pairing) for instance in changed}
    found = set()
    for instance in stored_instances(workspace, block):
        keys = tuple(_key(block, instance, key.repeater) if isinstance(key, KeyOf) else str(key) for _, key in pairing)
        # An instance with no key is from before its `count` or `for_each`, so nothing says which one it reads.
        if keys in read or None in keys:
            found.add(instance)
    return None if any(None in keys for keys in read) else frozenset(found)


def _key(block: Resource, instance: tuple[str, Key], repeater: str) -> str | None:
    """The instance's own key, or that of a module call around it."""
    module, key = instance
    found = key if repeater == block else _call_keys(module).get(repeater)
    return None if found is None else str(found)


@lru_cache(maxsize=16384)
def _call_keys(module: str) -> dict[str, Key]:
    return {module_path(call.address): call.key for call in module_calls(module)}
