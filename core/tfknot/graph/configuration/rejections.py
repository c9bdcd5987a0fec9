"""Slips for which the engine rejects a configuration, and which leave no cycle in its graph."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from tfknot.addrs import LocalProvider, has_keys, join, parse_provider, short_provider
from tfknot.graph.walks import cyclic_components
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Configuration, Declaration, Diagnostic, Module
from tfknot.wording import listed

_MOST_NAMED = 10


def rejections(configuration: Configuration) -> list[Diagnostic]:
    # A module that is called many times is one piece of text.
    found = {
        (item.code, item.file, item.line, *item.arguments.values()): item
        for path, module in configuration.modules.items()
        for item in _in_module(path, module)
    }
    return list(islice(found.values(), _MOST_NAMED))


def lost_providers(workspace: WorkspaceGraph, configuration: Configuration) -> Iterator[Diagnostic]:
    """An object is destroyed with the provider configuration that made it, so that must outlast its block."""
    orphans = {workspace.stored.objects[block][0].provider: block for block in workspace.orphans}
    for spelled, block in orphans.items():
        provider = parse_provider(spelled)
        module = configuration.modules.get(provider.module)
        declared = module.declarations.values() if module else ()
        aliases = {"", *(LocalProvider.parse(item.name).alias for item in declared if item.kind == "provider")}
        if module is None or provider.alias not in aliases:
            yield Diagnostic.of("provider-removed", block, provider=short_provider(spelled))


def _in_module(path: str, module: Module) -> Iterator[Diagnostic]:
    for item in module.declarations.values():
        for reference in item.references:
            if reference.target == item.name and reference.via == "value" and _is_single(item):
                at = (reference.file, reference.line)
                yield Diagnostic.of("self-reference", join(path, item.name), at, name=item.name)
    destinations = defaultdict(list)
    for old, new in module.moves:
        if old and new and old != new:
            destinations[old].append(new)
            if old in module.declarations and not has_keys(new):
                yield Diagnostic.of("moved-still-declared", join(path, old), name=old)
    for cycle in cyclic_components(destinations, lambda address: destinations.get(address, ())):
        yield Diagnostic.of("moved-cycle", join(path, min(cycle)), names=listed(sorted(cycle)))


def _is_single(item: Declaration) -> bool:
    """Instances of one block that name each other are a cycle, which `find_configuration_cycles` reports."""
    return item.kind in ("local", "resource", "data") and not item.repetition
