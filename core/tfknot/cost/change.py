"""How long an engine takes over a change, in CPU seconds on the reference machine of docs/accuracy.md."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from tfknot.engine import Engine
from tfknot.formats.model import Block
from tfknot.graph.census import Census, Row
from tfknot.graph.changes.change_set import CREATING, ChangeSet


class Load(Struct, frozen=True, kw_only=True):
    """The counts that decide the cost of one change. Each is a sum over instances or over pairs of them."""

    instances: int = 0
    destroy_edges: int = 0
    checks: int = 0
    """Destroy edges that cross provider configurations and make the engine search the graph."""
    walked_edges: int = 0
    """Summed over the checks: the edges between destroy nodes that the check's dependent waits for."""
    blocks: int = 0
    """Resource blocks in the whole workspace, changing or not."""
    created: int = 0
    """Those of the instances that are new."""


class Estimate(Struct, frozen=True):
    seconds: float
    extrapolated: bool


class Model(NamedTuple):
    """Seconds for each unit of the engine's work, on Terraform up to 1.10, and how other engines compare."""

    instance_pair: float
    """The list of changes is scanned for each instance."""
    edge: float
    reduced_edge: float
    """The transitive reduction walks the edges from each instance."""
    searched_edge: float
    searched_instance: float
    searched_block: float
    walked_edge: float
    newer_terraform: float
    opentofu: float


# From `python -m benchmarks.calibrate fit`.
FITTED = Model(
    instance_pair=2.9e-06,
    edge=2e-05,
    reduced_edge=2.2e-08,
    searched_edge=4.2e-08,
    searched_instance=1.5e-06,
    searched_block=3.6e-06,
    walked_edge=2.3e-08,
    newer_terraform=0.77,
    opentofu=0.71,
)
LONGEST_MEASURED_SECONDS = 75
MOST_MEASURED_INSTANCES = 2200
# Set, not fitted: it only shows in small changes, and the measurements use the built-in provider.
_PROVIDER_CALLS = 0.002
# A new instance has no state to copy or to compare with.
_CREATION = 0.0005


def estimate(engine: Engine, load: Load, model: Model = FITTED) -> Estimate:
    """Never falls when a count other than `created` rises: the search for the worst case relies on that."""
    existing = load.instances - load.created
    seconds = (
        existing * (_PROVIDER_CALLS + model.instance_pair * existing)
        + load.created * _CREATION
        + model.reduced_edge * load.instances * load.destroy_edges
        + model.edge * load.destroy_edges
    )
    check = engine.behaviour.cross_provider_check
    if check == "whole-graph":
        seconds += load.checks * (
            model.searched_edge * load.destroy_edges
            + model.searched_instance * load.instances
            + model.searched_block * load.blocks
        )
    elif check == "walk":
        seconds += model.walked_edge * load.walked_edges
    if engine.name == "opentofu":
        seconds *= model.opentofu
    elif check == "walk":
        seconds *= model.newer_terraform
    beyond = seconds > LONGEST_MEASURED_SECONDS or load.instances > MOST_MEASURED_INSTANCES
    return Estimate(seconds, beyond or engine.behaviour.is_older_than_measured)


def load_of(changes: ChangeSet, engine: Engine, blocks: int) -> Load:
    """The destroy edges that the engine wires for these changes. `blocks` counts the whole workspace."""
    behaviour = engine.behaviour
    creates = [(item, len(item.keys)) for item in changes.planned if item.action in CREATING]
    destroys = [
        (item, count * len(item.keys))
        for item in changes.planned
        if (count := item.destroy_nodes(behaviour.forget_is_ordered))
    ]
    new = sum(len(item.keys) for item in changes.planned if item.action == "create")
    if not destroys:
        return Load(instances=changes.instances, blocks=blocks, created=new)
    destroyed = Census(destroys)
    # Where every instance is replaced, as in the worst case, the three kinds of edge join the same pairs.
    symmetric = creates == destroys
    created = destroyed if symmetric else Census(creates)
    between_destroys = list(destroyed.rows(destroys))
    from_creates = between_destroys if symmetric else list(created.rows(destroys))
    to_dependencies = between_destroys if symmetric else destroyed.rows(creates)
    searches = not changes.destroy and behaviour.cross_provider_check != "none"
    checks = _crossing(between_destroys) + _crossing(from_creates) if searches else 0

    walked = 0
    if checks and behaviour.cross_provider_check == "walk":
        # A check visits the edges below its dependent, and those below them in turn.
        below = _per_instance(destroyed, between_destroys)
        deeper = ((group, count * below.get(group.block, 0)) for group, count in destroys)
        further = _per_instance(destroyed, destroyed.rows(deeper))
        walks = [
            (group, count * (below.get(group.block, 0) + further.get(group.block, 0))) for group, count in destroys
        ]
        walked = _crossing(destroyed.rows(walks))
        walked += walked if symmetric else _crossing(created.rows(walks))
    edges = sum(row.pairs for rows in (between_destroys, from_creates, to_dependencies) for row in rows)
    return Load(
        instances=changes.instances, blocks=blocks, destroy_edges=edges, checks=checks, walked_edges=walked, created=new
    )


def _crossing(rows: Iterable[Row]) -> int:
    return sum(row.pairs for row in rows if row.provider != row.dependency_provider)


def _per_instance(census: Census, rows: Iterable[Row]) -> dict[Block, int]:
    sums: dict[Block, int] = defaultdict(int)
    for row in rows:
        sums[row.dependency] += row.pairs
    return {block: total // census.size(block) for block, total in sums.items()}
