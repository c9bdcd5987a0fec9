"""Which resources and module calls need which, and which must stay together."""

import networkx as nx

from tfknot.hcl.uses import Use
from tfknot.split.root import SplitRoot
from tfknot.split.sensitivity import SensitiveValues, Sensitivity


def dependency_graph(root: SplitRoot, sensitivity: Sensitivity) -> "nx.DiGraph[str]":
    """An edge leads to what a node needs, and counts its `references`. An edge with `together` keeps two nodes in one
    part for that reason. Besides units, the nodes are outputs, checks, statements such as `moved`,
    and what nothing uses."""
    placed = [name for name in root.pieces if name not in root.copied and root.pieces[name][0].kind != "terraform"]
    needed = root.with_copies(placed)
    placed += [name for name in root.pieces if name in root.copied and name not in needed]
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(placed, references=0)
    for name in placed:
        for use in root.uses_of_units(name):
            count = graph.get_edge_data(name, use.target, {}).get("references", 0)
            if use.target != name:
                graph.add_edge(name, use.target, references=count + 1)
                if reason := _reason_to_stay(root, sensitivity, use):
                    _keep_together(graph, name, use.target, f"{reason} ({use.file}:{use.line})")
        for subject in root.subjects(name):
            piece = root.pieces[name][0]
            _keep_together(graph, name, subject, f"a {piece.kind} block names {subject} ({piece.origin})")
    return graph


def _keep_together(graph: "nx.DiGraph[str]", one: str, other: str, reason: str) -> None:
    for ends in ((one, other), (other, one)):
        graph.add_edge(*ends, together=reason, references=graph.get_edge_data(*ends, {}).get("references", 0))


def _reason_to_stay(root: SplitRoot, sensitivity: Sensitivity, use: Use) -> str | None:
    if use.argument == "replace_triggered_by":
        return f"replace_triggered_by cannot name {use.target} in another workspace"
    if use.argument == "depends_on":
        is_rewritable = use.start is not None or use.file.endswith(".json")
        return None if is_rewritable else f"depends_on names {use.target} in quotes, which tfknot cannot rewrite"
    if root.merged.blocks[use.target].lifecycle_setting("enabled"):
        return f"{use.target} sets lifecycle.enabled, so it may be null, and then no output can pass its attributes on"
    fields = sensitivity.fields(use)
    for name in sorted(sensitivity.attributes_of(use.target) if fields is None else fields):
        if sensitivity.is_ephemeral(use.target, name):
            return f"{use.target}.{name} is ephemeral, so no state can pass it on"
        if sensitivity.marks(use.target, name) is SensitiveValues.PARTIAL:
            return f"only some elements of {use.target}.{name} are sensitive, which an output cannot pass on"
    return None
