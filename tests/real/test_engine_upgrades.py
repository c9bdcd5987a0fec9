import pytest

from tools.lab.engine_upgrades import FEATURES, compare


@pytest.mark.parametrize("feature", ["pinned series", "removed", "typed output", "enabled", "urldecode", "tofu file"])
def test_another_engine_has_the_predicted_outcome(feature):
    results = list(compare(FEATURES[feature]))
    assert results
    assert [(new, predicted) for _, new, _, predicted in results] == [(new, real) for _, new, real, _ in results]
