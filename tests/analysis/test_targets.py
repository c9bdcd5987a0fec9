"""The targets of a change hold every action of its whole plan, or there are none."""

import json

import pytest

import tfknot
from tests.support.builders import SECRET, provider, resource, state, with_deposed
from tests.support.cases import CASES, block_of
from tests.support.predicting import block, data, files
from tools.lab.predictions import actions_of, options_of

REQUESTS = sorted(path.parent for path in (CASES / "pull-requests").glob("*/changes/*/case.json"))
each_request = pytest.mark.parametrize("case", REQUESTS, ids=lambda case: f"{case.parent.parent.name}/{case.name}")
USES_A = "depends_on = [terraform_data.a]"


def answer(stored, main, base=None, **options):
    return tfknot.targets(tfknot.Predictor(state(*stored), files(main), base=base and files(base)), **options)


def short(stored, main):
    found = answer(stored, main)
    assert found.targets is not None, found.reasons
    return [target.replace("terraform_data.", "") for target in found.targets]


def unforeseen(facts, report):
    """The engine's actions that are neither predicted nor in doubt."""
    predicted = {item.address for item in report.change.actions}
    doubted = {doubt.address for doubt in report.change.doubts}
    return [
        address for address in facts.get("actions", ()) if address not in predicted and block_of(address) not in doubted
    ]


@each_request
def test_the_targeted_plan_of_a_recorded_pull_request_has_the_engines_actions(case):
    facts, workspace = json.loads((case / "case.json").read_text()), case.parent.parent
    options = options_of(facts)
    predictor = tfknot.Predictor(
        workspace / "terraform.tfstate", case / "after", base=workspace / "before", engine=options["engine"]
    )
    found = tfknot.targets(predictor, replace=options["replace"])
    if found.targets is None:
        assert facts["outcome"] != "ok" or "of provider aws" in found.reasons[0], found.reasons
        return
    assert facts["outcome"] == "ok"
    whole = tfknot.analyze(predictor, replace=options["replace"])
    targeted = tfknot.analyze(predictor, replace=options["replace"], target=found.targets)
    assert actions_of(targeted) == actions_of(whole)
    assert unforeseen(facts, targeted) == []


def test_no_change_has_an_empty_list():
    found = answer([data("a")], block("a"))
    assert (found.targets, found.outcome, found.objects.targeted, found.objects.whole) == ((), "no-change", 0, 1)


def test_what_a_target_waits_for_is_not_named():
    main = block("a", 'input = "x"') + block("b", 'input = "x"', USES_A) + block("c")
    found = answer([data("a"), data("b"), data("c")], main)
    assert (found.targets, found.objects.targeted, found.objects.whole) == (("terraform_data.b",), 2, 3)


def test_one_instance_is_named_where_that_spares_many():
    main = block("a", "count = 51") + block("b", "count = 51", USES_A)
    assert short([data("a", keys=range(50)), data("b", keys=range(50))], main) == ["a[50]", "b[50]"]


def test_a_resource_or_a_module_stands_for_all_its_changing_parts():
    main = {
        "main.tf": 'module "m" { source = "./m" }\n' + block("a", "count = 3"),
        "m/main.tf": block("x") + block("y"),
    }
    assert short([], main) == ["module.m", "a"]


def test_both_ends_of_a_move_are_named():
    assert short([data("a")], block("b") + "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}") == ["a", "b"]


def test_a_deposed_object_is_named_though_a_target_waits_for_its_resource():
    assert short([with_deposed(data("a"))], block("a") + block("b", USES_A)) == ["a", "b"]


def test_an_import_is_targeted():
    assert short([data("b")], block("a") + block("b") + 'import {\nto = terraform_data.a\nid = "1"\n}') == ["a"]


def test_the_dependent_that_passes_on_create_before_destroy_is_targeted():
    main = block("a", 'triggers_replace = "2"') + block("b", USES_A, "lifecycle { create_before_destroy = true }")
    assert short([data("a", trigger="1"), data("b")], main) == ["b"]


def test_a_changed_output_brings_all_its_resources():
    main = block("a") + block("b") + block("c") + 'output "o" { value = [terraform_data.a.id, terraform_data.b.id] }'
    assert short([data("b"), data("c")], main) == ["a", "b"]


def test_a_secret_key_is_not_named():
    main = f'variable "s" {{\ndefault = "{SECRET}"\nsensitive = true\n}}\n'
    main += block("a", 'for_each = toset([nonsensitive(var.s), "k"])')
    assert short([data("a", keys=["k"])], main) == ["a"]


def null(settings="", version="~> 3.1"):
    required = f'terraform {{\nrequired_providers {{\nnull = {{ version = "{version}" }}\n}}\n}}\n'
    return f'{required}provider "null" {{\n{settings}\n}}\nresource "null_resource" "a" {{}}\n'


def locked(version):
    lock = f'provider "registry.terraform.io/hashicorp/null" {{\nversion = "{version}"\n}}\n'
    return {"main.tf": null(), ".terraform.lock.hcl": lock}


@pytest.mark.parametrize(
    ("main", "base", "reason"),
    [
        (null('region = "a"'), null('region = "b"'), "configuration of provider null"),
        (null(version=">= 3.1"), null(), "version of provider null"),
        (locked("3.2.4"), locked("3.2.3"), "version of provider null"),
        (null(), None, "Without the last applied configuration"),
        (null() + 'output "o" { value = 1 }', null(), "refers to no resource: o"),
        (null() + 'module "m" { source = "a/b/c" }', null(), "not installed"),
        (*[null() + 'variable "v" {}\n' + block("b", "input = var.v")] * 2, "var.v"),
        (null() + block("a", "input = terraform_data.b.id") + block("b", USES_A), null(), "ycle"),
    ],
)
def test_where_targets_cannot_be_safe_there_are_none(main, base, reason):
    found = answer([resource("null_resource.a")], main, base)
    assert found.targets is None and reason in " ".join(found.reasons)


def test_a_resource_that_takes_another_provider_configuration_is_targeted():
    stored = [resource("null_resource.a", using=provider(alias="old"))]
    main = null() + 'provider "null" { alias = "old" }'
    assert answer(stored, main, same_providers=True).targets == ("null_resource.a",)


@each_request
def test_what_a_merged_base_left_pending_shows(case):
    facts, merged = json.loads((case / "case.json").read_text()), case / "after"
    report = tfknot.analyze(case.parent.parent / "terraform.tfstate", config=merged, base=merged, **options_of(facts))
    assert unforeseen(facts, report) == []


@pytest.mark.parametrize(
    "state_file", sorted(CASES.glob("pull-requests/*/terraform.tfstate")), ids=lambda path: path.parent.name
)
def test_what_a_provider_rewrote_is_not_pending(state_file):
    before = state_file.parent / "before"
    assert tfknot.targets(tfknot.Predictor(state_file, before, base=before)).outcome == "no-change"
