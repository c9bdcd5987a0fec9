"""The finding for a cycle of which only the log is known."""

from collections.abc import Sequence

from msgspec import UNSET

from tfknot.addrs import LoggedNode
from tfknot.analysis.logged_nodes import PlacedNode, place
from tfknot.analysis.logged_order import certain_cycle
from tfknot.engine import Engine
from tfknot.graph import cycle_patterns as patterns
from tfknot.report import Finding, Fix, finding_id
from tfknot.wording import listed

_PASSING = "Variables, outputs and other steps between them"
_CHANGED = "Created, updated or read"
_GROUPS = {
    "destroy": "Destroyed",
    "destroy deposed": "Destroyed after their replacement",
    "forget": "Forgotten",
    "forget deposed": "Forgotten",
    "": _CHANGED,
}
_ROLES = {"provider": "Providers", "trigger": "Actions"}


def from_log_alone(logged: Sequence[LoggedNode], skipped: int, engine: Engine) -> Finding:
    """`skipped` counts the nodes that could not be read. Any cycle may pass through those, so then none is drawn."""
    nodes = list(map(place, logged))
    pattern = likely_pattern(nodes)
    groups = _grouped(nodes, is_configuration=pattern.name == patterns.CONFIGURATION.name)
    names = list({name: None for kind, members in groups.items() if kind != _PASSING for name in members})
    groups[_PASSING] = {name: None for name in groups[_PASSING] if name not in names}
    names = names or list(groups[_PASSING])
    grouped = " ".join(f"{kind}: {listed(list(members), 8)}." for kind, members in groups.items() if members)
    basis = "Part of the log could not be read. " if skipped else ""
    cycle_path = (
        () if skipped else certain_cycle(nodes, functions_need_provider=engine.behaviour.functions_need_provider)
    )
    return Finding(
        id=finding_id("cycle", pattern.name, *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"The run failed with a cycle of {len(nodes) + skipped:,} items, through {listed(names)}.",
        why=f"{basis}The likely cause: {pattern.explanation} {grouped}",
        addresses=tuple(names),
        fixes=(Fix(kind="advice", summary=pattern.advice),),
        pattern=pattern.name,
        loop=cycle_path or UNSET,
    )


def likely_pattern(nodes: list[PlacedNode]) -> patterns.Pattern:
    roles = {node.role for node in nodes}
    if "checks" in roles:
        return patterns.CHECK
    if "trigger" in roles:
        return patterns.ACTION
    if "destroy" in roles:
        return _while_destroying(nodes)
    if len({node.block for node in nodes}) == 1 and nodes[0].node.has_own_key:
        return patterns.OWN_INSTANCES
    if all(node.is_change for node in nodes):
        # Only the plan of a destroy has instances of several blocks and marks none of them.
        has_instances = any(node.block != node.node.address for node in nodes)
        return patterns.MUTUAL if has_instances else patterns.RESOURCES_ALONE
    if "provider" in roles and "resource" in roles:
        return patterns.PROVIDER_NEEDS_ITSELF
    return patterns.WHOLE_MODULE if "end" in roles else patterns.CONFIGURATION


def _while_destroying(nodes: list[PlacedNode]) -> patterns.Pattern:
    has_change = any(node.is_change for node in nodes)
    if any(node.role == "provider" for node in nodes):
        return patterns.PROVIDER if has_change else patterns.PROVIDER_IN_DESTROY
    if all(node.role == "destroy" or node.node.mark in ("prepare state", "clean up state") for node in nodes):
        return patterns.MUTUAL
    # Without a create node only a destroy-time provisioner can lead from a destroy node to a value.
    return patterns.CREATE_BEFORE_DESTROY if has_change else patterns.DESTROY_PROVISIONER


def _grouped(nodes: list[PlacedNode], *, is_configuration: bool) -> dict[str, dict[str, None]]:
    changed = "Resources" if is_configuration else _CHANGED
    kinds = [changed if kind == _CHANGED else kind for kind in (*_GROUPS.values(), *_ROLES.values(), _PASSING)]
    groups: dict[str, dict[str, None]] = {kind: {} for kind in kinds}
    for item in nodes:
        if item.role in ("resource", "destroy"):
            # Before the plan has instances, a block's own node is all there is of a resource.
            is_block = is_configuration and item.role == "resource"
            kind = changed if item.is_change or is_block else _GROUPS.get(item.node.mark, _PASSING)
        else:
            kind = _ROLES.get(item.role, _PASSING)
        groups[kind][item.node.address if item.role == "provider" else item.block or str(item.node)] = None
    return groups
