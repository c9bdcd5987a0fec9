"""The work that a change adds to a plan: planning what changes, and building and checking the apply graph."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from tfknot.addrs import Resource, module_of, module_path
from tfknot.cost.rates import is_extrapolated, rates_of
from tfknot.cost.work import WorkUnit
from tfknot.engine import Engine
from tfknot.graph.census import Census, Row, cohorts_of
from tfknot.graph.changes.change_set import CREATING, DESTROYING, REPLACING, ChangeSet, Planned
from tfknot.graph.workspace import WorkspaceGraph

VALUE_KINDS = ("variable", "local", "output")
_BOTH_WAYS = CREATING & DESTROYING


class ChangeWork(Struct, frozen=True, kw_only=True):
    """The counts that decide the cost of one change. Each is a sum over instances or over pairs of them."""

    instances: int = 0
    created: int = 0
    """Those of the instances that are new."""
    destroy_edges: int = 0
    checks: int = 0
    """Destroy edges that cross provider configurations and make the engine search the graph."""
    walked_edges: int = 0
    """Summed over the checks: the edges between destroy nodes that the check's dependent waits for."""
    reference_edges: int = 0
    """From each changing instance to the changing instances that it refers to."""
    skipped_pairs: int = 0
    """Changes in different instances of one module get no edge, but the engine looks at every pair to see that."""
    stored_instances: int = 0
    """In the whole workspace, changing or not."""
    nodes: int = 0
    """What else a search of the whole graph meets: blocks, modules, and the values that are used."""
    from_state: bool = False
    """No configuration shows the references."""


class Estimate(NamedTuple):
    """The time that a change adds to a plan, and whether it lies beyond what was measured."""

    seconds: float
    extrapolated: bool


def estimate(engine: Engine, load: ChangeWork) -> Estimate:
    """Never falls when a count other than `created` rises: the search for the worst case relies on that."""
    rates = rates_of(engine)
    seconds = sum(rates[unit] * count for unit, count in units_of(engine, load).items())
    return Estimate(seconds, is_extrapolated(engine, seconds, load.instances))


def units_of(engine: Engine, load: ChangeWork) -> dict[WorkUnit, float]:
    changed = load.instances - load.created
    units: dict[WorkUnit, float] = {
        "created": load.created,
        "changed": changed,
        "changed_pair": changed * (load.stored_instances + load.created),
        "apply_edge": load.reference_edges,
        "skipped_pair": load.skipped_pairs,
        "destroy_edge": load.destroy_edges,
        "reduced_edge": load.destroy_edges * load.instances,
    }
    if load.from_state:
        units["assumed_reference"] = load.destroy_edges
    if engine.behaviour.cross_provider_check == "whole-graph":
        units["searched_edge"] = load.checks * load.destroy_edges
        units["searched_instance"] = load.checks * load.instances
        units["searched_node"] = load.checks * load.nodes
    elif engine.behaviour.cross_provider_check == "walk":
        units["checked_edge"] = load.walked_edges
    return units


def load_of(changes: ChangeSet, workspace: WorkspaceGraph) -> ChangeWork:
    changing = changes.changing.groups
    edges, checks, walked = destroy_edges(changes, workspace.engine)
    return replace(
        idle_load(workspace),
        instances=changes.instances,
        created=sum(len(item.keys) for item in changing if item.action == "create"),
        destroy_edges=edges,
        checks=checks,
        walked_edges=walked,
        reference_edges=_reference_edges(changing, workspace) if workspace.has_configuration else 0,
        skipped_pairs=_skipped_pairs(changes.changing.in_repeated_modules),
    )


# The search for the costliest replacement prices thousands of changes to one workspace.
_idle_loads: WeakKeyDictionary[WorkspaceGraph, ChangeWork] = WeakKeyDictionary()


def idle_load(workspace: WorkspaceGraph) -> ChangeWork:
    """The load of no change, which holds only the size of the workspace."""
    if workspace not in _idle_loads:
        graph = workspace.graph
        used = {item.target for references in graph.references.values() for item in references}
        values = sum(item.kind in VALUE_KINDS and address in used for address, item in graph.declarations.items())
        _idle_loads[workspace] = ChangeWork(
            stored_instances=workspace.stored.instances,
            nodes=workspace.block_count + 2 * sum(map(bool, graph.configuration.modules)) + values,
            from_state=not workspace.has_configuration,
        )
    return _idle_loads[workspace]


def _reference_edges(changing: Sequence[Planned], workspace: WorkspaceGraph) -> int:
    sizes: Counter[tuple[str, str]] = Counter()
    for item in changing:
        sizes[item.block, item.module] += len(item.keys)
    edges = 0
    for (block, module), size in sizes.items():
        for reference in workspace.graph.references.get(block, ()):
            if reference.via != "depends_on" and (targets := sizes.get((reference.target, module))):
                edges += size * (targets if reference.key is None else 1)
    return edges


def _skipped_pairs(repeated: Sequence[Planned]) -> int:
    sizes: Counter[Resource] = Counter()
    for item in repeated:
        sizes[item.block] += len(item.keys)
    pairs = 0
    for item in {item.block: item for item in repeated}.values():
        path = module_path(item.module)
        awaited = sum(sizes[block] for block in item.dependencies if module_of(block) == path)
        pairs += sizes[item.block] * awaited * (3 if item.action in REPLACING else 1)
    return pairs


def destroy_edges(changes: ChangeSet, engine: Engine) -> tuple[int, int, int]:
    """The destroy edges that the engine wires, the checks that they bring, and the edges that those walk."""
    behaviour = engine.behaviour
    # Where every instance is replaced, as in the worst case, the three kinds of edge join the same pairs.
    if symmetric := all(item.action in _BOTH_WAYS and not item.deposed for item in changes.planned):
        created = destroyed = changes.changing
    else:
        # Instances with several objects to destroy stand here once for each.
        destroys = [item for item in changes.planned for _ in range(item.destroy_nodes(behaviour.forget_is_ordered))]
        if not destroys:
            return 0, 0, 0
        created, destroyed = Census([item for item in changes.planned if item.action in CREATING]), Census(destroys)
    between_destroys = destroyed.own_rows
    from_creates = between_destroys if symmetric else created.rows(destroyed.cohorts)
    to_dependencies = between_destroys if symmetric else destroyed.rows(created.cohorts)
    searches = not changes.destroy and behaviour.cross_provider_check != "none"
    checks = _crossing(between_destroys) + _crossing(from_creates) if searches else 0

    walked = 0
    if checks and behaviour.cross_provider_check == "walk":
        # A check visits the edges below its dependent, and those below them in turn.
        below = _per_instance(destroyed, between_destroys)
        awaited = [group for block in below for group in destroyed.members[block]]
        further = _per_instance(destroyed, destroyed.rows(cohorts_of(awaited, below)))
        walks = cohorts_of(awaited, {block: count + further.get(block, 0) for block, count in below.items()})
        walked = _crossing(destroyed.rows(walks))
        walked += walked if symmetric else _crossing(created.rows(walks))
    edges = sum(row.pairs for rows in (between_destroys, from_creates, to_dependencies) for row in rows)
    return edges, checks, walked


def _crossing(rows: Iterable[Row]) -> int:
    return sum(row.pairs for row in rows if row.provider != row.dependency_provider)


def _per_instance(census: Census[Planned], rows: Iterable[Row]) -> dict[Resource, int]:
    sums: dict[Resource, int] = defaultdict(int)
    for row in rows:
        sums[row.dependency] += row.pairs
    return {block: total // census.sizes[block] for block, total in sums.items()}
