import grimp
import networkx as nx


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    found = grimp.build_graph("tfknot", "tfknot_connectors", "tfknot_workers", "tfknot_service", cache_dir=None)
    graph = nx.DiGraph({module: found.find_modules_directly_imported_by(module) for module in found.modules})
    assert graph.has_edge("tfknot.readers.reader", "tfknot.readers.encryption")
    assert [sorted(group) for group in nx.strongly_connected_components(graph) if len(group) > 1] == []
