"""Where a state is at odds with itself or with the configuration."""

from collections import defaultdict

from tfknot.addrs import Resource
from tfknot.graph.workspace import WorkspaceGraph


def destroy_first_dependencies(workspace: WorkspaceGraph) -> dict[Resource, list[tuple[Resource, Resource]]]:
    """Pairs of a create_before_destroy block and a stored dependency with an object that lacks it.

    They are grouped by the block that declares the flag.
    """
    stored = workspace.stored
    if (
        not workspace.state.complete
        or not workspace.engine.behaviour.fully_modelled
        or not workspace.create_before_destroy.declaring
    ):
        return {}
    destroying_first = {item.block for item in stored.current if not item.create_before_destroy}
    found = defaultdict(list)
    for block, dependencies in stored.dependencies.items():
        if block not in workspace.orphans and workspace.create_before_destroy.applies_to(block):
            for dependency in filter(destroying_first.__contains__, dependencies):
                found[workspace.create_before_destroy.source(block) or block].append((block, dependency))
    return dict(found)


def reversed_pairs(workspace: WorkspaceGraph) -> list[tuple[Resource, Resource]]:
    """Pairs in which the first stores a dependency on the second, while the second depends on the first."""
    stored, graph = workspace.stored, workspace.graph
    # As after any complete apply. A cycle among these is the configuration's own.
    if all(
        workspace.knows(block) and listed == graph.dependencies(block) for block, listed in stored.dependencies.items()
    ):
        return []
    pairs = []
    for members in stored.cycles if workspace.engine.behaviour.stores_exact_dependencies else ():
        first = min(members)
        pairs.append(
            (first, next(other for other in stored.dependencies[first] if other in members and other != first))
        )
    paired = set(stored.cycle_number)
    for block in filter(workspace.knows, stored.dependencies) if workspace.has_configuration else ():
        for other in sorted(set(stored.dependencies[block]).difference(graph.dependencies(block))):
            is_new = block not in paired and other not in paired and other in stored.objects
            if is_new and graph.waits_for(other, block):
                pairs.append((block, other))
                paired.update((block, other))
    return pairs
