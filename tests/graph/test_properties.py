import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

import tfknot
from tests.support import reference
from tests.support.builders import provider, resource, state
from tfknot.addrs import Address, parse_address, spell_key
from tfknot.cost.change import ChangeWork, destroy_edges, estimate
from tfknot.graph import walks
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import decide
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.create_before_destroy import InheritedSetting
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Configuration, State

MODULES = {
    "": [""],
    "module.a": ["module.a[0]", "module.a[1]"],
    "module.a.module.b": ["module.a[0].module.b", "module.a[1].module.b"],
}
PROVIDERS = [provider(), provider(alias="other"), provider("time")]
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@st.composite
def instances(draw, most_blocks=6, most_keys=3, acyclic=False):
    paths = draw(st.lists(st.sampled_from(list(MODULES)), min_size=1, max_size=most_blocks))
    blocks = [f"{path}.x_y.r{number}".lstrip(".") for number, path in enumerate(paths)]
    found = []
    for number, path in enumerate(paths):
        others = [*blocks[:number], *([] if acyclic else blocks[number + 1 :]), "x_y.absent"]
        for module in MODULES[path]:
            using = draw(st.sampled_from(PROVIDERS))
            for key in range(draw(st.integers(0, most_keys))):
                dependencies = tuple(draw(st.lists(st.sampled_from(others), unique=True)))
                action = draw(st.sampled_from(["update", "delete", "delete-create", "create-delete"]))
                flagged = action == "create-delete" or (action == "delete" and draw(st.booleans()))
                found.append(reference.Instance(module, f"x_y.r{number}", key, using, dependencies, action, flagged))
    return found


def state_of(found, version="1.10.3"):
    return state(
        *(
            resource(item.name, item.dependencies, keys=[item.key], module=item.module, using=item.provider)
            for item in found
        ),
        version=version,
    )


def changes_of(found):
    return ChangeSet(
        tuple(
            Planned(
                item.block,
                item.module,
                item.provider,
                (item.key,),
                item.action,
                item.dependencies,
                item.create_before_destroy,
            )
            for item in found
        )
    )


@seeded
@given(instances())
def test_a_states_counts_equal_those_of_listing_every_pair(found):
    pairs = reference.pairs(found, found)
    crossing = [(one, other) for one, other in pairs if one.provider != other.provider]
    artifact = tfknot.read(state_of(found))
    report = tfknot.analyze(artifact, destroy=True)
    assert report.graph == tfknot.GraphSize(
        resources=len({item.block for item in found}),
        instances=len(found),
        edges=len(pairs),
        cross_provider_edges=len(crossing),
        cross_alias_edges=sum("time" not in one.provider + other.provider for one, other in crossing),
    )
    assert (
        report.change.destroy_edges == len(pairs) == sum(size.edges for size in tfknot.block_sizes(artifact).values())
    )
    by_blocks = [(one.block, other.block) for one, other in pairs]
    heaviest = max(map(by_blocks.count, by_blocks), default=0)
    assert max((pair.edges for pair in report.contributors.blocks), default=0) == heaviest


@seeded
@given(instances())
def test_a_changes_counts_equal_those_of_listing_every_pair(found):
    assert destroy_edges(changes_of(found), tfknot.Engine())[:2] == reference.counts(found)


@seeded
@given(instances())
def test_the_worst_case_is_the_costliest_of_all_replacements(found):
    graph = nx.DiGraph((name, item.block) for item in found for name in item.dependencies)
    graph.add_nodes_from(item.block for item in found)
    blocks = {item.block for item in found}
    loads, whole = {}, {"stored_instances": len(found), "nodes": len(blocks), "from_state": True}
    for block in blocks:
        closure = {block, *nx.descendants(graph.subgraph(blocks), block)}
        replaced = [item._replace(action="delete-create") for item in found if item.block in closure]
        edges, checks = reference.counts(replaced)
        loads[block] = ChangeWork(instances=len(replaced), destroy_edges=edges, checks=checks, **whole)

    report = tfknot.analyze(state_of(found))
    if not found:
        assert report.worst_case is None
        return
    worst, load = report.worst_case, loads[report.worst_case.replace]
    assert (worst.instances, worst.destroy_edges, worst.cross_provider_checks) == (
        load.instances,
        load.destroy_edges,
        load.checks,
    )
    assert estimate(report.engine, load).seconds == max(
        estimate(report.engine, other).seconds for other in loads.values()
    )


@settings(seeded, max_examples=300)
@given(instances(most_blocks=4, most_keys=1), st.sampled_from(["1.10.3", "1.15.5"]))
def test_the_verdict_equals_that_of_trying_every_order(found, version):
    found = found[:4]
    engine = tfknot.Engine("terraform", version)
    workspace = WorkspaceGraph(engine, State(), ConfigurationGraph(Configuration(), engine))
    assert decide(ApplyGraph(workspace, changes_of(found))).cycle == reference.verdict(found, version == "1.10.3")


@seeded
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), max_size=30))
def test_the_walks_agree_with_networkx(edges):
    graph = nx.DiGraph(edges)
    found = list(walks.components(graph, graph.successors))
    assert sorted(map(sorted, found)) == sorted(map(sorted, nx.strongly_connected_components(graph)))
    reach = walks.ReachableMarks(graph.successors, lambda node: 1 << node)
    for node in graph:
        assert reach(node) == sum(1 << other for other in {node, *nx.descendants(graph, node)})
    for cycle_nodes in walks.cyclic_components(graph, graph.successors):
        shortest = min(map(len, nx.simple_cycles(graph.subgraph(cycle_nodes))))
        assert max(len(walks.shortest_cycle(cycle_nodes, graph.successors)) - 1, 2) == max(shortest, 2)


@seeded
@given(st.one_of(st.integers(0, 10**9), st.text()), st.text())
def test_any_key_survives_being_spelled_and_parsed(key, module_key):
    address = Address(f"module.m{spell_key(module_key)}", "x_y.z", key)
    assert parse_address(str(address)) == address
    assert address.block == "module.m.x_y.z"


@seeded
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=25), *[st.sets(st.integers(0, 9))] * 2)
def test_a_flag_is_lost_where_no_block_that_sets_it_leads_any_more(edges, declaring, removed):
    graph = nx.DiGraph([(one, other) for one, other in edges if one < other])
    graph.add_nodes_from(range(10))

    def flagged(within):
        return {node for start in declaring if start in within for node in (start, *nx.descendants(within, start))}

    lost = InheritedSetting(flagged(graph), declaring, graph.successors).lost_without(removed)
    assert sorted(lost) == sorted(flagged(graph) - flagged(graph.subgraph(set(graph) - removed)) - removed)
