"""How long an engine takes to build an apply graph."""

from msgspec import Struct

from tfknot.engine import Engine


class Load(Struct, frozen=True, kw_only=True):
    """The counts that decide the cost of one change. Each is a sum over instances or over pairs of them."""

    instances: int = 0
    destroy_edges: int = 0
    checks: int = 0
    """Destroy edges that cross provider configurations and make the engine search the graph."""
    chained_edges: int = 0
    """Destroy edges whose dependent has changing dependents of its own, so that searches go on past it."""
    chained_checks: int = 0
    skipped_edges: int = 0
    """Pairs that would be destroy edges, did they not lie in different instances of one module."""
    walked_edges: int = 0
    """Summed over the checks: the edges between destroy nodes that the check's dependent waits for."""
    blocks: int = 0
    """Resource blocks in the whole workspace, changing or not."""


class Estimate(Struct, frozen=True):
    seconds: float
    extrapolated: bool


def estimate(engine: Engine, load: Load) -> Estimate:
    """Never falls when a count rises: the search for the worst case relies on that."""
    wiring = 4.5e-5 * load.destroy_edges
    check = engine.behaviour.cross_provider_check
    if check == "whole-graph":
        searching = (4.3e-8 if engine.name == "opentofu" else 6.7e-8) * load.checks * load.destroy_edges
    else:
        searching = 1.5e-5 * load.checks + 2e-4 * load.chained_checks if check == "walk" else 0
    return Estimate(wiring + searching, wiring + searching > 60)
