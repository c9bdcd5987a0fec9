"""Finds the resources that the engine may update only because a value of theirs turns sensitive, or stops being so.

Such an update changes no attribute, yet it fires `replace_triggered_by` and makes data sources wait for the apply.
"""

from collections.abc import Iterator

from tfknot.addrs import join, name_in_module
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import reachable
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import calls
from tfknot.lang.values import UnseenCause
from tfknot.readers.configuration.loader import LoadedConfiguration

SensitivePaths = dict[str, frozenset[tuple[str, ...]]]
"""For each node of a configuration, the places in it that mark a value as sensitive or take that mark away."""


def marks_of(loaded: LoadedConfiguration) -> SensitivePaths:
    marks: SensitivePaths = {}
    for path, module in loaded.modules.items():
        for name, attribute in module.merged.local_values.items():
            marks[join(path, "local", name)] = frozenset(_calls_in(attribute))
        for name, body in module.merged.blocks.items():
            if body.type == "module":
                # An argument of a module call is part of the variable that it sets.
                found = {join(path, name, "var", key): _calls_in(given) for key, given in body.attributes.items()}
            else:
                found = {join(path, name): _marks_in(body)}
            marks |= {node: marks.get(node, frozenset()).union(places) for node, places in found.items()}
    return marks


def remarked(graph: ConfigurationGraph, now: SensitivePaths, before: SensitivePaths) -> dict[str, UnseenCause]:
    """The nodes whose values can carry other marks than they did in the base, each with the edit that does it."""
    found: dict[str, UnseenCause] = {}

    def readers(node: str) -> Iterator[str]:
        return (waiter for waiter in graph.waiters.get(node, ()) if waiter not in found and _reads(graph, waiter, node))

    for name in (name for name, places in now.items() if before.get(name, places) != places):
        cause = UnseenCause("attribute", f"what the change of sensitivity in {name} updates")
        found |= dict.fromkeys(reachable([name], readers), cause)
    return found


def _reads(graph: ConfigurationGraph, reader: str, node: str) -> bool:
    """A for_each passes its values on, and a module's variables take them from the start of the module."""
    values = [item for item in graph.references.get(reader, ()) if item.via in ("value", "for_each")]
    if graph.node(reader).kind == "variable" and node == expand_node(graph.paths[reader]):
        return any(name_in_module(item.target) == "each.value" for item in values)
    return any(node in graph.targets(item) for item in values)


def _marks_in(body: Body) -> Iterator[tuple[str, ...]]:
    if body.type in ("variable", "output") and body.get("sensitive") in (True, "true"):
        yield ()
    for name, attribute in body.attributes.items():
        yield from ((name, *place) for place in _calls_in(attribute))
    for block in body.blocks:
        yield from ((block.type, *place) for place in _marks_in(block))


def _calls_in(attribute: Attribute) -> Iterator[tuple[str, ...]]:
    return ((function,) for function in ("sensitive", "nonsensitive") if calls(attribute, (function,)))
