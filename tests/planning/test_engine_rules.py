"""Rules of single engines and releases. Those of Terraform 1.16 and OpenTofu 1.12 are from their source."""

import pytest

from tests.support.predicting import actions, block, data, predicted

OLD, TOFU = "opentofu@1.11.5", "opentofu@1.12.0"


def triggered_by(entry):
    return block("b", f"lifecycle {{ replace_triggered_by = [{entry}] }}")


@pytest.mark.parametrize("entry", ["terraform_data.a", "terraform_data.a[0]", "terraform_data.a[0].input"])
@pytest.mark.parametrize(("engine", "fires"), [(OLD, False), (TOFU, True), ("terraform@1.16.0", False)])
def test_a_create_fires_a_trigger_only_from_opentofu_1_12(entry, engine, fires):
    report = predicted([data("b")], block("a", "count = 1") + triggered_by(entry), engine=engine)
    assert actions(report) == {"a[0]": "create"} | ({"b": "delete-create"} if fires else {})
    assert all(item.certain for item in report.change.actions)


def test_a_create_fires_no_trigger_that_names_another_instance():
    main = block("a", "count = 2") + triggered_by("terraform_data.a[0]")
    assert actions(predicted([data("a", keys=[0]), data("b")], main, engine=TOFU)) == {"a[1]": "create"}


@pytest.mark.parametrize(("engine", "fires"), [(TOFU, True), ("terraform@1.16.0", False)])
def test_a_replacement_that_forgets_fires_a_trigger_only_in_opentofu(engine, fires):
    main = block("a", 'triggers_replace = "2"', "lifecycle { destroy = false }") + triggered_by("terraform_data.a")
    assert ("b" in actions(predicted([data("a", trigger="1"), data("b")], main, engine=engine))) == fires


def test_an_import_that_may_be_updated_leaves_a_trigger_in_doubt():
    main = block("a") + 'import {\n to = terraform_data.a\n id = "x"\n}\n' + triggered_by("terraform_data.a")
    doubts = {item.address: item.actions for item in predicted([data("b")], main).change.doubts}
    assert doubts["terraform_data.b"] == ("no-op", "delete-create")


@pytest.mark.parametrize(
    ("stored", "asked", "blamed"),
    [
        (data("a", given="1", trigger="1", status="tainted"), {}, ()),
        (data("a", given="1", trigger="2"), {"replace": ["terraform_data.a"]}, ()),
        (data("a", given="1", trigger="1"), {"replace": ["terraform_data.a"]}, ("triggers_replace",)),
    ],
)
def test_a_replacement_is_blamed_only_on_attributes_that_force_it(stored, asked, blamed):
    [action] = predicted([stored], block("a", 'input = "2"', 'triggers_replace = "2"'), **asked).change.actions
    assert (action.action, action.attributes) == ("delete-create", blamed)


def with_store(**values):
    typed = {name: {"value": value, "type": "string"} for name, value in values.items() if isinstance(value, str)}
    empty = dict.fromkeys(("input", "output", "sensitive_output", "version", "sensitive", "replace"))
    stored = data("a")
    stored["instances"][0]["attributes"]["store"] = empty | values | typed if values else None
    return stored


REWRITTEN = {"a": "update", "b": "delete-create"}


@pytest.mark.parametrize(
    ("stored", "lines", "expected"),
    [
        ({"output": "x"}, ['input = "x"'], {}),
        ({"output": "x"}, ['input = "y"'], REWRITTEN),
        ({"output": "x", "version": "1"}, ['input = "y"', 'version = "1"'], {}),
        ({"output": "x", "version": "1"}, ["input = var.unseen", 'version = "1"'], {}),
        ({"output": "x", "version": "1"}, ["input = timestamp()", 'version = "1"'], {}),
        ({"output": "x", "version": "1"}, ['input = "x"', 'version = "2"'], REWRITTEN),
        ({"output": "x", "version": "1"}, ['input = "x"'], {"a": "update"}),
        ({"output": "x"}, ['input = "x"', "replace = true"], {"a": "update"}),
        ({"output": "x", "replace": True}, ['input = "y"', "replace = true"], REWRITTEN | {"a": "delete-create"}),
        ({"output": "x"}, ['input = "x"', "sensitive = true"], {"a": "update"}),
        ({"sensitive_output": "x", "sensitive": True}, ['input = "x"', "sensitive = true"], {}),
        ({}, ['input = "x"'], REWRITTEN),
        ({"output": "x"}, None, REWRITTEN),
    ],
)
def test_the_store_of_terraform_data_follows_its_version_or_else_its_input(stored, lines, expected):
    store = "store {\n" + "\n".join(lines) + "\n}" if lines else ""
    output = 'try(coalesce(terraform_data.a.store.output, terraform_data.a.store.sensitive_output), "none")'
    main = 'variable "unseen" {}\n' + block("a", store) + block("b", f"triggers_replace = {output}")
    report = predicted([with_store(**stored), data("b", trigger="x")], main, engine="terraform@1.16.0")
    assert actions(report) == expected
    assert not report.change.doubts


def test_a_store_that_is_not_seen_cancels_out_against_the_base_unless_it_is_ephemeral():
    for source, doubts in (("var.unseen", 0), ("ephemeral.random_password.new.result", 1)):
        main = 'variable "unseen" {}\nephemeral "random_password" "new" { length = 8 }\n'
        main += block("a", f"store {{ input = {source} }}")
        report = predicted([with_store(output="x")], main, base=main, engine="terraform@1.16.0")
        assert len(report.change.doubts) == doubts


def test_a_new_store_has_an_unknown_output():
    main = block("a", 'store { input = "x" }') + block("b", "triggers_replace = terraform_data.a.store.output")
    report = predicted([data("b", trigger="x")], main, engine="terraform@1.16.0")
    assert (actions(report), report.gaps) == ({"a": "create", "b": "delete-create"}, ())


@pytest.mark.parametrize(("engine", "moves"), [(OLD, True), ("opentofu@1.10.6", False), ("terraform@1.15.5", False)])
def test_a_module_call_that_gains_count_moves_by_itself_only_from_opentofu_1_11(engine, moves):
    main = {"main.tf": 'module "m" {\nsource = "./m"\ncount = 1\n}', "m/main.tf": block("a")}
    expected = {} if moves else {"module.m.a": "delete", "module.m[0].a": "create"}
    assert actions(predicted([data("a", module="module.m")], main, engine=engine)) == expected
