"""The walk: what the engine plans for a state and a configuration."""

import json

import tfknot
from tests.support.builders import state
from tests.support.predicting import CHAIN, CHAIN_STATE, REPLACED, actions, block, data, files, predicted
from tfknot.render.common import plan_summary


def test_a_replacement_spreads_through_the_values_that_it_makes_unknown():
    report = predicted(CHAIN_STATE, CHAIN + 'variable "release" { default = "2" }')
    assert actions(report) == REPLACED
    assert {(item.certain, item.attributes) for item in report.change.actions} == {(True, ("triggers_replace",))}


def test_the_json_syntax():
    document = {
        "variable": {"names": {"type": "list(string)", "default": ["${x}"]}},
        "resource": {
            "terraform_data": {
                "a": {"input": "${var.names[0]}"},
                "b": {"lifecycle": {"replace_triggered_by": ["terraform_data.a"]}},
            }
        },
    }
    main = {"main.tf.json": json.dumps(document)}
    assert actions(predicted([data("a", given="${x}"), data("b")], main)) == {}
    assert actions(predicted([data("a", given="y"), data("b")], main)) == {"a": "update", "b": "delete-create"}


def test_instances_that_are_unknown_until_apply_fail_the_plan():
    report = predicted([], block("a") + block("b", "for_each = toset([terraform_data.a.id])"))
    assert (report.change.cycle, report.findings[0].addresses) == ("unknown", ("terraform_data.b",))


def test_a_long_chain_needs_no_deep_recursion():
    main = block("r0") + "".join(block(f"r{n}", f"input = terraform_data.r{n - 1}.id") for n in range(1, 1200))
    assert len(actions(predicted([], main))) == 1200


def test_a_predicted_plan_is_stored_and_analysed_like_a_saved_one():
    main = CHAIN + 'variable "release" { default = "%s" }'
    plan = tfknot.predict(state(*CHAIN_STATE), files(main % 2), base=files(main % 1))
    assert actions(tfknot.analyze(tfknot.Artifact.from_bytes(plan.to_bytes()))) == REPLACED


def test_a_configuration_that_is_older_than_the_state_is_not_predicted():
    assert predicted(CHAIN_STATE, block("c"), config_age_seconds=60).change is None


def test_a_loop_in_the_configuration_is_not_summed_up_as_no_changes():
    main = block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id")
    assert plan_summary(predicted([data("c")], main).change) == "No plan"
