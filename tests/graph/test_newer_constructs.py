"""Constructs of newer engines, and what happens to those that tfknot does not know."""

import io
import json
import zipfile

import pytest

import tfknot
from tests.support.builders import configuration, provider, resource, state, zipped
from tests.support.cases import case, each, findings
from tests.support.diagnostics import diagnostic, gap_codes
from tests.support.predicting import block, data, predicted
from tfknot.readers.plan.schema import PlanMessage

PASSING = case("cycles/ok-removed-block-forgets-cbd-dependent")
TOFU = 'provider["registry.opentofu.org/hashicorp/null"]'


def has_cycle(report):
    return any(finding.severity == "critical" for finding in findings(report, "cycle"))


@each("language")
def test_the_verdict_is_the_engines(case):
    first, *options = case["analyze"]
    asked = {"config": case / options[1], "replace": options[3]} if options else {}
    report = tfknot.analyze(case / first, engine=case["engine"], **asked)
    assert has_cycle(report) == (case["outcome"] == "cycle")
    assert report.change is None or report.change.cycle == ("yes" if case["outcome"] == "cycle" else "no")


def test_a_loop_that_only_opentofu_has_is_a_warning_while_the_engine_is_not_known():
    folder = case("language/provider-function") / "config"
    (finding,) = tfknot.analyze(folder).findings
    assert (finding.severity, finding.summary.startswith("With OpenTofu")) == ("warning", True)
    assert not tfknot.analyze(folder, engine="terraform@1.15.5").findings


def test_an_action_holds_up_the_old_objects_destroy():
    found = case("reported/before-action-reads-replaced-base")
    (finding,) = findings(tfknot.analyze(found / "after.tfplan"), "cycle")
    assert finding.pattern == "action-trigger"
    assert {link.source for link in finding.loop} <= set(found["cycle"])
    assert tfknot.analyze(found / "after.plan.json").change.cycle == "unknown"
    assert gap_codes(tfknot.analyze(found / "after.tfplan", engine="terraform@1.16.0")) == ["action-order-unknown"]


@pytest.mark.parametrize(("event", "fails"), [("before_create", True), ("after_create", False)])
def test_actions_are_read_from_the_json_syntax(event, fails):
    trigger = {"action_trigger": {"events": [event], "actions": ["action.x_run.it"]}}
    document = {
        "resource": {"x_y": {"a": {"lifecycle": trigger}}},
        "action": {"x_run": {"it": {"config": {"id": "${x_y.a.id}"}}}},
    }
    report = tfknot.analyze(zipped({"main.tf.json": json.dumps(document)}))
    assert (has_cycle(report), report.gaps) == (fails, ())


@pytest.mark.parametrize("engine", ["terraform@1.5.7", "terraform@1.10.3", "terraform@1.15.5", "opentofu@1.11.5"])
def test_a_missing_output_is_named_and_is_a_cycle_only_where_the_engine_says_so(engine):
    found = case("reported/module-output-misspelt")
    report = tfknot.analyze(found / "after", engine=engine)
    assert has_cycle(report) == (found["by_version"][engine.replace("@", " ")] == "cycle")
    assert diagnostic(report, "missing-output").arguments["output"] == "accounts"
    assert all("accounts" in finding.fixes[0].summary for finding in findings(report, "cycle"))
    assert not tfknot.analyze(found / "fixed", engine=engine).gaps


def test_a_plan_that_a_missing_output_stops_has_no_verdict_and_one_gap():
    main = 'module "m" { source = "./m" }\nresource "terraform_data" "a" { input = module.m.gone }'
    report = tfknot.analyze(state(), config=zipped({"main.tf": main, "m/main.tf": 'output "x" { value = 1 }'}))
    assert (report.change.cycle, gap_codes(report)) == ("unknown", ["missing-output"])


@pytest.mark.parametrize(
    ("keys", "fails"), [("local.two", True), ("slice(local.two, 0, 1)", False), ("var.not_given", False)]
)
def test_a_folder_alone_shows_instances_that_wait_for_each_other(keys, fails):
    main = f"""
        variable "not_given" {{}}
        locals {{ two = ["a", "b"] }}
        resource "terraform_data" "folder" {{
          for_each = toset({keys})
          input    = each.key == "a" ? "root" : terraform_data.folder[lower("A")].id
        }}"""
    assert has_cycle(tfknot.analyze(configuration(main))) == fails


NAMES_ITSELF = """
    resource "terraform_data" "a" {
      count = min(%d)
      provisioner "local-exec" { command = terraform_data.a[count.index].id }
    }"""


