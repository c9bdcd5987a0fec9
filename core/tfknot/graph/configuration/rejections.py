"""Slips for which the engine rejects a configuration, and which leave no cycle in its graph."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from tfknot.addrs import join, parse_provider, short_provider
from tfknot.graph.walks import cyclic_components
from tfknot.graph.workspace import Workspace
from tfknot.model import Configuration, Declaration, Gap, Module
from tfknot.wording import listed

_MOST_NAMED = 10


def rejections(configuration: Configuration) -> list[Gap]:
    # A module that is called many times is one piece of text.
    found = {gap.message: gap for path, module in configuration.modules.items() for gap in _in_module(path, module)}
    return list(islice(found.values(), _MOST_NAMED))


def lost_providers(workspace: Workspace, configuration: Configuration) -> Iterator[Gap]:
    """An object is destroyed with the provider configuration that made it, so that must outlast its block."""
    orphans = {workspace.stored.objects[block][0].provider: block for block in workspace.orphans}
    for spelled, block in orphans.items():
        provider = parse_provider(spelled)
        module = configuration.modules.get(provider.module)
        names = [item.name for item in module.declarations.values() if item.kind == "provider"] if module else []
        if module is None or (provider.alias and not any(name.split(".")[2:] == [provider.alias] for name in names)):
            yield _rejected(
                block, f"{block} is removed together with provider {short_provider(spelled)}, which it needs"
            )


def _in_module(path: str, module: Module) -> Iterator[Gap]:
    for item in module.declarations.values():
        for reference in item.references:
            if reference.target == item.name and reference.via == "value" and _is_single(item):
                fault = f"{reference.file}:{reference.line}: {item.name} refers to itself"
                yield _rejected(join(path, item.name), fault)
    destinations = defaultdict(list)
    for old, new in module.moves:
        if old and new and old != new:
            destinations[old].append(new)
            if old in module.declarations and "[" not in new:
                yield _rejected(join(path, old), f"A moved block takes {old} away, but it is still declared")
    for cycle_nodes in cyclic_components(destinations, lambda address: destinations.get(address, ())):
        yield _rejected(
            join(path, min(cycle_nodes)), f"The moved blocks of {listed(sorted(cycle_nodes))} lead in a circle"
        )


def _is_single(item: Declaration) -> bool:
    """Instances of one block that name each other are a cycle, which `find_configuration_cycles` reports."""
    return item.kind in ("local", "resource", "data") and not item.repetition


def _rejected(name: str, fault: str) -> Gap:
    return Gap("rejected", name, f"{fault}. The engine rejects that.")
