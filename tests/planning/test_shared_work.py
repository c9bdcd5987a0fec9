"""A prediction does each costly piece of work once, and only as far as the report needs it."""

import gc

import pytest

from tests.support.predicting import actions, block, data, predicted
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.planning.prediction.walk import Walk

READ = 'data "terraform_remote_state" "other" {\nbackend = "local"\n}\n'
STORED = [data("a", trigger="1"), data("b", trigger="id-a", depends=["terraform_data.a"]), data("apart", given="x")]
CHAIN = block("a", 'triggers_replace = "1"') + block("b", "triggers_replace = terraform_data.a.id")
BASE = READ + CHAIN + block("apart", 'input = "x"')


@pytest.fixture
def uncollected():
    """As in a command. A graph that nothing uses is otherwise shared only until it is collected."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("uncollected")
@pytest.mark.parametrize(
    ("main", "expected", "graphs"),
    [(BASE.replace('"x"', '"y"'), {"apart": "update"}, 1), (BASE + block("new"), {"new": "create"}, 2)],
)
def test_a_revision_has_one_graph_and_an_edit_of_values_needs_no_other(monkeypatch, main, expected, graphs):
    built, build = [], ConfigurationGraph.__init__
    monkeypatch.setattr(ConfigurationGraph, "__init__", lambda *given: built.append(given) or build(*given))
    assert actions(predicted(STORED, main, BASE)) == expected
    assert len(built) == graphs


def test_the_worst_case_walks_only_what_the_replacement_reaches(monkeypatch):
    walks, run = [], Walk.run
    monkeypatch.setattr(Walk, "run", lambda walk: walks.append(walk) or run(walk))
    report = predicted(STORED, BASE)
    assert (report.worst_case.replace, report.worst_case.instances) == ("terraform_data.a", 2)
    (what_if,) = (walk for walk in walks if walk.context.scenario.what_ifs)
    assert [change.block for change in what_if.context.outcomes.changes] == ["terraform_data.a", "terraform_data.b"]
