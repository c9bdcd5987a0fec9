"""From the state and the configuration alone, the predictor gives what the real engines planned."""

import pytest

from tests.support.cases import each, findings
from tools.lab.predictions import score_plan


def on_a_current_engine(case):
    return " 0." not in case["engine"]


@each("random")
def test_random_changes(case):
    assert score_plan(case.folder).faults == []


@each("cycles", on_a_current_engine)
@pytest.mark.parametrize("with_base", [False, True])
def test_cycles_and_near_misses(case, with_base):
    score = score_plan(case.folder, with_base=with_base)
    assert (score.faults, score.report.change.cycle) == ([], score.verdict)


@each("deferred")
def test_deferred_reads(case):
    score = score_plan(case.folder)
    assert score.faults == []
    named = {address for finding in findings(score.report, "deferred-replace") for address in finding.addresses}
    assert named == set(case["replaced_by_deferral"])
