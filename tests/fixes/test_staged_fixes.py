"""Fixes that edit no file. tools/lab/replay.py follows the same kinds on real engines."""

import shlex

import pytest

import tfknot
from tests.support.builders import provider, resource, state, with_deposed
from tests.support.cases import case, findings
from tests.support.predicting import BUILT_IN, block, data, files, predicted
from tfknot.addrs import parse_address
from tfknot.planning.inputs import open_inputs
from tfknot.planning.scenario import Scenario

CREATE_FIRST = "lifecycle { create_before_destroy = true }"
NETWORK = data("network", trigger="small", flagged=True)
BALANCER = data("balancer", trigger="id-network", depends=["terraform_data.network"], flagged=True)
OLD_NETWORK, NEW_NETWORK = (block("network", f'triggers_replace = "{size}"') for size in ("small", "large"))


def fixes(report, rule="cycle"):
    (finding,) = findings(report, rule)
    return {fix.kind: fix for fix in finding.fixes}


def steps(report, rule="cycle"):
    commands = fixes(report, rule)["two-steps"].commands
    return [{word.replace("terraform_data.", "") for word in shlex.split(command)[2:]} for command in commands]


def reports_of(name):
    found = case(name)
    given = {"config": found / "after", "engine": found["engine"]}
    return [
        tfknot.analyze(found / "after.tfplan"),
        tfknot.analyze(found / "terraform.tfstate", **given),
        tfknot.analyze(found / "terraform.tfstate", base=found / "before", **given),
    ]


def test_the_first_step_names_both_addresses_of_what_moves():
    main = NEW_NETWORK + block("new") + block("counted", "count = 1")
    main += "moved {\n from = terraform_data.old\n to = terraform_data.new\n}"
    report = predicted([NETWORK, BALANCER, data("old"), data("counted")], main)
    assert steps(report) == [{"-target=balancer", "-target=old", "-target=new", "-target=counted"}, set()]
    assert fixes(report)["two-steps"].addresses == ("terraform_data.balancer",)


@pytest.mark.parametrize("has_values", [True, False])
def test_a_data_source_that_gains_a_count_has_moved_too(has_values):
    stored = state(NETWORK, BALANCER, resource("data.terraform_remote_state.other", using=BUILT_IN))
    main = files(OLD_NETWORK + 'data "terraform_remote_state" "other" { count = 1 }')
    report = tfknot.analyze(
        stored if has_values else tfknot.read(stored), config=main, replace="terraform_data.network"
    )
    assert steps(report)[0] == {"-target=balancer", "-target=data.terraform_remote_state.other"}


def test_the_order_changes_where_what_has_moved_brings_the_cycle_along():
    main = NEW_NETWORK + block("user", "input = terraform_data.network.id")
    main += "moved {\n from = terraform_data.former\n to = terraform_data.user\n}"
    former = data("former", given="id-network", depends=["terraform_data.network"])
    report = predicted([NETWORK, BALANCER, former], main)
    assert steps(report) == [{"-target=network", "-target=former", "-target=user"}, set()]
    assert "the cloud may refuse" in fixes(report)["two-steps"].summary


def test_a_removed_module_goes_whole_and_not_its_parts_from_under_the_rest():
    below = ["terraform_data.network"]
    groups = [data(name, depends=below, module="module.db", flagged=True) for name in ("options", "parameters")]
    below = [*below, "module.db.terraform_data.options", "module.db.terraform_data.parameters"]
    others = [data("database", depends=below, module="module.db"), data("logs", module="module.db")]
    report = predicted([NETWORK, *groups, *others], OLD_NETWORK, replace="terraform_data.network")
    assert steps(report) == [{"-target=module.db"}, {"-replace=network"}]
    assert "refuse" not in fixes(report)["two-steps"].summary


def test_a_backend_goes_together_with_the_release_that_used_it():
    for report in reports_of("reported/gateway-backend-removed-handler-replaced"):
        assert steps(report) == [{"-target=backend_old", "-target=release", "-target=stage"}, set()]


def test_no_steps_are_offered_against_a_diff_that_returns_on_every_plan():
    name = "reported/replaced-on-every-apply"
    for report in (*reports_of(name), tfknot.analyze(case(name) / "after.plan.json")):
        assert "two-steps" not in fixes(report, "deferred-replace")


@pytest.mark.parametrize(
    ("lines", "is_volatile"),
    [
        (["input = uuid()"], True),
        (["input = local.now"], True),
        (["lifecycle { replace_triggered_by = [terraform_data.clock] }"], True),
        (["input = local.now", "lifecycle { ignore_changes = [input] }"], False),
        (["depends_on = [terraform_data.clock]"], False),
        (['provisioner "local-exec" { command = timestamp() }'], False),
    ],
)
def test_which_blocks_change_on_every_plan(lines, is_volatile):
    main = 'locals { now = "at ${timestamp()}" }\n' + block("clock", "input = local.now") + block("it", *lines)
    workspace = open_inputs(state(), files(main)).evidence().workspace
    assert ("terraform_data.it" in workspace.volatile) == is_volatile


def test_a_replacement_whose_trigger_is_spent_in_the_first_step_is_asked_for_in_the_second():
    main = (
        NEW_NETWORK
        + block("version", 'input = "2"')
        + block("hook", "lifecycle { replace_triggered_by = [terraform_data.version] }")
    )
    main += "moved {\n from = terraform_data.release\n to = terraform_data.version\n}"
    stored = [NETWORK, BALANCER, data("release", given="1"), data("hook", depends=["terraform_data.release"])]
    assert steps(predicted(stored, main))[1] == {"-replace=hook"}


