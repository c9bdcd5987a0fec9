"""The walk: what the engine plans for a state and a configuration."""

import json

import pytest

import tfknot
from tests.support.builders import provider, resource, state
from tests.support.diagnostics import codes
from tests.support.predicting import BUILT_IN, actions, block, data, files, predicted
from tfknot.render.common import plan_summary

CHAIN = block("a", "triggers_replace = var.release") + block("b", "triggers_replace = terraform_data.a.id")
CHAIN_STATE = [data("a", trigger="1"), data("b", trigger="id-a", depends=["terraform_data.a"])]
REPLACED = {"a": "delete-create", "b": "delete-create"}


def test_a_configuration_that_changes_nothing_gives_an_empty_change():
    report = predicted(CHAIN_STATE, CHAIN + 'variable "release" { default = "1" }')
    assert (report.change.predicted, report.change.actions, report.change.cycle) == (True, (), "no")
    assert report.evidence == ("state", "configuration")


def test_a_replacement_spreads_through_the_values_that_it_makes_unknown():
    report = predicted(CHAIN_STATE, CHAIN + 'variable "release" { default = "2" }')
    assert actions(report) == REPLACED
    assert {(item.certain, item.attributes) for item in report.change.actions} == {(True, ("triggers_replace",))}


@pytest.mark.parametrize(
    ("found", "passed", "changes"),
    [
        ({}, {"environment": {"TF_VAR_release": "2"}}, True),
        ({"terraform.tfvars": 'release = "1"'}, {"environment": {"TF_VAR_release": "2"}}, False),
        ({"terraform.tfvars": 'release = "1"', "a.auto.tfvars.json": '{"release": "2"}'}, {}, True),
        ({"a.auto.tfvars": 'release = "2"', "b.auto.tfvars": '\ufeffrelease = "1"\r\n'}, {}, False),
        ({"terraform.tfvars": 'release = "1"'}, {"assignments": ("release=2",)}, True),
        ({"other.tfvars": 'release = "2"'}, {}, False),
    ],
)
def test_variables_are_taken_in_the_engines_order(found, passed, changes):
    main = {"main.tf": CHAIN + 'variable "release" { default = "1" }'} | found
    assert actions(predicted(CHAIN_STATE, main, variables=tfknot.Variables(**passed))) == (REPLACED if changes else {})


def test_a_flag_is_an_expression_only_for_a_variable_of_a_complex_type():
    main = 'variable "names" { type = set(string) }\n' + block("a", "for_each = var.names")
    report = predicted([], main, variables=tfknot.Variables(assignments=('names=["x", "y"]',)))
    assert actions(report) == {'a["x"]': "create", 'a["y"]': "create"}


def test_a_flag_is_not_taken_to_have_been_applied_with_the_base():
    main = CHAIN + 'variable "release" {}'
    report = predicted(CHAIN_STATE, main, base=main, variables=tfknot.Variables(assignments=("release=2",)))
    assert actions(report) == REPLACED


