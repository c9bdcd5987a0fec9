from tests.support.linked_states import link
from tfknot.fleet.graph import cycles_by_member
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject


def test_every_member_has_the_same_finding():
    pairs = [("a", "b"), ("b", "a"), ("b", "c"), ("c", "b"), ("outside", "a"), ("own", "own")]
    cycles = cycles_by_member({pair: link(*pair) for pair in pairs})
    assert {key: cycle.members for key, cycle in cycles.items()} == dict.fromkeys("abc", ("a", "b", "c"))
    [finding], *others = (judge_links(FleetSubject(cycle=cycles[key])) for key in "abc")
    assert (finding.id, others) == ("workspace-cycle-e3b0c44298fc", [[finding], [finding]])
    assert [(step.source, step.target) for step in finding.loop] == [("a", "b"), ("b", "a")]
