"""Which registry and git modules a change takes to another version."""

from tfknot.addrs import join, module_of
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Configuration


def upgraded_calls(workspace: WorkspaceGraph, base: Configuration | None) -> frozenset[str]:
    """The team's calls of such modules. Without a base, what `init` installed and what the state holds tell."""
    configuration, ownership = workspace.graph.configuration, workspace.ownership
    if workspace.outdated:
        return frozenset()
    # Only another version can take a block out of a module that is still called.
    paths = [*(module_of(block) for block in workspace.orphans), *configuration.outgrown]
    if base and base.complete and configuration.complete:
        before = _versions(base)
        paths += (path for path, asked in _versions(configuration).items() if before.get(path, asked) != asked)
    return frozenset(filter(None, map(ownership.remote_call_around, paths)))


def _versions(configuration: Configuration) -> dict[str, tuple[str, str]]:
    """What release 0.1.0 stored has no sources, and so shows no change."""
    return {
        join(path, call.name): (call.source, call.version)
        for path, module in configuration.modules.items()
        for call in module.declarations.values()
        if call.source
    }
