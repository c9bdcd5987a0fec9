"""What functions and the built-in and utility providers make of a value."""

import json

import pytest

import tfknot
from tests.support.builders import provider, resource, state
from tests.support.predicting import BUILT_IN, CHAIN, CHAIN_STATE, actions, block, data, files, predicted


def test_a_configuration_that_changes_nothing_gives_an_empty_change():
    report = predicted(CHAIN_STATE, CHAIN + 'variable "release" { default = "1" }')
    assert (report.change.predicted, report.change.actions, report.change.cycle) == (True, (), "no")
    assert report.evidence == ("state", "configuration")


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


@pytest.mark.parametrize(
    ("expression", "may_be_built"),
    [('file("gone")', True), ('templatefile("gone", {})', False), ('templatefile("t", {})', True)],
)
def test_a_missing_file_may_be_built_before_the_plan_unless_it_is_a_template(expression, may_be_built):
    main = {"main.tf": block("a", f"input = {expression}"), "t": '${file("gone")}'}
    found = tfknot.predict(state(), files(main)).plan.prediction.diagnostics
    assert [bool(item.doubt) for item in found if item.code == "invalid-expression"] == [may_be_built]
