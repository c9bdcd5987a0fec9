import pytest

from tools.lab.driver import ENGINES
from tools.lab.refusals import score


@pytest.mark.parametrize("engine", ENGINES)
def test_plan_fails_agrees_with_the_engine_on_generated_changes(engine):
    outcomes = [outcome for outcome, _ in score(engine, seed=0, count=20)]
    assert "false alarm" not in outcomes
    assert outcomes.count("caught") > 2 * outcomes.count("missed")
