"""How long a plan waits for the cloud while it refreshes objects and reads data sources."""

import heapq
from collections.abc import Collection, Mapping
from itertools import chain, repeat
from math import ceil
from typing import Any

from tfknot.addrs import parse_provider, resource_type
from tfknot.graph.walks import components
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Objects
from tfknot.options import Thresholds
from tfknot.report import RefreshTime
from tfknot.wording import rounded

# Their providers answer by themselves, so they cost only CPU time.
_LOCAL_PROVIDERS = {"terraform", "null", "random", "time", "tls", "local", "archive", "cloudinit", "template"}
_LOCAL_SOURCES = {"aws_iam_policy_document", "aws_partition", "aws_region", "aws_arn", "google_iam_policy"}


def refresh_time(workspace: WorkspaceGraph, thresholds: Thresholds) -> RefreshTime:
    """A resource starts once all that it depends on is done, and only so many objects are refreshed at once."""
    stored = workspace.stored
    remote = stored.sizes.copy()
    # A managed resource is local only through its provider, and most providers are not.
    suspects = (items for provider, items in stored.providers.items() if _is_local_provider(provider))
    for item in filter(_is_local, chain(stored.others, *suspects)):
        remote[item.block] -= len(item.keys)
    rounds = _rounds(workspace, remote, thresholds.parallelism)
    return RefreshTime(
        objects=stored.instances,
        rounds=rounds,
        estimated_seconds=rounded(rounds * thresholds.object_seconds),
        object_seconds=thresholds.object_seconds,
        parallelism=thresholds.parallelism,
    )


def _is_local(item: Objects) -> bool:
    kind = resource_type(item.block)
    return kind != "terraform_remote_state" and (kind in _LOCAL_SOURCES or _is_local_provider(item.provider))


def _is_local_provider(provider: str) -> bool:
    return parse_provider(provider).type in _LOCAL_PROVIDERS


def _rounds(workspace: WorkspaceGraph, remote: Mapping[Any, int], parallelism: int) -> int:
    """The longest chain of waits, or the rounds that it takes to get through all the objects, whichever is more."""
    least = ceil(sum(remote.values()) / parallelism)
    edges: Mapping[Any, Collection[str]] = workspace.graph.edges
    if not workspace.has_configuration:
        edges = workspace.stored.dependencies
        # A data source can start a chain. In a large state, even a chain of its largest blocks would not matter.
        largest = heapq.nlargest(workspace.stored.greatest_depth + 1, remote.values())
        if sum(ceil(count / parallelism) for count in largest) <= least:
            return least
    done_after: dict[str, int] = {}
    for component in components(remote, lambda node: edges.get(node, ())):
        start = max(max(map(done_after.get, edges.get(node, ()), repeat(0)), default=0) for node in component)
        own = sum(ceil(remote.get(node, 0) / parallelism) for node in component)
        done_after.update(dict.fromkeys(component, start + own))
    return max([least, *done_after.values()])
