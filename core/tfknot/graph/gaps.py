"""What in a configuration, or about its engine, the graph does not model."""

import difflib

from tfknot.addrs import label_of
from tfknot.engine import NEWEST_MODELLED
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Diagnostic, Reference
from tfknot.wording import listed

_MOST_NAMED = 10


def unmodelled(graph: ConfigurationGraph) -> list[Diagnostic]:
    """With any of these, finding no cycle proves nothing."""
    engine = graph.engine
    unknown = {item.topic: item for module in graph.configuration.modules.values() for item in module.diagnostics}
    found = list(unknown.values())[:_MOST_NAMED]
    if engine.behaviour.is_newer_than_model and graph.configuration.modules:
        newest = ".".join(map(str, NEWEST_MODELLED[engine.name]))
        found.append(Diagnostic.of("engine-too-new", name=str(engine), newest=newest).hiding(False))
    if graph.triggering and not engine.behaviour.triggers_are_nodes:
        unordered = Diagnostic.of("action-order-unknown", graph.triggering[0], addresses=listed(graph.triggering))
        found.append(unordered.hiding(False))
    return found


def missing_outputs(graph: ConfigurationGraph) -> dict[tuple[str, int, str], Diagnostic]:
    """By file, line and name. The engine rejects these, so whatever else is said of the change is moot."""
    # The engine never evaluates what `depends_on` lists.
    evaluated = (item for found in graph.references.values() for item in found if item.via != "depends_on")
    references = (item for item in evaluated if item.path and not item.guarded)
    missing = {(item.file, item.line, item.path[0]): item for item in references if graph.missing_output(item)}
    return {place: no_such_output(graph, item) for place, item in list(missing.items())[:_MOST_NAMED]}


def no_such_output(graph: ConfigurationGraph, reference: Reference) -> Diagnostic:
    module, name = reference.target, reference.path[0]
    outputs = [label_of(graph.node(output).name) for output in graph.outputs(module)]
    close = difflib.get_close_matches(name, outputs, 1)
    hint = f"did you mean {close[0]}?" if close else f"it has {listed(outputs) or 'none'}."
    return Diagnostic.of("missing-output", module, (reference.file, reference.line), output=name, hint=hint)
