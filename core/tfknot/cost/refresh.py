"""How long a plan waits for the cloud while it refreshes objects and reads data sources."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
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
_LOCAL_TYPES = {"aws_iam_policy_document", "aws_partition", "aws_region", "aws_arn", "google_iam_policy"}


def refresh_time(workspace: WorkspaceGraph, thresholds: Thresholds) -> RefreshTime:
    """A resource starts once all that it depends on is done, and only so many objects are refreshed at once."""
    objects, parallelism = workspace.state.objects, thresholds.parallelism
    remote: Counter[str] = Counter()
    for item in filter(_is_remote, objects):
        remote[item.block] += len(item.keys)
    edges = workspace.graph.edges if workspace.has_configuration else workspace.stored.dependencies
    longest = _longest_chain({block: ceil(count / parallelism) for block, count in remote.items()}, edges)
    rounds = max(longest, ceil(remote.total() / parallelism))
    return RefreshTime(
        objects=sum(len(item.keys) for item in objects),
        rounds=rounds,
        estimated_seconds=rounded(rounds * thresholds.object_seconds),
        object_seconds=thresholds.object_seconds,
        parallelism=parallelism,
    )


def _is_remote(item: Objects) -> bool:
    kind = resource_type(item.block)
    is_local = kind in _LOCAL_TYPES or parse_provider(item.provider).type in _LOCAL_PROVIDERS
    return kind == "terraform_remote_state" or not is_local


def _longest_chain(rounds: Mapping[str, int], edges: Mapping[Any, Collection[str]]) -> int:
    done_after: dict[str, int] = {}

    def start_after(awaited: Iterable[str]) -> int:
        return max(map(done_after.get, awaited, repeat(0)), default=0)

    # In a large state most blocks have no dependent, and share their list of dependencies with many others.
    lists = {id(awaited): awaited for awaited in edges.values()}
    for component in components(set[str]().union(*lists.values()), lambda node: edges.get(node, ())):
        start = max(start_after(edges.get(node, ())) for node in component)
        done_after.update(dict.fromkeys(component, start + sum(rounds.get(node, 0) for node in component)))
    starts = {identity: start_after(awaited) for identity, awaited in lists.items()}
    ends = (done_after.get(node) or starts.get(id(edges.get(node)), 0) + count for node, count in rounds.items())
    return max(ends, default=0)