def test_commands_name_the_engine_of_the_workspace():
    report = predicted([NETWORK, BALANCER], NEW_NETWORK, engine="opentofu@1.11.5")
    assert fixes(report)["two-steps"].commands == ("tofu apply -target=terraform_data.balancer", "tofu apply")


def test_a_second_plan_starts_from_what_the_first_apply_leaves():
    main = NEW_NETWORK + block("clock", "input = timestamp()") + block("new")
    planner = open_inputs(state(NETWORK, BALANCER, data("clock", given="noon")), files(main)).planner(Scenario())
    first = Scenario(targets=tuple(parse_address(f"terraform_data.{name}") for name in ("balancer", "clock", "new")))
    plans = [
        {item.block.removeprefix("terraform_data."): item.action for item in result.resource_changes}
        for result in planner.plan_in_turn([first, Scenario(), Scenario()])
    ]
    assert plans == [
        {"balancer": "delete", "clock": "update", "new": "create"},
        {"network": "delete-create", "clock": "update", "new": "no-op"},
        {"network": "no-op", "clock": "update", "new": "no-op"},
    ]


def test_the_old_configuration_comes_first_where_the_state_lags_behind_it():
    *_, with_base = reports_of("reported/inherited-flag-lost-on-replace")
    fix = findings(with_base, "cycle")[0].fixes[0]
    assert (fix.kind, fix.simulated, fix.addresses) == ("apply-base-first", True, ("null_resource.server",))


def test_without_a_base_the_old_configuration_is_offered_but_not_called_simulated():
    found = case("cycles/module-upgrade-inherited-flag-not-stored")
    fix = findings(tfknot.analyze(found / "after.tfplan"), "cycle")[0].fixes[0]
    assert (fix.kind, fix.simulated) == ("apply-base-first", False)


def test_the_old_configuration_is_not_offered_where_the_state_is_up_to_date():
    base = OLD_NETWORK + block("balancer", "triggers_replace = terraform_data.network.id", CREATE_FIRST)
    assert "apply-base-first" not in fixes(predicted([NETWORK, BALANCER], NEW_NETWORK, base))


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize("is_tainted", [True, False])
def test_the_old_configuration_is_offered_for_a_deposed_object_only_if_it_can_be_applied(has_base, is_tainted):
    network, server = data("network", trigger="small"), data("server", depends=["terraform_data.network"])
    server["instances"].append(server["instances"][0] | {"deposed": "0000aaaa", "create_before_destroy": True})
    if is_tainted:
        network["instances"][0]["status"] = "tainted"
    user = block("server", "depends_on = [terraform_data.network]")
    report = predicted([network, server], NEW_NETWORK + user, OLD_NETWORK + user if has_base else None)
    fix = fixes(report).get("apply-base-first")
    assert (fix and fix.simulated) == (None if is_tainted else has_base)


def test_a_destroy_is_untangled_by_an_apply_before_it():
    found = case("cycles/reversed-dependency-destroy-only")
    report = tfknot.analyze(found / "terraform.tfstate", config=found / "after", destroy=True)
    assert fixes(report)["apply-first"].commands == ("terraform apply", "terraform destroy")


def test_create_before_destroy_comes_as_a_patch(tmp_path):
    (tmp_path / "main.tf").write_text(NEW_NETWORK)
    report = tfknot.analyze(state(NETWORK, BALANCER), config=tmp_path, patches=True)
    fix = fixes(report)["add-create-before-destroy"]
    assert fix.simulated
    assert any(line.startswith("+") and "create_before_destroy = true" in line for line in fix.patch.splitlines())


def test_an_object_is_taken_out_of_the_state_by_the_address_that_it_has_there():
    stored = [data("was_b"), data("was_a", depends=["terraform_data.b"])]
    main = block("a", 'input = "new"') + block("b", "depends_on = [terraform_data.a]")
    main += "".join(f"moved {{\n from = terraform_data.was_{name}\n to = terraform_data.{name}\n}}\n" for name in "ab")
    (removed,) = fixes(predicted(stored, main, destroy=True))["edit-state"].addresses
    assert removed in ("terraform_data.was_a", "terraform_data.was_b")


@pytest.mark.parametrize("name", ["old", "new"])
def test_create_before_destroy_is_offered_only_where_the_new_object_gets_another_name(name):
    aws = provider("aws")
    group = resource("aws_security_group.it", using=aws, attributes={"id": "sg-1", "name": "old", "description": "one"})
    rule = resource("aws_security_group_rule.it", ["aws_security_group.it"], using=aws, flagged=True)
    main = f'resource "aws_security_group" "it" {{\n name = "{name}"\n description = "two"\n}}'
    assert ("add-create-before-destroy" in fixes(predicted([group, rule], main))) == (name == "new")


@pytest.mark.parametrize(("engine", "is_offered"), [("terraform@1.5.7", True), ("terraform@1.15.5", False)])
def test_no_step_targets_what_brings_a_cycle_of_deposed_objects_along(engine, is_offered):
    stored = [
        with_deposed(data("network", trigger="small")),
        with_deposed(data("user", depends=["terraform_data.network"])),
    ]
    report = predicted(stored, NEW_NETWORK + block("user", "depends_on = [terraform_data.network]"), engine=engine)
    assert ("two-steps" in fixes(report), "apply-base-first" in fixes(report)) == (is_offered, True)


def test_a_configuration_that_changes_nothing_leaves_the_warning_of_a_deposed_object():
    stored = [data("network"), with_deposed(data("user", depends=["terraform_data.network"]))]
    main = block("network", "triggers_replace = var.size") + block("user", "depends_on = [terraform_data.network]")
    (alone,) = findings(tfknot.analyze(state(*stored)), "stale-dependency")
    (given,) = findings(predicted(stored, main + 'variable "size" { default = null }'), "stale-dependency")
    assert (given.id, given.severity) == (alone.id, "warning")
