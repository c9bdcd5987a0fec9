"""Where the mark `sensitive` comes from: a configuration's declarations and calls, and a provider's schema.

`marked_values` follows the marks that are certain, to find refusals. `secret_keys` hides whatever may have one.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from tfknot.addrs import Key, join, name_in_module
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import reachable
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import calls
from tfknot.lang.marks import Marks, of_parts
from tfknot.lang.values import UnseenCause
from tfknot.providers.tables import Field
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.merging import MergedModule

SensitivePaths = dict[str, frozenset[tuple[str, ...]]]
"""For each node of a configuration, the places in it that mark a value as sensitive or take that mark away."""


def by_schema(field: Field, value: object) -> Marks:
    """The marks that a provider's schema puts on an object, on an attribute or on nested blocks."""
    if field.sensitive or not field.holds_sensitive or not isinstance(value, dict | list | tuple):
        return field.sensitive
    if isinstance(value, dict) and field.nesting != "map":
        return of_parts((name, by_schema(inner, value[name])) for name, inner in field.fields.items() if name in value)
    block = Field(fields=field.fields)
    items: Iterable[tuple[Key, object]] = value.items() if isinstance(value, dict) else enumerate(value)
    return of_parts((key, by_schema(block, item)) for key, item in items)


def sensitive_parts(field: Field, value: object) -> Iterator[object]:
    pending: list[tuple[Marks, Any]] = [(by_schema(field, value), value)]
    while pending:
        marks, whole = pending.pop()
        if marks is True:
            yield whole
        elif marks:
            pending += ((inner, whole[key]) for key, inner in marks.items())


def marks_of(loaded: LoadedConfiguration) -> SensitivePaths:
    marks: SensitivePaths = {}
    by_module: dict[int, SensitivePaths] = {}
    for path, module in loaded.modules.items():
        if id(module.merged) not in by_module:
            by_module[id(module.merged)] = dict(_marks_by_name(module.merged))
        for name, places in by_module[id(module.merged)].items():
            node = join(path, name)
            marks[node] = marks[node] | places if node in marks else places
    return marks


def _marks_by_name(module: MergedModule) -> Iterator[tuple[str, frozenset[tuple[str, ...]]]]:
    for name, body in module.declared():
        if body.type == "module":
            # An argument of a module call is part of the variable that it sets.
            yield from ((join(name, "var", key), frozenset(_calls_in(given))) for key, given in body.attributes.items())
        else:
            yield name, frozenset(_marks_in(body))


def remarked(graph: ConfigurationGraph, now: SensitivePaths, before: SensitivePaths) -> dict[str, UnseenCause]:
    """The nodes whose values can carry other marks than they did in the base, each with the edit that does it.

    The engine updates such a resource. No attribute changes, yet that fires `replace_triggered_by` and makes data
    sources wait for the apply.
    """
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
    if body.type in ("variable", "output") and body.flag("sensitive"):
        yield ()
    for name, attribute in body.attributes.items():
        if attribute.functions:
            yield from ((name, *place) for place in _calls_in(attribute))
    for block in body.blocks:
        yield from ((block.type, *place) for place in _marks_in(block))


def _calls_in(attribute: Attribute) -> Iterator[tuple[str, ...]]:
    return ((function,) for function in ("sensitive", "nonsensitive") if calls(attribute, (function,)))
