"""`provider-on-resource`: a provider is configured from managed resources of the same workspace."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from tfknot.formats.addresses import is_managed, short_provider
from tfknot.formats.model import Block
from tfknot.graph.walks import shortest_path
from tfknot.graph.workspace import Workspace
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.fixes.separate import all_but, describe_split
from tfknot.rules.loops import STORED, configuration_reason
from tfknot.wording import listed, verb

_WHY = (
    "Whenever {source} changes, the provider has to wait for it, also to destroy its own objects. Plans can "
    "then fail with "
    "a cycle, or run against an unknown address."
)


def find(workspace: Workspace) -> Iterator[Finding]:
    users: dict[str, dict[Block, None]] = defaultdict(dict)
    for block, provider in workspace.graph.providers.items():
        users[provider][block] = None
    for provider, objects in workspace.stored.providers.items():
        users[provider].update(dict.fromkeys(item.block for item in objects))

    by_source: dict[Block, dict[str, tuple[Link, ...]]] = defaultdict(dict)
    for provider in users:
        if found := _chain(workspace, provider):
            by_source[found[0]][provider] = found[1]
    for source, chains in by_source.items():
        names = [short_provider(provider) for provider in chains]
        chain = next(iter(chains.values()))
        is_inferred = chain[0].origin == STORED
        yield Finding(
            id=finding_id("provider-on-resource", source),
            rule="provider-on-resource",
            severity="warning",
            summary=(
                f"{verb(names, 'Provider', 'Providers')} {listed(names)} {verb(names, 'is', 'are')} "
                f"{'likely ' if is_inferred else ''}configured from {source}, which this workspace manages."
            ),
            why=_WHY.format(source=source),
            addresses=(*chains, source),
            fixes=_fixes(workspace, source, [block for provider in chains for block in users[provider]]),
            chain=chain,
        )


def _chain(workspace: Workspace, provider: str) -> tuple[Block, tuple[Link, ...]] | None:
    """The nearest managed block that the provider waits for, and the way from it to the provider."""
    graph = workspace.graph
    # In a state with instances, a block without any (count = 0) is no risk yet.
    exists = workspace.stored.objects.__contains__ if workspace.outdated else graph.providers.__contains__
    path = (
        shortest_path(provider, lambda node: exists(Block(node)) and is_managed(node), graph.edges.__getitem__)
        if provider in graph.edges
        else None
    )
    if path:
        links = []
        for waiter, node in itertools.pairwise(path):
            reason, origin = configuration_reason(graph, waiter, node, graph.edges[waiter][node])
            links.append(Link(source=node, target=waiter, reason=reason, origin=origin))
        return Block(path[-1]), tuple(reversed(links))
    if inferred := workspace.inferred_provider_sources.get(provider):
        reason = f"every object of provider {short_provider(provider)} depends on {inferred[0]}"
        return inferred[0], (Link(source=inferred[0], target=provider, reason=reason, origin=STORED),)
    return None


def _fixes(workspace: Workspace, source: Block, users: list[Block]) -> tuple[Fix, ...]:
    habit = Fix(
        kind="advice",
        summary=(
            f"Until it is split, never change {source} in an apply that also removes or replaces the provider's "
            "objects."
        ),
    )
    first = all_but(workspace, users, source)
    if not first:
        return (habit,)
    return habit, describe_split(
        workspace, first, "The provider no longer waits for any resource of its own workspace."
    )
