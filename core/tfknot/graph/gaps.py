"""What in a configuration, or about its engine, the graph does not model."""

import difflib

from tfknot.engine import NEWEST_MODELLED
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Gap, Reference
from tfknot.wording import listed

_MOST_NAMED = 10


def unmodelled(graph: ConfigurationGraph) -> list[Gap]:
    """With any of these, finding no cycle proves nothing."""
    engine = graph.engine
    unknown = {(gap.kind, gap.name): gap for module in graph.configuration.modules.values() for gap in module.gaps}
    found = list(unknown.values())[:_MOST_NAMED]
    if engine.behaviour.is_newer_than_model and graph.configuration.modules:
        newest = ".".join(map(str, NEWEST_MODELLED[engine.name]))
        message = (
            f"{engine} is newer than {newest}, the last that tfknot models, so a cycle can go unseen. Upgrade tfknot."
        )
        found.append(Gap("engine", str(engine), message, hides_change=False))
    if graph.triggering and not engine.behaviour.triggers_are_nodes:
        message = f"tfknot does not model how {engine} orders the actions of {listed(graph.triggering)}."
        found.append(Gap("action", graph.triggering[0], message, hides_change=False))
    return found


def missing_outputs(graph: ConfigurationGraph) -> dict[tuple[str, int, str], Gap]:
    """By file, line and name. The engine rejects these, so whatever else is said of the change is moot."""
    # The engine never evaluates what `depends_on` lists.
    evaluated = (item for found in graph.references.values() for item in found if item.via != "depends_on")
    references = (item for item in evaluated if item.path and not item.guarded)
    missing = {(item.file, item.line, item.path[0]): item for item in references if graph.missing_output(item)}
    return {
        place: Gap("output", f"{item.target}.{item.path[0]}", f"{no_such_output(graph, item)} The engine rejects that.")
        for place, item in list(missing.items())[:_MOST_NAMED]
    }


def no_such_output(graph: ConfigurationGraph, reference: Reference) -> str:
    module, name = reference.target, reference.path[0]
    outputs = [graph.node(output).name.removeprefix("output.") for output in graph.outputs(module)]
    close = difflib.get_close_matches(name, outputs, 1)
    hint = f"did you mean {close[0]}?" if close else f"it has {listed(outputs) or 'none'}."
    return f"{reference.file}:{reference.line} refers to the output {name}, which {module} does not have: {hint}"
