"""The resources from which provider configurations are built."""

from functools import cached_property

from tfknot.addrs import Resource, is_managed, parse_provider, resource_type
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.state.stored import StoredGraph
from tfknot.providers.knowledge import configures_provider


class ProviderSources:
    """Finds the resources from which each provider configuration is built."""

    def __init__(self, graph: ConfigurationGraph, stored: StoredGraph, *, infers: bool) -> None:
        self._infers = infers
        self._graph = graph
        self._stored = stored

    def of(self, provider: str) -> tuple[Resource, ...]:
        """The managed blocks that a provider configuration waits for."""
        configured = tuple(filter(is_managed, self._graph.dependencies(provider)))
        return configured or self.inferred.get(provider, ())

    @cached_property
    def inferred(self) -> dict[str, tuple[Resource, ...]]:
        """Where no configuration shows it: a cluster or account on which every object of a fitting provider depends."""
        found = {}
        for provider, objects in self._stored.providers.items() if self._infers else ():
            address = parse_provider(provider)
            sources = [
                block
                for block in objects[0].dependencies
                if block in self._stored.objects
                and configures_provider(resource_type(block), address)
                and all(item.provider != provider for item in self._stored.objects[block])
                and all(block in item.dependencies for item in objects)
            ]
            if sources:
                found[provider] = tuple(sources)
        return found