def test_a_variable_file_in_the_repository_is_read_in_each_revision(tmp_path):
    for name, release in (("base", "1"), ("new", "2")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.tf").write_text(CHAIN + 'variable "release" {}')
        (tmp_path / name / "prod.tfvars").write_text(f'release = "{release}"')
    variables = tfknot.Variables(files=(tmp_path / "new" / "prod.tfvars",))
    report = tfknot.analyze(state(*CHAIN_STATE), config=tmp_path / "new", base=tmp_path / "base", variables=variables)
    assert actions(report) == REPLACED


def test_the_workspace_is_named_or_said_to_be_assumed():
    stored, main = [data("a", trigger="prod")], block("a", "triggers_replace = terraform.workspace")
    assert actions(predicted(stored, main, workspace="prod")) == {}
    assert actions(predicted(stored, {"main.tf": main, ".terraform/environment": "prod"})) == {}
    assert "workspace-assumed" in codes(predicted(stored, main))


MODULE = {"m/main.tf": block("a")}


@pytest.mark.parametrize(
    ("stored", "main", "moves", "expected"),
    [
        (data("old"), block("a"), [("terraform_data.old", "terraform_data.a")], {}),
        (
            data("x"),
            block("a"),
            [("terraform_data.y", "terraform_data.a"), ("terraform_data.x", "terraform_data.y")],
            {},
        ),
        (data("a"), block("a", "count = 2"), [], {"a[1]": "create"}),
        (data("a", keys=[0, 1]), block("a"), [], {"a[1]": "delete"}),
        (data("a"), block("a", 'for_each = toset(["k"])'), [], {"a": "delete", 'a["k"]': "create"}),
        (
            data("a", keys=[0]),
            block("a", 'for_each = toset(["k"])'),
            [("terraform_data.a[0]", 'terraform_data.a["k"]')],
            {},
        ),
        (data("a"), 'module "m" { source = "./m" }', [("terraform_data.a", "module.m.terraform_data.a")], {}),
        (data("a", module="module.n"), 'module "m" {\nsource = "./m"\ncount = 1\n}', [("module.n", "module.m[0]")], {}),
        (data("a", module="module.n[0]"), 'module "m" {\nsource = "./m"\ncount = 1\n}', [("module.n", "module.m")], {}),
    ],
)
def test_moves(stored, main, moves, expected):
    moved = "".join(f"\nmoved {{\nfrom = {old}\nto = {new}\n}}\n" for old, new in moves)
    assert actions(predicted([stored], {"main.tf": main + moved} | MODULE)) == expected


def test_a_move_onto_an_occupied_address_leaves_the_object_behind():
    main = block("a") + "moved {\nfrom = terraform_data.old\nto = terraform_data.a\n}"
    assert actions(predicted([data("old"), data("a")], main)) == {"old": "delete"}


def test_a_removed_block_forgets_and_an_import_does_not_create():
    main = (
        "removed {\nfrom = terraform_data.old\nlifecycle { destroy = false }\n}\n"
        'import {\nfor_each = ["x"]\nto = terraform_data.a[each.value]\nid = "1"\n}\n'
    )
    report = predicted([data("old")], main + block("a", 'for_each = toset(["x", "y"])'))
    assert actions(report) == {"old": "forget", 'a["y"]': "create"}
    assert [doubt.address for doubt in report.change.doubts] == ["terraform_data.a"]


@pytest.mark.parametrize(
    ("ignored", "expected"), [("[input]", {}), ("all", {}), ("[triggers_replace]", {"a": "update"})]
)
def test_ignore_changes(ignored, expected):
    main = block("a", 'input = "new"', f"lifecycle {{ ignore_changes = {ignored} }}")
    assert actions(predicted([data("a", given="old")], main)) == expected


@pytest.mark.parametrize(
    ("entry", "replaced"),
    [
        ("terraform_data.a", ["b[0]", "b[1]"]),
        ("terraform_data.a[count.index]", ["b[1]"]),
        ("terraform_data.a[1].output", ["b[0]", "b[1]"]),
        ("terraform_data.a[1].id", []),
        ("terraform_data.a[2]", []),
    ],
)
def test_replace_triggered_by_fires_on_updates_of_what_it_names(entry, replaced):
    main = block("a", "count = 3", 'input = count.index == 1 ? "new" : "old"')
    main += block("b", "count = 2", f"lifecycle {{ replace_triggered_by = [{entry}] }}")
    report = predicted([data("a", given="old", keys=[0, 1]), data("b", keys=[0, 1])], main)
    assert actions(report) == {"a[1]": "update", "a[2]": "create"} | dict.fromkeys(replaced, "delete-create")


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


def test_what_ifs_and_targets_come_on_top_of_the_prediction():
    main = CHAIN + 'variable "release" { default = "1" }\n' + block("c")
    assert actions(predicted(CHAIN_STATE, main, replace=["terraform_data.a"])) == REPLACED | {"c": "create"}
    assert actions(predicted(CHAIN_STATE, main, remove=["terraform_data.b"])) == {"b": "delete", "c": "create"}
    targeted = predicted(CHAIN_STATE, main, replace=["terraform_data.a"], target=["terraform_data.a"])
    assert actions(targeted) == {"a": "delete-create"}
    assert actions(predicted(CHAIN_STATE, main, destroy=True)) == {"a": "delete", "b": "delete"}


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


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (
            'terraform::encode_tfvars({a = 1, long = "$${x}", m = {"a b" = [true], c = {}}, z = null})',
            'a    = 1\nlong = "$${x}"\nm = {\n  "a b" = [true]\n  c     = {}\n}\nz = null\n',
        ),
        ('terraform::encode_expr([1, {a = "b"}])', '[1, {\n  a = "b"\n}]'),
        ('terraform::decode_tfvars("a = \\"b\\"").a', "b"),
        ('aws::arn_parse("arn:aws:logs:eu-west-1:1:log-group:a").resource', "log-group:a"),
        ('aws::arn_build("aws", "iam", "", "1", "role/a")', "arn:aws:iam::1:role/a"),
        ('aws::trim_iam_role_path("arn:aws:iam::1:role/team/b/a")', "arn:aws:iam::1:role/a"),
    ],
)
def test_functions_of_providers(expression, result):
    report = predicted([data("a", given=result)], block("a", f"input = provider::{expression}"))
    assert (actions(report), report.change.doubts, report.gaps) == ({}, (), ())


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


