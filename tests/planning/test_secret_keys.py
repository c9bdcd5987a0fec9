"""No secret becomes an instance key. tests/real/test_secret_keys.py has the saved plans."""

import json

import pytest

import tfknot
from tests.support.builders import SECRET, provider, resource, state
from tests.support.cases import case
from tests.support.diagnostics import gap_codes
from tests.support.predicting import actions, block, data, files, predicted
from tfknot.addrs import parse_address
from tfknot.readers.hidden_keys import around_hidden_keys

HIDDEN = {'new["(hidden 1)"]': "create"}


def marked(*path):
    steps = [{"type": "index", "value": {"value": step, "type": "string"}} for step in path[1:]]
    return [[{"type": "get_attr", "value": path[0]}, *steps]]


def stored(address, attributes, **extra):
    name = address.removeprefix("data.").partition("_")[0]
    return resource(address, using=provider(name), attributes=attributes, **extra)


def declared(address):
    kind, name = address.removeprefix("data.").split(".")
    if address.startswith("data."):
        return f'data "{kind}" "{name}" {{}}\n'
    return f'resource "{kind}" "{name}" {{\nlifecycle {{ ignore_changes = all }}\n}}\n'


def keyed_by(key, address, attributes, version="1.15.5", outputs=None, **extra):
    document = json.loads(state(stored(address, {"password": None} | attributes, **extra), version=version))
    main = declared(address) + block("new", f"for_each = toset([{key % address}])")
    return actions(tfknot.analyze(json.dumps(document | {"outputs": outputs or {}}).encode(), config=files(main)))


@pytest.mark.parametrize("key", ["%s.secret_id", "nonsensitive(%s.secret_id)", "base64encode(%s.secret_id)", "%s.id"])
def test_the_states_mark_outranks_a_name(key):
    attributes = {"id": f"role/{SECRET}", "secret_id": SECRET}
    assert keyed_by(key, "vault_role.a", attributes, sensitive_attributes=marked("secret_id")) == HIDDEN


def test_a_mark_hides_no_more_than_it_covers():
    attributes = {"name": "public", "tags": {"Name": "public", "Token": SECRET}}
    found = keyed_by("%s.name", "vault_role.a", attributes, sensitive_attributes=marked("tags", "Token"))
    assert found == {'new["public"]': "create"}


@pytest.mark.parametrize(
    ("key", "address", "attributes"),
    [
        ("%s.id", "random_string.a", {"id": SECRET, "result": SECRET}),
        ("%s.id", "random_id.a", {"id": SECRET}),
        ("%s.token_key_id", "aws_pinpoint_apns_channel.a", {"token_key_id": SECRET}),
        ("%s.id", "aws_pinpoint_apns_channel.a", {"id": f"x-{SECRET}", "token_key_id": SECRET}),
        (
            "%s.saml_options[0].master_user_name",
            "aws_opensearch_domain_saml_options.a",
            {"saml_options": [{"master_user_name": SECRET}]},
        ),
        ("%s.secret_id", "vault_role.a", {"secret_id": SECRET}),
    ],
)
def test_a_state_from_before_schemas_marked_it_shows_no_secret(key, address, attributes):
    assert keyed_by(key, address, attributes, "1.5.7") == HIDDEN


def test_an_identifier_that_its_schema_does_not_mark_is_shown():
    assert keyed_by("%s.id", "aws_vpc.a", {"id": "vpc-1"}, "1.5.7") == {'new["vpc-1"]': "create"}


def test_a_data_source_with_no_known_schema_shows_nothing():
    assert keyed_by("%s.secret_id", "data.vault_role.a", {"secret_id": SECRET}) == HIDDEN


def test_a_sensitive_outputs_value_is_hidden_where_it_comes_from():
    outputs = {"key": {"value": SECRET, "type": "string", "sensitive": True}}
    assert keyed_by("%s.id", "aws_iam_access_key.a", {"id": SECRET}, outputs=outputs) == HIDDEN


def test_a_name_inside_a_value_of_no_fixed_type_is_no_identifier():
    holder = data("a")
    holder["instances"][0]["attributes"]["output"] = {
        "value": [{"name": SECRET}],
        "type": ["tuple", [["object", {"name": "string"}]]],
    }
    main = declared("terraform_data.a") + block("new", "for_each = toset([terraform_data.a.output[0].name])")
    assert actions(predicted([holder], main)) == HIDDEN


