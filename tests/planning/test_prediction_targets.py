"""Predictions with `-target`, and the fixes that use it."""

import pytest

import tfknot
from tests.support.predicting import CHAIN, CHAIN_STATE, REPLACED, actions, block, data, predicted


def test_what_ifs_and_targets_come_on_top_of_the_prediction():
    main = CHAIN + 'variable "release" { default = "1" }\n' + block("c")
    assert actions(predicted(CHAIN_STATE, main, replace=["terraform_data.a"])) == REPLACED | {"c": "create"}
    assert actions(predicted(CHAIN_STATE, main, remove=["terraform_data.b"])) == {"b": "delete", "c": "create"}
    targeted = predicted(CHAIN_STATE, main, replace=["terraform_data.a"], target=["terraform_data.a"])
    assert actions(targeted) == {"a": "delete-create"}
    assert actions(predicted(CHAIN_STATE, main, destroy=True)) == {"a": "delete", "b": "delete"}


@pytest.mark.parametrize(
    ("target", "engine", "is_destroyed"),
    [
        ("module.m", "terraform@1.15.5", True),
        ("terraform_data.refers", "opentofu@1.11.5", False),
        ("terraform_data.waits", "opentofu@1.11.5", True),
        ("terraform_data.waits", "terraform@1.15.5", False),
    ],
)
def test_a_target_pulls_in_no_deposed_object_by_a_reference(target, engine, is_destroyed):
    stored = data("x", module="module.m")
    stored["instances"].append(stored["instances"][0] | {"deposed": "aaaaaaaa"})
    root = block("waits", "depends_on = [module.m]") + block("refers", "input = module.m.id")
    main = {
        "main.tf": 'module "m" { source = "./m" }\n' + root,
        "m/main.tf": block("x") + 'output "id" { value = terraform_data.x.id }',
    }
    assert ("module.m.x" in actions(predicted([stored], main, target=[target], engine=engine))) == is_destroyed


@pytest.mark.parametrize(("targets", "destroyed"), [([], [0]), (["terraform_data.user"], [0, 1])])
def test_a_target_that_waits_for_a_module_takes_what_has_left_every_instance(targets, destroyed):
    main = 'module "m" {\nsource = "./m"\ncount = 2\n}\n' + block("user", "depends_on = [module.m]")
    stored = [data("user"), *(data("old", module=f"module.m[{index}]") for index in (0, 1))]
    report = predicted(stored, {"main.tf": main, "m/main.tf": "# empty"}, target=["module.m[0]", *targets])
    assert actions(report) == {f"module.m[{index}].old": "delete" for index in destroyed}


def steps_for_a_cycle(*lines, **options):
    stored = [data("base", flagged=True), data("user", depends=["terraform_data.base"], flagged=True)]
    main = 'variable "revision" { default = 2 }\n' + block("base", "triggers_replace = var.revision", *lines)
    (cycle,) = (finding for finding in predicted(stored, main, **options).findings if finding.rule == "cycle")
    return next(fix for fix in cycle.fixes if fix.kind == "two-steps")


def test_commands_ask_for_the_variables_that_the_prediction_had():
    assert "-var" not in steps_for_a_cycle().summary
    assert "-var options" in steps_for_a_cycle(variables=tfknot.Variables(assignments=("revision=3",))).summary


def test_steps_that_prevent_destroy_would_stop_are_not_simulated():
    assert steps_for_a_cycle().simulated
    fix = steps_for_a_cycle("lifecycle { prevent_destroy = true }")
    assert (fix.simulated, "prevent_destroy of terraform_data.base" in fix.effect) == (False, True)
