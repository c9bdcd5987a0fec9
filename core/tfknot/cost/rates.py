"""CPU seconds for each unit of work, on the reference machine of docs/accuracy.md."""

from functools import lru_cache
from typing import NamedTuple

from tfknot.addrs import parse_provider
from tfknot.cost.work import WorkUnit
from tfknot.engine import MEASURED, Engine

MODEL_VERSION = 2
"""Raise it with any change that moves the estimates, so that the step in a stored history is not taken for growth."""

_LONGEST_MEASURED_SECONDS = 120
_MOST_MEASURED_INSTANCES = 6000

# What the units stand for, where their names do not say it:
#   instance_pair, changed_pair   Each instance is looked up in the list of all changes.
#   sibling_pair                  A block's whole state is copied for each of its instances.
#   block, value, call            Nodes of the graph, which is built to validate, to plan and to check the apply.
#   call_node                     To find a module's contents, older engines go through every node.
#   output_pair                   Some engines keep all outputs in one list.
#   decoded                       A reference to a block, however it is indexed, rebuilds all its instances.
#   decoded_change                Some engines search all changes for each of those instances,
#   searched_change               others search them once for each reference,
#   copied_change                 and copy the block's changes in every instance of its module.
#   *_key, *set_comparison        Every instance of a resource evaluates the whole `for_each` again.
#   compared_*                    `distinct` compares each item with all that it has kept so far.
#   dependency                    Those of each instance are sorted each time that it is written.
#   module_dependency             A longer address takes longer to parse and to compare.
#   awaited_*                     A data source searches all changes for each block that `depends_on` names.
#   assumed_reference             A state shows no references, so each destroy edge stands for a share of one.
#   searched_edge, _instance, _node   After each edge between providers, older engines search the whole graph,
#   checked_edge                  and newer ones only what lies below it.
#   provider_second               Providers are measured apart, in seconds.
# From `python -m tools.benchmarks.plan_time fit`, with a column for each measured engine.
RATES: dict[WorkUnit, tuple[float, ...]] = {
    "start": (0.048, 0.06, 0.076, 0.069),
    "instance": (0.0004, 0.00065, 0.00053, 0.00067),
    "instance_pair": (1.6e-08, 4.6e-08, 3e-08, 2.6e-08),
    "stored_instance": (0.0003, 0.00017, 0.00015, 0.00034),
    "sibling_pair": (9.5e-07, 9.6e-07, 9.4e-07, 7.7e-07),
    "created": (3.2e-05, 0.00011, 4.5e-05, 7.4e-05),
    "changed": (0.0011, 0.0015, 0.0011, 0.00081),
    "changed_pair": (1.4e-07, 4.2e-07, 1.7e-07, 7.6e-07),
    "block": (0.00079, 0.00065, 0.00065, 0.00052),
    "value": (0.00037, 0.00045, 0.00023, 0.0004),
    "call": (0.00016, 0.0007, 0.00046, 0.00038),
    "call_node": (2e-07, 1.8e-07, 2e-07, 1.3e-07),
    "walked_edge": (1.5e-07, 3.5e-07, 4.6e-07, 2e-07),
    "ancestor": (5.2e-06, 1.4e-05, 1.3e-05, 1.8e-05),
    "module_instance": (0.00017, 0.00019, 5.7e-05, 0.0001),
    "module_instance_pair": (6.6e-08, 1.4e-08, 9.5e-09, 1.2e-08),
    "value_instance": (2.8e-05, 2.1e-05, 3.3e-05, 4.6e-05),
    "output_instance": (1.1e-05, 3.2e-05, 0.00054, 6.3e-05),
    "output_pair": (2.3e-07, 2e-07, 5.7e-08, 1.7e-07),
    "reference": (9.1e-05, 0.00012, 0.0001, 0.00015),
    "decoded": (1.5e-05, 1.4e-06, 2e-06, 9.5e-06),
    "decoded_change": (1.5e-08, 9.4e-09, 6.4e-09, 3.1e-09),
    "searched_change": (1.3e-08, 1.3e-07, 4.5e-08, 5e-08),
    "copied_change": (4.5e-08, 7.4e-08, 3e-06, 2e-06),
    "gathered_output": (4.7e-06, 2.5e-07, 3.4e-07, 2e-06),
    "searched_output": (2.7e-07, 1.3e-06, 1.6e-06, 2.4e-06),
    "map_key": (2.6e-06, 3.1e-06, 4.4e-07, 1.4e-06),
    "object_key": (4e-06, 5.2e-06, 2.4e-07, 4.4e-07),
    "built_key": (1.3e-06, 1.8e-06, 2.2e-06, 2.5e-06),
    "set_comparison": (2.5e-06, 3.3e-06, 1.8e-06, 1.5e-06),
    "built_set_comparison": (3.3e-06, 8.9e-07, 1.8e-06, 1.1e-06),
    "compared_item": (2.2e-06, 3e-06, 1.9e-06, 2.6e-06),
    "compared_attribute": (7.7e-06, 8.4e-06, 6e-06, 5.7e-06),
    "dependency": (3.3e-06, 2.5e-06, 2.2e-06, 4.1e-06),
    "module_dependency": (4.3e-06, 3.8e-06, 3.9e-06, 3.3e-06),
    "new_dependency": (2.5e-05, 1.1e-05, 1.7e-05, 9e-06),
    "awaited_block": (0.00013, 4.7e-05, 3.5e-05, 8e-05),
    "awaited_change": (1.2e-07, 1.8e-07, 1.5e-07, 9.7e-08),
    "apply_edge": (2.3e-05, 2.4e-05, 9e-06, 4.4e-06),
    "skipped_pair": (7.3e-06, 4.3e-06, 3.5e-06, 3.1e-06),
    "destroy_edge": (2e-05, 2e-05, 2.8e-06, 4.7e-06),
    "reduced_edge": (1.6e-08, 2.8e-08, 3.9e-08, 2.1e-08),
    "assumed_reference": (2.3e-06, 3.4e-06, 3.3e-06, 1.1e-06),
    "searched_edge": (3.3e-08, 5.8e-08, 3.3e-08, 2.1e-08),
    "searched_instance": (1.2e-06, 8.7e-07, 1.2e-06, 1.7e-06),
    "searched_node": (1.2e-06, 2e-06, 1.2e-06, 6.7e-07),
    "checked_edge": (2.3e-08, 2.3e-08, 2.4e-08, 2.3e-08),
    "provider_second": (1.0, 1.0, 1.0, 1.0),
}


