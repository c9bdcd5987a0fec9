"""Finds a cycle from a log alone, where the kinds of its nodes allow only one order.

A log lists the nodes of a cycle but no edge. Each kind of node can wait only for certain others. An edge without which
the nodes would not all reach each other must therefore be there, and a cycle of such edges is certain.
"""

import itertools

from tfknot.addrs import is_within, parent_module, parse_provider
from tfknot.analysis.logged_nodes import PlacedNode
from tfknot.graph.walks import cyclic_components, reachable, shortest_cycle
from tfknot.report import Link

_MOST_NODES = 30
_ORIGIN = "inferred from the log"
_Reasons = dict[PlacedNode, dict[PlacedNode, str]]


def certain_cycle(nodes: list[PlacedNode], *, functions_need_provider: bool) -> tuple[Link, ...]:
    if len(nodes) > _MOST_NODES or any(map(_is_from_old_engine, nodes)):
        return ()
    possible: _Reasons = {node: {} for node in nodes}
    for one, other in itertools.permutations(nodes, 2):
        if reason := _reason(one, other, nodes, functions_need_provider):
            possible[one][other] = reason
    if [len(cycle_nodes) for cycle_nodes in cyclic_components(nodes, possible.__getitem__)] != [len(nodes)]:
        return ()
    certain = {
        one: [other for other in possible[one] if _is_own_pair(one, other) or _is_needed(possible, one, other)]
        for one in nodes
    }
    for cycle_nodes in cyclic_components(nodes, certain.__getitem__):
        return tuple(
            Link(source=str(one.node), target=str(other.node), reason=possible[one][other], origin=_ORIGIN)
            for one, other in itertools.pairwise(shortest_cycle(cycle_nodes, certain.__getitem__))
        )
    return ()


def _is_from_old_engine(item: PlacedNode) -> bool:
    """Before 0.13 there are further edges. Its values have no mark, and its providers no registry."""
    if item.role == "provider":
        return not parse_provider(item.node.address).host
    is_value = item.role in ("value", "output") or (item.role == "variable" and bool(item.module))
    return (is_value and not item.node.mark) or item.node.mark in ("prepare state", "clean up state", "deposed")


def _is_needed(possible: _Reasons, one: PlacedNode, other: PlacedNode) -> bool:
    return other not in reachable([one], lambda node: (to for to in possible[node] if (node, to) != (one, other)))


def _is_own_pair(one: PlacedNode, other: PlacedNode) -> bool:
    """The two halves of a replacement always have an edge."""
    return one.node.address == other.node.address and (
        (one.is_change and other.node.mark == "destroy") or (one.node.mark == "destroy deposed" and other.is_change)
    )


def _reason(one: PlacedNode, other: PlacedNode, nodes: list[PlacedNode], functions_need_provider: bool) -> str | None:
    """Why `one` would wait for `other`; None where it cannot."""
    if other.role == "provider" and one.role != "end":
        uses = functions_need_provider or one.role in ("resource", "destroy", "action", "trigger")
        return f"{one.node.address} needs this provider" if uses and is_within(one.module, other.module) else None
    if other.role in ("action", "trigger"):
        return _by_module(one, other) or _into_action(one, other)
    if one.role == "destroy":
        return _from_destroy(one, other, nodes)
    if other.role == "destroy":
        return _into_destroy(one, other)
    if "checks" in (one.role, other.role):
        return "checks run after every change" if one.is_change or other.is_change else None
    return _by_module(one, other) or _by_reference(one, other)


def _from_destroy(one: PlacedNode, other: PlacedNode, nodes: list[PlacedNode]) -> str | None:
    if other.role == "destroy":
        return f"{one.node.address} {_what_happens(one)} only after {other.node.address}, which depends on it"
    is_destroyed_first = any(_is_own_pair(node, one) for node in nodes)
    if other.is_change and not is_destroyed_first:
        changed = other.node.address
        return f"{one.node.address} is create_before_destroy, so it is destroyed only after {changed} has changed"
    return None


def _into_destroy(one: PlacedNode, other: PlacedNode) -> str | None:
    if _is_own_pair(one, other):
        return f"{one.node.address} is replaced by destroying the old object first"
    is_after = one.node.caller == other.block and one.node.mark == "apply - after"
    can_wait = is_after or (one.is_change and other.node.mark != "destroy deposed")
    return f"{one.node.address} waits until {other.node.address} {_what_happens(other)}" if can_wait else None


def _into_action(one: PlacedNode, other: PlacedNode) -> str | None:
    if other.role == "action":
        return f"the trigger runs {other.block}" if one.role == "trigger" and one.block == other.block else None
    if one.node.caller == other.node.caller:
        return f"{one.block} runs after {other.block}"
    is_first = one.block == other.node.caller and other.node.mark == "apply - before"
    return f"{one.node.address} changes only after {other.block}, which it triggers beforehand" if is_first else None


def _by_module(one: PlacedNode, other: PlacedNode) -> str | None:
    if one.role == "end" and (is_within(other.module, one.block) or other.block == one.block):
        return f"{one.block} is finished only when {other.node.address} is"
    if other.role == "start" and is_within(one.module, other.block):
        return f"nothing in {other.block} starts before its count, for_each and depends_on are resolved"
    return None


def _by_reference(one: PlacedNode, other: PlacedNode) -> str | None:
    if one.role == "end":
        return None
    # A variable's value is written in the module's caller, and only its validation in the module itself.
    is_input = one.role == "variable" and one.node.mark not in ("validation", "expand, reference")
    scope = parent_module(one.module) if is_input else one.module
    visible_from = parent_module(other.module) if other.role == "output" and other.module else other.module
    if visible_from != scope or (other.role == "output" and not other.module):
        return None
    if one.is_change and other.is_change:
        return f"{one.node.address} waits for {other.node.address}"
    whole = ", and so waits for the whole module" if other.role == "end" else ""
    return f"{one.node.address} refers to {other.node.address}{whole}"


def _what_happens(item: PlacedNode) -> str:
    return "is forgotten" if item.node.mark.startswith("forget") else "is destroyed"
