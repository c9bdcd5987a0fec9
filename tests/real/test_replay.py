import pytest

from tests.lab.replay import FAILURES, replay


# Seeds whose workspaces hold a risk, two for each engine.
@pytest.mark.parametrize("seed", [3, 4, 7, 41, 42, 56, 69, 82])
def test_a_reported_scenario_gives_the_cycle_and_its_first_fix_a_clean_apply(seed, tmp_path):
    tally = replay(seed, tmp_path, probes=4)
    assert not [kind for kind in FAILURES if tally[kind]]
    assert tally["fixed"] == tally["scenarios"] > 0