@lru_cache(maxsize=64)
def rates_of(engine: Engine) -> dict[WorkUnit, float]:
    column = MEASURED.index(engine.behaviour.timed_as)
    return {unit: row[column] for unit, row in RATES.items()}


def is_extrapolated(engine: Engine, seconds: float, instances: int) -> bool:
    is_beyond = seconds > _LONGEST_MEASURED_SECONDS or instances > _MOST_MEASURED_INSTANCES
    return is_beyond or engine.behaviour.is_older_than_measured


class ProviderCost(NamedTuple):
    """What a provider that runs as a plugin adds to a plan, calls to its cloud aside."""

    start_seconds: float
    """Once: the engine loads the provider's whole schema."""
    configuration_seconds: float
    """Each configuration is a process of its own."""
    instance_seconds: float
    read_weight: float
    """How much longer one of its objects takes to decode than one of the built-in provider."""


# From `python -m tools.benchmarks.plan_time providers`, less the figures of the built-in provider.
_COSTS = {"terraform": ProviderCost(0, 0, 0, 1), "aws": ProviderCost(3.6, 1.5, 0.004, 1.6)}
_SMALL_PLUGIN = ProviderCost(0.1, 0.11, 0.002, 1)


@lru_cache(maxsize=4096)
def provider_cost(provider: str) -> ProviderCost:
    return _COSTS.get(parse_provider(provider).type, _SMALL_PLUGIN)
