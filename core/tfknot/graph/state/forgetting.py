"""Decides whether the engine destroys an object that leaves the state, or only forgets it."""

from tfknot.addrs import enclosing_modules
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Objects


def is_forgotten(item: Objects, graph: ConfigurationGraph, *, is_declared: bool) -> bool:
    """Whether removing these objects leaves the real ones alone. `is_declared` says that their block stays."""
    if is_declared:
        declaration = graph.declarations.get(item.block)
        return item.skip_destroy or (declaration is not None and declaration.skip_destroy)
    # A `removed` block is the later word, so it overrides what the state records.
    removed = graph.forgets
    said = [removed[name] for name in (item.block, *enclosing_modules(item.block)) if name in removed]
    return min(said)[1] if said else item.skip_destroy