@pytest.mark.parametrize(
    ("stored", "count", "fails"), [(0, 2, True), (2, 1, True), (2, 0, True), (1, 1, False), (1, 0, False)]
)
def test_instances_that_are_added_or_removed_wait_for_each_other_too(stored, count, fails):
    before, main = state(data("a", keys=range(stored))), NAMES_ITSELF % count
    with zipfile.ZipFile(case("cycles/instances-refer-to-own-resource") / "after.tfplan") as plan:
        entries = {name: plan.read(name) for name in plan.namelist()}
    failed_plan = zipped(entries | {"tfstate": before, "tfstate-prev": before, "tfconfig/m-/main.tf": main})
    assert has_cycle(tfknot.analyze(failed_plan)) == fails
    assert tfknot.analyze(before, config=zipped({"main.tf": main})).change.cycle == ("yes" if fails else "no")


def test_instances_in_a_module_that_is_switched_off_wait_for_nothing():
    inner = NAMES_ITSELF.replace("min(%d)", "2")
    folder = zipped({"main.tf": 'module "m" {\n source = "./m"\n count = 0\n}', "m/main.tf": inner})
    assert not has_cycle(tfknot.analyze(folder))
    assert not has_cycle(tfknot.analyze(state(data("a", keys=(0, 1), module="module.m[0]")), config=folder))


@pytest.mark.parametrize("name", ["tls", "null"])
def test_the_computed_key_of_a_provider_is_a_reference(name):
    main = f"""
        provider "{name}" {{
          alias    = "each"
          for_each = toset(["a"])
        }}
        resource "{name}_thing" "a" {{ provider = {name}.each[terraform_data.b.output] }}
        resource "terraform_data" "b" {{ input = {name}_thing.a.id }}"""
    assert has_cycle(tfknot.analyze(configuration(main), engine="opentofu@1.11.5"))


def test_the_fix_for_a_loop_through_enabled_names_that_setting():
    (finding,) = tfknot.analyze(case("language/module-enabled") / "config").findings
    assert finding.fixes[0].summary.startswith("Compute the enabled setting of module.m")


@pytest.mark.parametrize(
    "body",
    [
        "value = try(module.m.gone, null)",
        "value = 1\ndepends_on = [module.m.gone]",
        "value = false ? module.m.gone : 1",
        "value = [for item in [] : module.m.gone]",
    ],
)
def test_an_output_need_not_exist_where_the_engine_may_not_ask_for_it(body):
    main = f'module "m" {{ source = "./m" }}\noutput "o" {{\n{body}\n}}'
    assert not tfknot.analyze(configuration(main, m='output "x" { value = 1 }')).gaps


@pytest.mark.parametrize(
    ("block", "stored", "engine", "action"),
    [
        ("removed { from = null_resource.a }", False, "opentofu@1.11.5", "forget"),
        ("removed { from = null_resource.a }", False, "terraform@1.15.5", "delete"),
        ("", True, "opentofu@1.12.0", "forget"),
        ("removed {\n from = null_resource.a\n lifecycle { destroy = true }\n}", True, "opentofu@1.12.0", "delete"),
    ],
)
def test_whether_a_block_that_left_is_forgotten(block, stored, engine, action):
    before = state(resource("null_resource.a", skip_destroy=stored))
    report = tfknot.analyze(before, config=configuration(f'variable "v" {{ default = 1 }}\n{block}'), engine=engine)
    assert [item.action for item in report.change.actions] == [action]


def test_an_object_that_is_never_destroyed_closes_no_loop():
    def verdict(**kept):
        network = resource("null_resource.net", using=TOFU)
        balancer = resource("null_resource.lb", ["null_resource.net"], using=TOFU, flagged=True, **kept)
        stored = state(network, balancer, version="1.12.0")
        return has_cycle(tfknot.analyze(stored, replace="null_resource.net", remove="null_resource.lb"))

    assert (verdict(), verdict(skip_destroy=True)) == (True, False)


@pytest.mark.parametrize(("engine", "fails"), [("opentofu@1.11.5", True), ("opentofu@1.12.0", False)])
def test_newer_opentofu_does_not_wait_for_a_modules_checks(engine, fails):
    assert has_cycle(tfknot.analyze(case("language/check-reads-new-resource") / "after.tfplan", engine=engine)) == fails


def test_a_verdict_that_rests_on_a_guess_at_create_before_destroy_is_no_yes():
    stored = state(resource("x_y.vpc", flagged=True), resource("x_y.sg", ["x_y.vpc"], flagged=True))
    report = tfknot.analyze(stored, replace="x_y.vpc", remove="x_y.sg")
    (finding,) = findings(report, "cycle")
    assert (report.change.cycle, finding.severity) == ("unknown", "warning")
    assert "unless x_y.vpc sets create_before_destroy itself" in finding.summary


def test_a_verdict_that_rests_on_a_guess_at_a_providers_source_is_no_yes():
    cluster = resource("aws_eks_cluster.main", using=provider("aws"))
    role = resource("aws_iam_role.app", ["aws_eks_cluster.main"], using=provider("aws"))
    app = resource("helm_release.app", ["aws_eks_cluster.main", "aws_iam_role.app"], using=provider("helm"))
    asked = {"update": "aws_eks_cluster.main", "remove": ["aws_iam_role.app", "helm_release.app"]}
    report = tfknot.analyze(state(cluster, role, app), **asked)
    (finding,) = findings(report, "cycle")
    assert (report.change.cycle, finding.severity) == ("unknown", "warning")
    assert "unless provider helm is not configured from aws_eks_cluster.main" in finding.summary


