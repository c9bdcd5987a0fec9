"""How long a plan waits for the cloud while it refreshes objects and reads data sources."""

from collections import Counter
from collections.abc import Collection, Mapping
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
    for component in components(rounds, lambda node: edges.get(node, ())):
        awaited = (done_after.get(other, 0) for node in component for other in edges.get(node, ()))
        end = max(awaited, default=0) + sum(rounds.get(node, 0) for node in component)
        done_after.update(dict.fromkeys(component, end))
    return max(done_after.values(), default=0)