@pytest.mark.parametrize("ignored", ["[prefix]", "all"])
def test_what_the_base_ignored_was_never_applied(ignored):
    main = 'resource "random_pet" "a" {\nprefix = "new"\n%s\n}'
    attributes = {"id": "old-cat", "prefix": "old", "length": 2, "separator": "-"}
    stored = [resource("random_pet.a", using=provider("random"), attributes=attributes)]
    base = main % f"lifecycle {{ ignore_changes = {ignored} }}"
    assert actions(predicted(stored, main % "", base)) == {"random_pet.a": "delete-create"}
    assert actions(predicted(stored, base, base)) == {}


@pytest.mark.parametrize(
    ("stored_type", "before", "after", "expected"),
    [
        (["tuple", ["string"]], '["x"]', 'tolist(["x"])', {"a": "delete-create"}),
        (["list", "string"], 'tolist(["x"])', '["x"]', {"a": "delete-create"}),
        (["list", "string"], 'tolist(["x"])', 'split(",", "x")', {}),
        (["tuple", ["string"]], '["x"]', '[for item in tolist(["x"]) : item]', {}),
    ],
)
def test_terraform_data_changes_with_the_type_of_its_value(stored_type, before, after, expected):
    stored = data("a")
    stored["instances"][0]["attributes"]["triggers_replace"] = {"value": ["x"], "type": stored_type}
    report = predicted([stored], *(block("a", f"triggers_replace = {value}") for value in (after, before)))
    assert (actions(report), report.change.doubts) == (expected, ())


@pytest.mark.parametrize(("before", "expected"), [({}, "update"), ({"a": None}, "delete-create")])
def test_empty_triggers_are_not_null(before, expected):
    main = 'resource "null_resource" "a" { triggers = %s }'
    stored = resource("null_resource.a", using=provider("null"), attributes={"id": "1", "triggers": before})
    assert actions(predicted([stored], main % "null", main % json.dumps(before))) == {"null_resource.a": expected}


def test_a_new_read_of_a_remote_state_is_answered_by_another_with_other_defaults():
    def typed(**values):
        return {"value": values, "type": ["object", dict.fromkeys(values, "string")]}

    attributes = {"backend": "local", "defaults": typed(x="old"), "outputs": typed(x="old")}
    read = resource("data.terraform_remote_state.old", using=BUILT_IN, attributes=attributes)
    main = 'data "terraform_remote_state" "new" {\nbackend = "local"\ndefaults = { x = "new" }\n}\n'
    report = predicted(
        [read, data("a", given="old")], main + block("a", "input = data.terraform_remote_state.new.outputs.x")
    )
    assert (actions(report), report.change.doubts) == ({"a": "update"}, ())


def test_empty_keepers_that_go_replace_nothing():
    main = 'resource "random_pet" "a" { keepers = %s }'
    attributes = {"id": "old-cat", "keepers": {}, "length": 2, "separator": "-"}
    stored = resource("random_pet.a", using=provider("random"), attributes=attributes)
    assert actions(predicted([stored], main % "null", main % "{}")) == {"random_pet.a": "update"}


@pytest.mark.parametrize(
    ("kind", "name", "on_a_new_key"),
    [
        ("random_uuid", "keepers", "update"),
        ("null_resource", "triggers", "update"),
        ("time_static", "triggers", "delete-create"),
    ],
)
def test_a_trigger_that_is_null_is_still_a_key(kind, name, on_a_new_key):
    def main(triggers):
        return f'resource "{kind}" "a" {{ {name} = {json.dumps(triggers)} }}'

    def planned(old, new, base):
        stored = resource(f"{kind}.a", using=provider(kind.split("_")[0]), attributes={"id": "1", name: old})
        return list(actions(predicted([stored], main(new), base and main(base))).values())

    plain, with_null = {"a": "1"}, {"a": "1", "b": None}
    assert planned(plain, with_null, base=plain) == [on_a_new_key]
    assert planned(with_null, plain, base=with_null) == planned(with_null, plain, base=None) == ["delete-create"]
    assert planned(plain, with_null, base=with_null) == planned(with_null, with_null, base=None) == []


