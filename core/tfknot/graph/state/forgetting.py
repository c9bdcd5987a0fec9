"""Decides whether the engine destroys an object that leaves the state, or only forgets it."""

from tfknot.addrs import is_within, join
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Objects


def is_forgotten(item: Objects, graph: ConfigurationGraph, *, is_declared: bool) -> bool:
    """Whether removing these objects leaves the real ones alone. `is_declared` says that their block stays."""
    if is_declared:
        declaration = graph.declarations.get(item.block)
        return item.skip_destroy or (declaration is not None and declaration.skip_destroy)
    # A `removed` block is the later word, so it overrides what the state records.
    for path, module in graph.configuration.modules.items():
        by_default = graph.engine.behaviour.removed_forgets_by_default
        for names, forgets in (
            (module.forgotten, True),
            (module.destroyed, False),
            (module.removed_by_default, by_default),
        ):
            if any(name and is_within(item.block, join(path, name)) for name in names):
                return forgets
    return item.skip_destroy
