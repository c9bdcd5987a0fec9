"""Pull requests to AWS workspaces, against what the engine planned for them with moto."""

import pytest

from tests.support.cases import CASES
from tools.lab.predictions import score_request

REQUESTS = sorted(path.parent for path in (CASES / "pull-requests").glob("*/changes/*/case.json"))


def name_of(request):
    return f"{request.parent.parent.name}/{request.name}"


@pytest.mark.parametrize("case", REQUESTS, ids=name_of)
def test_a_pull_request_is_predicted_from_its_base(case):
    assert score_request(case, with_base=True).faults == []


@pytest.mark.parametrize("case", REQUESTS[::4], ids=name_of)
def test_from_the_state_alone_only_what_is_in_doubt_may_be_wrong(case):
    score = score_request(case, with_base=False)
    wrong = {miss.address.partition("[")[0] for miss in score.comparison.misses}
    assert wrong <= {doubt.address for doubt in score.report.change.doubts}
    assert score.report.change.cycle == score.verdict
