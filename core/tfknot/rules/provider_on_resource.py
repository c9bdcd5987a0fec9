"""`provider-on-resource`: a provider is configured from managed resources of the same workspace."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from tfknot.addrs import Resource, is_managed, parse_provider, resource_type, short_provider
from tfknot.fixes.splits import TwoStages, all_but
from tfknot.fixes.verifier import Verifier, advice
from tfknot.graph.apply.cycles import STORED, configuration_reason
from tfknot.graph.configuration.flow import repeaters
from tfknot.graph.walks import reachable, shortest_path
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.grouping import grouped, unique
from tfknot.providers.knowledge import configures_provider
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.cycle_search.risks import search
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import listed, verb

_MOST_OTHER_SOURCES = 10
_WHY = (
    "Whenever {source} changes, the provider has to wait for it, even to destroy its own objects. Plans can then fail "
    "with a cycle, or run with an unknown provider configuration."
)
_WHY_WITH_NO_CYCLE = (
    "tfknot found no change that causes a cycle. But a plan that replaces {source} runs the provider with an unknown "
    "configuration."
)


class _Origin(NamedTuple):
    sources: list[Resource]
    """The managed blocks that a provider is built from, the likeliest first."""
    chain: tuple[Link, ...]
    """From the first of them to the provider."""


def find(subject: Subject) -> Iterator[Fixable]:
    workspace = subject.workspace
    off, stored = subject.result.switched_off, workspace.stored.providers
    configured = grouped((provider, block) for block, provider in workspace.graph.providers.items() if block not in off)

    by_source: dict[Resource, dict[str, _Origin]] = defaultdict(dict)
    for provider in unique((*configured, *stored)):
        if origin := _configured_origin(workspace, provider, off):
            by_source[origin.sources[0]][provider] = origin
        elif inferred := workspace.provider_sources.inferred.get(provider):
            reason = f"every object of provider {short_provider(provider)} depends on {inferred[0]}"
            link = Link(source=inferred[0], target=provider, reason=reason, origin=STORED)
            by_source[inferred[0]][provider] = _Origin([inferred[0]], (link,))
    for source, origins in by_source.items():
        names = [short_provider(provider) for provider in origins]
        chain = next(iter(origins.values())).chain
        others = list(dict.fromkeys(block for origin in origins.values() for block in origin.sources[1:]))
        providers = verb(names, f"Provider {listed(names)} is", f"Providers {listed(names)} are")
        likely = "likely " if chain[0].origin == STORED else ""
        finding = Finding(
            id=finding_id("provider-on-resource", source),
            rule="provider-on-resource",
            severity="warning",
            summary=f"{providers} {likely}configured from {source}, which this workspace manages.",
            why=_why(subject, source) + (f" The same goes for {listed(others)}." if others else ""),
            addresses=(*origins, source, *others[:_MOST_OTHER_SOURCES]),
            chain=chain,
        )
        users = (unique((*configured[name], *(item.block for item in stored.get(name, ())))) for name in origins)
        yield Fixable(finding, partial(_fixes, workspace, source, [block for blocks in users for block in blocks]))


RULE = Rule(id="provider-on-resource", title="Provider built from a resource", scope="workspace", find=find)


def _why(subject: Subject, source: Resource) -> str:
    """It speaks of a cycle unless the search for cycle risks had objects to try its changes on, and none failed."""
    found = subject.shared(search)
    is_at_risk = any(kind == "provider" and source in risk.finding.addresses for (kind, _), risk in found.risks.items())
    is_cleared = not is_at_risk and found.is_complete and source in subject.ahead.stored.objects
    return (_WHY_WITH_NO_CYCLE if is_cleared else _WHY).format(source=source)


def _configured_origin(workspace: WorkspaceGraph, provider: str, off: set[Resource]) -> _Origin | None:
    graph = workspace.graph
    if provider not in graph.edges:
        return None

    def is_resource(node: str) -> bool:
        return node in graph.providers and is_managed(node)

    def onward(node: str) -> Iterable[str]:
        return () if is_resource(node) else graph.edges[node]

    reached = (Resource(node) for node in reachable([provider], onward) if is_resource(node))
    sources = [block for block in reached if block not in off and not _works_without(workspace, block, provider)]
    # A cluster says more than the role that signs in to it, however much nearer that is.
    sources.sort(key=lambda block: not configures_provider(resource_type(block), parse_provider(provider)))
    path = shortest_path(provider, {sources[0]}.__contains__, onward) if sources else None
    if not path:
        return None
    links = []
    for waiter, node in itertools.pairwise(path):
        reason, origin = configuration_reason(graph, waiter, node, graph.edges[waiter][node])
        links.append(Link(source=node, target=waiter, reason=reason, origin=origin))
    return _Origin(sources, tuple(reversed(links)))


def _works_without(workspace: WorkspaceGraph, block: Resource, provider: str) -> bool:
    """Whether the provider already works without any instance of the block, as with `count = 0`."""
    if block in workspace.stored.objects:
        return False
    is_optional = any(workspace.graph.declarations[name].repetition for name in repeaters(block))
    return workspace.outdated or (is_optional and provider in workspace.stored.providers)


def _fixes(workspace: WorkspaceGraph, source: Resource, users: list[Resource], verifier: Verifier) -> list[Fix]:
    habit = advice(
        f"Until the workspace is split, never change {source} in an apply that also removes or replaces the provider's "
        "objects."
    )
    first = all_but(workspace, users, source)
    effect = "Not simulated. The provider would no longer wait for any resource of its own workspace."
    return [habit, *verifier.working([TwoStages(workspace, first).candidate(effect)] if first else ())]
