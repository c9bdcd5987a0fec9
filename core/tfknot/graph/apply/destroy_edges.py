"""The edges that order destroy nodes. They come from stored dependencies, never from references.

In the pictures an arrow means "waits for", and `subnet` depends on `vpc`.
"""

from collections.abc import Collection

from tfknot.engine import Behaviour
from tfknot.graph.apply.nodes import ApplyNode, NodeIndex
from tfknot.graph.edges import Edge, Why
from tfknot.graph.walks import reachable


def wait_for_dependencies_to_be_destroyed(creates: NodeIndex, destroys: NodeIndex, behaviour: Behaviour) -> None:
    """A changing instance must not attach to an object that is about to go. The engine never backs this edge out.

    create(subnet) ──▶ destroy(vpc)
    """
    edge = Edge(Why.DEPENDENCY_DESTROY)
    for node in creates:
        if _is_changing(node, behaviour):
            for block in filter(destroys.by_block.__contains__, node.dependencies):
                for other in destroys.seen_from(node, block):
                    node.edges.setdefault(other, edge)


def wait_for_dependents_to_be_destroyed(
    creates: NodeIndex, destroys: NodeIndex, behaviour: Behaviour, *, destroys_all: bool
) -> None:
    """Nothing changes under an object that is still to be destroyed.

        destroy(vpc) ──▶ destroy(subnet)
        create(vpc)  ──▶ destroy(subnet)

    Between two provider configurations the engine may back these out again; `verdict` decides that.
    """
    plain = Edge(Why.DEPENDENT_DESTROY)
    is_checked = not destroys_all and behaviour.cross_provider_check != "none"
    crossing = Edge(Why.CROSS_PROVIDER_DESTROY) if is_checked else plain
    for node in destroys:
        provider = node.provider
        for block in node.dependencies:
            for other in destroys.seen_from(node, block):
                other.edges[node] = plain if other.provider == provider else crossing
            for other in creates.seen_from(node, block):
                if not _is_changing(other, behaviour):
                    continue
                if other.provider == provider:
                    other.edges.setdefault(node, plain)
                else:
                    other.edges[node] = crossing


def spread_create_before_destroy(creates: NodeIndex, destroys: NodeIndex, declaring: Collection[str]) -> None:
    """Newer engines pass the setting on from removed objects too. This adds no edge, but more are reversed later.

    destroy(vpc) ──▶ destroy(subnet)      where the subnet is create_before_destroy, the vpc becomes so
    """
    starts = [node for node in destroys if node.create_before_destroy]
    starts += [node for node in destroys if any(other.create_before_destroy for other in node.edges)]
    starts += [node for node in creates if node.name in declaring]
    for node in reachable(starts, lambda node: node.edges):
        node.create_before_destroy = node.kind == "destroy" and node.removal != "forget"


def _is_changing(node: ApplyNode, behaviour: Behaviour) -> bool:
    return behaviour.unchanged_get_destroy_edges or node.action not in (None, "no-op")
