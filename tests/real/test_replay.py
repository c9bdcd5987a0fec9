import pytest

from tests.support.cases import CASES
from tools.lab.replay import FAILURES, replay
from tools.lab.replay_cases import replay_case


# Seeds whose workspaces hold a risk, two for each engine.
@pytest.mark.parametrize("seed", [3, 4, 7, 41, 42, 56, 69, 82])
def test_a_reported_scenario_gives_the_cycle_and_each_of_its_fixes_a_clean_apply(seed, tmp_path):
    tally = replay(seed, tmp_path, probes=4)
    assert not [kind for kind in FAILURES if tally[kind]]
    assert tally["cycle"] == tally["scenarios"] > 0
    assert sum(tally[rule, "two-steps", "works"] for rule in ("cycle-risk", "stale-dependency")) == tally["scenarios"]


@pytest.mark.parametrize("name", ["gateway-backend-removed-handler-replaced", "inherited-flag-lost-on-replace"])
def test_each_fix_for_a_plan_with_a_cycle_gives_a_clean_apply(name, tmp_path):
    tally = replay_case(CASES / "reported" / name, tmp_path)
    assert tally["cycle", "two-steps", "works"] == 1
    assert not tally["fix failed"]
