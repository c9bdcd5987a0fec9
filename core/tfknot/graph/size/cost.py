"""How long an engine takes over a change, in CPU seconds on the reference machine of docs/accuracy.md."""

from typing import NamedTuple

from msgspec import Struct

from tfknot.engine import Engine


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
