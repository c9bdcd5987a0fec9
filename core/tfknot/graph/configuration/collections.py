"""Follows a `for_each` through locals and variables to the collection that it repeats over."""

from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.model import Reference

_LONGEST_TRAIL = 50


def whole_reference(graph: ConfigurationGraph, address: str) -> Reference | None:
    """The reference that is the whole of a `for_each`, or of a value."""
    item = graph.declarations[address]
    via = "for_each" if item.repetition else "value"
    references = graph.references[expand_node(address) if item.kind == "module" else address]
    return next((found for found in references if found.via == via and found.whole), None)


def collection_of(graph: ConfigurationGraph, address: str) -> str:
    """`set`, `map`, or `block` for the instances of a resource or a module call. Empty where no text shows it."""
    for step in range(_LONGEST_TRAIL):
        item = graph.declarations[address]
        if step and item.kind not in ("local", "variable"):
            return "block"
        if item.collection:
            return item.collection
        source = whole_reference(graph, address)
        if source is None or source.path or source.target not in graph.declarations:
            break
        address = source.target
    return ""
