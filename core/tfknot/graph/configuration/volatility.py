"""The blocks whose diff can return on every plan, so that no apply gets it out of the way."""

from collections.abc import Iterator

from tfknot.addrs import Resource, join
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.deferral import Deferral
from tfknot.graph.walks import reachable


def volatile_blocks(graph: ConfigurationGraph, deferral: Deferral) -> set[Resource]:
    """Those that call a function such as `timestamp`, and those that such a change reaches."""

    def is_watched(node: str, argument: str) -> bool:
        item = graph.declarations.get(node)
        return item is None or not {"*", argument}.intersection(item.ignore_changes)

    def affected(node: str) -> Iterator[str]:
        yield from deferral.deferred_by.get(Resource(node), ())
        for waiter in graph.waiters[node]:
            for reference in graph.references.get(waiter, ()):
                takes_value = reference.via in ("value", "for_each") and is_watched(waiter, "".join(reference.into[:1]))
                if (takes_value or reference.via == "replace_triggered_by") and node in graph.targets(reference):
                    yield waiter

    callers = [
        join(node, "var", argument) if item.kind == "module" else node
        for node, item in graph.declarations.items()
        for argument in item.volatile
        if is_watched(node, argument)
    ]
    reached = reachable([node for node in callers if node in graph.edges], affected)
    return {Resource(node) for node in reached if node in graph.providers}
