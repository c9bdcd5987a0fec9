import pytest

from tools.lab.differential import RUNS_THAT_REFUTE_MAYBE, compare, record_workspace


# Each engine takes every fourth seed.
@pytest.mark.parametrize("seed", range(8))
def test_edges_and_verdicts_agree_with_the_engine(seed, tmp_path):
    results = [compare(case, RUNS_THAT_REFUTE_MAYBE) for case in record_workspace(seed, tmp_path)]
    assert len(results) >= 10
    assert not [str(result) for result in results if result.contradicted]


# Terraform takes the even seeds, and OpenTofu the odd.
@pytest.mark.parametrize("seed", range(2))
def test_newer_constructs_agree_with_the_engine(seed, tmp_path):
    results = [compare(case, RUNS_THAT_REFUTE_MAYBE) for case in record_workspace(seed, tmp_path, newer=True)]
    assert len(results) >= 10
    assert not [str(result) for result in results if result.contradicted]
