"""Tells which workspaces an upgrade is about."""

from tfknot.addrs import BUILT_IN_SOURCES, parse_provider
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Artifact, Configuration
from tfknot.readers.lock_file import short_source
from tfknot.readers.module_sources import sources_by_module
from tfknot.readers.reader import OpenedInput
from tfknot.readers.upgrade import Upgrade


def may_concern(upgrade: Upgrade, artifact: Artifact) -> bool:
    """A module that could not be read may call any other, and use any provider."""
    configuration = artifact.configuration or Configuration()
    graph = ConfigurationGraph(configuration, artifact.engine, {})
    if upgrade.kind == "engine" or graph.missing_modules:
        return True
    if upgrade.kind == "provider":
        return any(map(upgrade.moves_provider, _provider_sources(graph)))
    return any(map(upgrade.moves_module, sources_by_module(configuration).values()))


def provider_versions(config: OpenedInput) -> dict[str, str]:
    """The locked version of each provider that a configuration needs. It is empty where the lock file has none."""
    assert config.loaded
    sources = _provider_sources(ConfigurationGraph(config.loaded.configuration, config.artifact.engine, {}))
    entries = {source: config.loaded.locks.get(source) for source in sorted(sources.difference(BUILT_IN_SOURCES))}
    return {source: entry.version if entry else "" for source, entry in entries.items()}


def _provider_sources(graph: ConfigurationGraph) -> set[str]:
    """Those that a module requires or a block uses, as `short_source` spells them."""
    required = (
        source for module in graph.configuration.modules.values() for source in module.provider_sources.values()
    )
    used = (parse_provider(spelling).source for spelling in graph.providers.values())
    return set(map(short_source, (*required, *used)))
