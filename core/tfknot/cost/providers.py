"""What a provider that runs as a plugin adds to a plan, calls to its cloud aside."""

from functools import lru_cache
from typing import NamedTuple

from tfknot.formats.addresses import parse_provider


class ProviderCost(NamedTuple):
    start_seconds: float
    """Once: the engine loads the provider's whole schema."""
    configuration_seconds: float
    """Each configuration is a process of its own."""
    instance_seconds: float
    read_weight: float
    """How much longer one of its objects takes to decode than one of the built-in provider."""


# From `python -m benchmarks.plan_time providers`, less the figures of the built-in provider.
_COSTS = {"terraform": ProviderCost(0, 0, 0, 1), "aws": ProviderCost(3.6, 1.5, 0.004, 1.6)}
_SMALL_PLUGIN = ProviderCost(0.1, 0.11, 0.002, 1)


@lru_cache(maxsize=4096)
def cost_of(provider: str) -> ProviderCost:
    return _COSTS.get(parse_provider(provider).type, _SMALL_PLUGIN)