@pytest.mark.parametrize("has_base", [True, False])
def test_the_time_of_the_plan_is_new_on_every_plan(has_base):
    main = block("a", 'triggers_replace = "at ${plantimestamp()}"')
    report = predicted([data("a", trigger="at 2025-01-01T00:00:00Z")], main, main if has_base else None)
    assert actions(report) == {"a": "delete-create"}


def test_a_finding_that_only_moves_is_not_introduced():
    base = block("a", "triggers_replace = terraform.workspace")
    base += block("b", "depends_on = [terraform_data.a]", "lifecycle { create_before_destroy = true }")
    moves = (f"moved {{\nfrom = terraform_data.{name}\nto = module.m.terraform_data.{name}\n}}\n" for name in "ab")
    main = {"main.tf": 'module "m" { source = "./m" }\n' + "".join(moves), "m/main.tf": base}
    report = predicted(
        [data("a", trigger="default"), data("b", depends=["terraform_data.a"], flagged=True)], main, base
    )
    assert {(finding.rule, finding.introduced) for finding in report.findings} == {("cycle-risk", False)}


def test_a_loop_in_the_configuration_is_not_summed_up_as_no_changes():
    main = block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id")
    assert plan_summary(predicted([data("c")], main).change) == "No plan"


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


@pytest.mark.parametrize(
    ("keys", "module"),
    [
        ("[nonsensitive(sensitive(var.v))]", 'variable "p" {}'),
        ("[nonsensitive(module.m.o)]", 'variable "p" {}\noutput "o" {\nvalue = var.p\nsensitive = true\n}'),
        ("[nonsensitive(module.m.o)]", 'variable "p" { sensitive = true }\noutput "o" { value = var.p }'),
    ],
)
def test_a_key_is_hidden_wherever_its_value_was_marked_sensitive(keys, module):
    main = 'variable "v" {}\nmodule "m" {\nsource = "./m"\np = var.v\n}\n' + block("a", f"for_each = toset({keys})")
    variables = tfknot.Variables(assignments=("v=canary",))
    report = predicted([], {"main.tf": main, "m/main.tf": module}, variables=variables)
    assert actions(report) == {'a["(hidden 1)"]': "create"}


def test_a_template_loses_its_byte_order_mark_and_a_file_keeps_it():
    main = block("a", 'triggers_replace = templatefile("t", {})') + block("b", 'triggers_replace = file("t")')
    stored = [data("a", trigger="x"), data("b", trigger="\ufeffx")]
    assert actions(predicted(stored, {"main.tf": main, "t": "\ufeffx"})) == {}


def test_an_update_that_the_base_left_pending_is_seen_where_the_state_holds_arguments_as_given():
    main = 'resource "time_sleep" "a" { create_duration = "2s" }'
    stored = resource("time_sleep.a", using=provider("time"), attributes={"id": "1", "create_duration": "1s"})
    assert actions(predicted([stored], main, main)) == {"time_sleep.a": "update"}


@pytest.mark.parametrize(
    ("flag", "value"),
    [("true", "var.v"), ("true", "local.passed"), ("false", "sensitive(var.v)"), ("false", "module.m.out")],
)
def test_a_value_that_turns_sensitive_leaves_its_users_and_their_triggers_in_doubt(flag, value):
    def revision(flag, value, output):
        main = f'variable "v" {{\ndefault = "x"\nsensitive = {flag}\n}}\nlocals {{ passed = var.v }}\n'
        main += 'module "m" { source = "./m" }\n' + block("a", f"input = {value}")
        main += block("b", "lifecycle { replace_triggered_by = [terraform_data.a] }")
        main += block("c", "depends_on = [terraform_data.a]")
        return {"main.tf": main, "m/main.tf": f'output "out" {{\nvalue = "x"\nsensitive = {output}\n}}'}

    stored = [data("a", given="x"), data("b"), data("c")]
    base = revision("false", value.replace("sensitive", ""), "false")
    changed = revision(flag, value, "true")
    doubts = {item.address: item.actions for item in predicted(stored, changed, base).change.doubts}
    assert doubts == {"terraform_data.a": ("no-op", "update"), "terraform_data.b": ("no-op", "delete-create")}
    assert not predicted(stored, changed, changed).change.doubts


@pytest.mark.parametrize(("main", "verdict"), [("# gone", "unknown"), ('provider "random" { alias = "old" }', "no")])
def test_a_removed_object_needs_its_provider(main, verdict):
    stored = resource("random_pet.a", using=provider("random", "old"))
    assert predicted([stored], main).change.cycle == verdict