@pytest.mark.parametrize("key", ["upper(each.key)", "each.value"])
def test_a_secret_stays_hidden_inside_a_module(key):
    items = '{ k = terraform_data.a.output, (terraform_data.a.output) = "v" }'
    main = declared("terraform_data.a") + f'module "m" {{\nsource = "./m"\nfor_each = {items}\ngiven = {key}\n}}'
    inner = 'variable "given" {}\n' + block("new", "for_each = toset([var.given])")
    report = predicted([data("a", given=SECRET)], {"main.tf": main, "m/main.tf": inner})
    assert len(actions(report)) == 2 and SECRET.lower() not in report.to_json().decode().lower()


@pytest.mark.parametrize(
    ("mark", "key"),
    [
        ("ephemeral = true", "var.token"),
        ("sensitive = true", 'upper(file("terraform.tfvars"))'),
        ('sensitive = "1"', "var.token"),
        ("sensitive = !false", "var.token"),
    ],
)
def test_a_secret_variable_is_hidden(mark, key):
    main = block("new", f"for_each = toset([{key}])") + f'variable "token" {{ {mark} }}'
    assert actions(predicted([], {"main.tf": main, "terraform.tfvars": f'token = "{SECRET}"'})) == HIDDEN


def test_a_loop_among_secret_keys_is_found_and_names_none():
    main = 'variable "tokens" { sensitive = true }\n'
    main += block("a", "for_each = toset(nonsensitive(var.tokens))", "input = terraform_data.a[each.key].id")
    given = files({"main.tf": main, "terraform.tfvars": f'tokens = ["{SECRET}1", "{SECRET}2"]'})
    report = tfknot.analyze(given)
    assert [finding.rule for finding in report.findings] == ["cycle"]
    assert SECRET not in report.to_json().decode() + repr(tfknot.read(given))


@pytest.mark.parametrize(
    "content",
    [
        state(data("a", given=SECRET)),
        b'{"format_version":"1.2","terraform_version":"1.15.5"}',
        (case("deferred/module-depends-on-region") / "after.tfplan").read_bytes(),
    ],
    ids=["state", "plan JSON", "plan"],
)
def test_a_state_or_plan_is_not_read_under_any_name(tmp_path, content):
    (tmp_path / "main.tf").write_text(block("a", 'for_each = toset([filebase64("pulled")])'))
    (tmp_path / "pulled").write_bytes(content)
    report = tfknot.analyze(state(), config=tmp_path)
    assert gap_codes(report) == ["file-not-read"]


@pytest.mark.parametrize(
    ("address", "target"),
    [
        ('module.a["k"].x_y.z["(hidden 1)"]', 'module.a["k"].x_y.z'),
        ('module.a["k"].module.b["(hidden 2)"].x_y.z[0]', 'module.a["k"].module.b'),
        ('x_y.z["k"]', 'x_y.z["k"]'),
    ],
)
def test_a_target_leaves_out_hidden_keys(address, target):
    assert str(around_hidden_keys(parse_address(address))) == target


def test_hidden_keys_change_neither_the_verdict_nor_the_fixes():
    objects = [data("base", flagged=True), data("user", depends=["terraform_data.base"], flagged=True)]
    main = block("base", "triggers_replace = 2", "depends_on = [module.m]")
    main += 'variable "token" { sensitive = %s }\n'
    main += 'module "m" {\nsource = "./m"\nfor_each = toset([nonsensitive(var.token)])\n}\n'
    given = {"m/main.tf": block("inner", "triggers_replace = 1"), "terraform.tfvars": f'token = "{SECRET}"'}
    plain, hidden = (predicted(objects, given | {"main.tf": main % mark}) for mark in ("false", "true"))
    assert plain.change.cycle == hidden.change.cycle == "yes"
    assert [(fix.kind, fix.simulated) for fix in hidden.fixes] == [(fix.kind, fix.simulated) for fix in plain.fixes]
    commands = [command for fix in hidden.fixes for command in fix.commands]
    assert commands and "hidden" not in "".join(commands) and SECRET not in hidden.to_json().decode()
