"""Redoes what the engine's refresh step does to the stored dependencies of objects that stay in the configuration."""

from tfknot.addrs import Resource
from tfknot.engine import Engine
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Objects


class Refresh:
    """The dependencies and settings that the engine's refresh gives each stored object.

    An unchanged object gets the configured dependencies. One that changes keeps the stored ones beside them.
    """

    def __init__(self, graph: ConfigurationGraph, engine: Engine) -> None:
        self._graph = graph
        self._rewrites = engine.behaviour.refresh_rewrites_dependencies
        self._merged: dict[tuple[Resource, int], tuple[Resource, ...]] = {}

    def dependencies(self, item: Objects, *, changing: bool) -> tuple[Resource, ...]:
        configured = self._graph.dependencies(item.block)
        if self._rewrites and not changing:
            return configured
        # The reader shares one tuple among all objects with the same list.
        known = item.block, id(item.dependencies)
        if known not in self._merged:
            adds_nothing = set(configured).issuperset(item.dependencies)
            self._merged[known] = configured if adds_nothing else tuple(sorted({*configured, *item.dependencies}))
        return self._merged[known]