def edited_plan(edit=lambda message: b"", text=""):
    """A plan with no cycle. `edit` changes its message and gives raw fields to add; `text` joins its configuration."""
    with zipfile.ZipFile(io.BytesIO((PASSING / "after.tfplan").read_bytes())) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    message = PlanMessage.FromString(files["tfplan"])
    extra = edit(message) or b""
    return zipped(files | {"tfplan": message.SerializeToString() + extra, "tfconfig/m-/more.tf": text})


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"text": 'novelty "a" {}'}, "unknown-block", "novelty"),
        ({"text": 'resource "x_y" "z" {\n lifecycle { after = [] }\n}'}, "unknown-argument", "after"),
        ({"text": 'output "z" {\n value = 1\n gate {}\n}'}, "unknown-argument", "gate"),
        ({"text": "terraform {\n ordering {}\n}"}, "unknown-argument", "ordering"),
        ({"text": 'resource "x_y" "z" {\n provisioner "p" { when = forget }\n}'}, "unknown-keyword", "forget"),
        (
            {"text": 'resource "x_y" "z" {\n lifecycle {\n action_trigger { events = [on_drift] }\n}\n}'},
            "unknown-keyword",
            "on_drift",
        ),
        (
            {"edit": lambda message: setattr(message.changes[0].change, "action", 77)},
            "unknown-plan-action",
            "null_resource.",
        ),
        ({"edit": lambda message: setattr(message, "mode", 9)}, "unknown-plan-field", "mode 9"),
        ({"edit": lambda message: setattr(message, "engine_version", "1.40.0")}, "engine-too-new", "1.40.0"),
        ({"edit": lambda message: b"\xa0\x06\x01"}, "unknown-plan-field", "field 100"),
        ({"edit": lambda message: b"\xda\x01\x00"}, "plan-defers-changes", ""),
    ],
)
def test_what_is_not_understood_is_named_and_leaves_the_verdict_unknown(change, code, named):
    assert tfknot.analyze(edited_plan()).change.cycle == "no"
    report = tfknot.analyze(tfknot.Artifact.from_bytes(tfknot.read(edited_plan(**change)).to_bytes()))
    assert report.change.cycle == "unknown"
    assert gap_codes(report) == [code] and named in report.gaps[0].message


def test_plan_json_names_what_is_not_understood():
    document = json.loads((PASSING / "after.plan.json").read_text()) | {"orderings": [1]}
    document["resource_changes"][0]["change"]["actions"] = ["transmute"]
    assert gap_codes(tfknot.analyze(json.dumps(document).encode())) == ["unknown-plan-action", "unknown-plan-field"]


def test_an_unknown_block_in_the_json_syntax_is_named():
    report = tfknot.analyze(zipped({"main.tf.json": json.dumps({"//": "a comment", "novelty": {"a": {}}})}))
    assert [gap.name for gap in report.gaps] == ["novelty"]


@pytest.mark.parametrize(("targets", "verdict"), [(["other"], "unknown"), (["other", "counted"], "no")])
def test_targets_that_leave_out_a_move_are_refused(targets, verdict):
    main = block("counted", "count = 1") + block("other")
    report = predicted([data("counted")], main, target=[f"terraform_data.{name}" for name in targets])
    assert report.change.cycle == verdict
    assert [(item.code, item.address) for item in report.diagnostics] == [
        ("target-omits-moved", "terraform_data.counted")
    ] * (verdict == "unknown")


@pytest.mark.parametrize(
    ("main", "code", "address"),
    [
        ("locals { a = { x = 1, y = local.a.x } }", "self-reference", "local.a"),
        (block("a", "input = terraform_data.a.id"), "self-reference", "terraform_data.a"),
        (block("a", "depends_on = [module.gone]"), "undeclared-depends-on", "module.gone"),
        (
            "".join(f"moved {{\nfrom = x_y.{old}\nto = x_y.{new}\n}}\n" for old, new in ("ab", "ba")),
            "moved-cycle",
            "x_y.a",
        ),
        (
            block("a") + block("b") + "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}",
            "moved-still-declared",
            "terraform_data.a",
        ),
    ],
)
def test_a_slip_that_the_engine_rejects_is_named(main, code, address):
    report = predicted([], main)
    assert report.change.cycle == "unknown"
    for analysed in (report, tfknot.analyze(zipped({"main.tf": main}))):
        assert (diagnostic(analysed, code).kind, diagnostic(analysed, code).address) == ("rejected", address)


def test_a_what_if_may_remove_what_a_depends_on_names():
    main = block("a") + block("b", "depends_on = [terraform_data.a]")
    assert predicted([data("a"), data("b")], main, remove=["terraform_data.a"]).gaps == ()
