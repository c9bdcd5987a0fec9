import pytest

from tfknot.planning.scoring import PlanActions, compare

ROLE = 'module.a["x.y"].aws_iam_role.b[0]'


@pytest.mark.parametrize(
    ("prediction", "agreement"),
    [
        (PlanActions(current={ROLE: "update"}), "right"),
        (PlanActions(current={ROLE: "delete"}), "wrong"),
        (PlanActions(current={ROLE: "delete"}, has_gaps=True), "wrong"),
        (PlanActions(current={ROLE: "delete"}, unsure_instances=(ROLE,)), "doubted"),
        (PlanActions(current={}), "wrong"),
        (PlanActions(current={}, unsure_resources=("module.a.aws_iam_role.other",)), "wrong"),
        (PlanActions(current={}, unsure_resources=("module.a.aws_iam_role.b",)), "doubted"),
        (PlanActions(current={}, has_gaps=True), "doubted"),
    ],
)
def test_a_miss_is_wrong_only_where_the_prediction_was_sure(prediction, agreement):
    comparison = compare(prediction, PlanActions(current={ROLE: "update"}))
    assert (comparison.agreement, comparison.by_type()) == (agreement, {("aws_iam_role", agreement): 1})


def test_a_deposed_object_is_compared_apart_from_its_instance():
    comparison = compare(PlanActions(current={ROLE: "delete"}), PlanActions(current={ROLE: "delete"}, deposed=(ROLE,)))
    assert (comparison.right, [miss.deposed for miss in comparison.misses]) == ({"aws_iam_role": 1}, [True])


def test_a_failure_that_does_not_come_is_wrong():
    assert compare(PlanActions(current={}, fails=True), PlanActions(current={})).agreement == "wrong"
