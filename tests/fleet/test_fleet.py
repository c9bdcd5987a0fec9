import json

import pytest
from typer.testing import CliRunner

from tests.support.linked_states import SECRET, hcp_outputs, parameter, reads, state
from tfknot.readers.state.connections import read_outputs
from tfknot_service.cli import app
from tfknot_service.demo.files import plan

APP, NET = "app/terraform.tfstate", "net/terraform.tfstate"
CONSUMER = state("app", reads("net", {"vpc": SECRET, "zone": "a"}))
READER = 'data "terraform_remote_state" "net" {}\n'
VPC = "data.terraform_remote_state.net.outputs.vpc"
UNIT = b'remote_state {\n  backend = "local"\n  config = { path = "${get_terragrunt_dir()}/terraform.tfstate" }\n}\n'


@pytest.fixture
def fleet(tmp_path):
    def run(files, *options, form="json"):
        for key, body in files.items():
            (tmp_path / "states" / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "states" / key).write_bytes(body)
        result = CliRunner().invoke(app, ["fleet", str(tmp_path / "states"), "--format", form, *options])
        assert SECRET not in result.output and not isinstance(result.exception, Exception), result.exception
        return json.loads(result.stdout) if form == "json" and result.exit_code == 0 else result

    return run


def found(report):
    return [(item["rule"], item["severity"], item["workspace"]) for item in report["findings"]]


@pytest.mark.parametrize(
    ("producer", "status", "findings"),
    [
        (state("net", vpc=SECRET, zone="a", new=1), "current", []),
        (state("net", vpc="other", zone="a"), "stale", [("stale-remote-state", "warning", APP)]),
        (state("net", zone="a"), "broken", [("broken-remote-state", "warning", APP)]),
        (None, "gone", [("broken-remote-state", "critical", APP)]),
        (state("net")[:-9], "unchecked", []),
    ],
)
def test_a_link_is_held_against_its_producer(fleet, producer, status, findings):
    report = fleet({APP: CONSUMER} | ({NET: producer} if producer else {}))
    [link] = report["links"]
    assert (link["consumer"], link["producer"], link["address"]) == (APP, NET, "data.terraform_remote_state.net")
    assert (link["status"], found(report)) == (status, findings)


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        (f"locals {{ a = {VPC} }}", [("broken-remote-state", "critical")]),
        (
            'locals {\n net = data.terraform_remote_state.net.outputs\n a = local.net["vpc"]\n}',
            [("broken-remote-state", "critical")],
        ),
        (f"locals {{ a = var.x ? {VPC} : null }}", [("broken-remote-state", "warning")]),
        ('output "all" { value = data.terraform_remote_state.net.outputs }', [("broken-remote-state", "warning")]),
        (f"locals {{ a = try({VPC}, null) }}", [("stale-remote-state", "warning")]),
        (
            'locals { a = lookup(data.terraform_remote_state.net.outputs, "vpc", 1) }',
            [("stale-remote-state", "warning")],
        ),
        ("locals { a = data.terraform_remote_state.net.outputs.zone }", []),
        ("", []),
    ],
)
def test_the_configuration_decides_what_a_missing_output_means(fleet, tmp_path, text, findings):
    (tmp_path / "main.tf").write_text(READER + text)
    report = fleet({APP: CONSUMER, NET: state("net", zone="a")}, "--config", f"{APP}={tmp_path}")
    assert [item[:2] for item in found(report)] == findings
    [link] = report["links"]
    status = findings[0][0].removesuffix("-remote-state") if findings else "current"
    assert (link["status"], link["unused"]) == (status, [] if findings else ["vpc"])


def test_a_default_stands_in_for_an_output(fleet):
    consumer = state("app", reads("net", {"vpc": "none"}, defaults={"vpc": "none"}))
    assert found(fleet({APP: consumer, NET: state("net")})) == []
    assert found(fleet({NET: state("net", vpc="real")})) == [("stale-remote-state", "warning", APP)]


def test_a_producer_outside_the_sources_is_null_and_no_finding(fleet):
    elsewhere = [reads("s3", {"a": 1}, backend="s3", bucket="b", key="k"), reads("up", {}, path="../../x.tfstate")]
    report = fleet({APP: state("app", *elsewhere, reads("pg", {}, backend="pg", conn_str=SECRET))})
    assert [link["producer"] for link in report["links"]] == [None] * 3 and found(report) == []


def test_a_named_workspace_reads_from_its_root_module(fleet):
    consumer = state("app", reads("net", {}, workspace="prod", workspace_dir="../net/terraform.tfstate.d"))
    producer = "net/terraform.tfstate.d/prod/terraform.tfstate"
    report = fleet({"app/terraform.tfstate.d/prod/terraform.tfstate": consumer, producer: state("net")})
    assert report["links"][0]["producer"] == producer


def test_parameters_link_by_arn_and_go_stale_by_version(fleet):
    report = fleet({APP: state("app", parameter("data", 1)), NET: state("net", parameter("managed", 2))})
    assert (report["order"], found(report)) == ([[NET], [APP]], [("stale-remote-state", "warning", APP)])


def test_tfe_outputs_name_a_workspace_of_an_organization():
    [read] = read_outputs(state("app", hcp_outputs("net", {"vpc": SECRET}))).connections.reads
    assert (read.kind, read.locator.url, read.outputs) == ("tfe_outputs", "tfe://app.terraform.io/acme/net", ("vpc",))


def test_a_loop_is_one_finding_and_reading_oneself_is_none(fleet):
    pairs = {"a": "b", "b": "c", "c": "a", "d": "d"}
    report = fleet({f"{name}/terraform.tfstate": state(name, reads(other, {})) for name, other in pairs.items()})
    assert found(report) == [("workspace-cycle", "warning", "a/terraform.tfstate")]
    assert [step["from"][0] + step["to"][0] for step in report["findings"][0]["loop"]] == ["ab", "bc", "ca"]


def test_a_plan_that_removes_an_output_names_its_consumers(fleet, tmp_path):
    producer = state("net", vpc=SECRET, zone="a")
    (tmp_path / "plan").write_bytes(plan(NET, producer, {"": 'output "zone" { value = "a" }'}))
    [finding] = fleet({APP: CONSUMER, NET: producer}, "--plan", str(tmp_path / "plan"))["findings"]
    assert finding["workspace"] == NET and f"the output vpc, which may break {APP}" in finding["summary"]


@pytest.mark.parametrize(("after", "is_unknown", "count"), [(None, False, 1), (None, True, 0), ("b", False, 0)])
def test_an_output_that_plan_json_makes_null_is_removed(fleet, tmp_path, after, is_unknown, count):
    change = {"actions": ["update"], "before": "a", "after": after, "after_unknown": is_unknown}
    outputs = {"root_module": {"outputs": {"vpc": {}, "zone": {}}}}
    document = {"format_version": "1.2", "terraform_version": "1.10.3", "planned_values": {}}
    (tmp_path / "plan").write_text(
        json.dumps(document | {"configuration": outputs, "output_changes": {"zone": change}})
    )
    report = fleet({APP: CONSUMER, NET: state("net", vpc=SECRET, zone="a")}, "--plan", f"{NET}={tmp_path / 'plan'}")
    assert [item["addresses"] for item in report["findings"]] == [["zone", APP]] * count


def test_a_consumer_whose_own_plan_drops_the_link_is_not_broken(fleet, tmp_path):
    producer = state("net", vpc=SECRET, zone="a")
    (tmp_path / "net").write_bytes(plan(NET, producer, {"": "locals {}"}))
    (tmp_path / "app").write_bytes(plan(APP, CONSUMER, {"": "locals {}"}))
    report = fleet({APP: CONSUMER, NET: producer}, "--plan", str(tmp_path / "net"), "--plan", str(tmp_path / "app"))
    assert found(report) == []


@pytest.mark.parametrize(
    ("block", "outputs"),
    [
        ("", ["vpc", "zone"]),
        ('mock_outputs = { vpc = "" }', ["vpc", "zone"]),
        ('mock_outputs = { vpc = "" }\nmock_outputs_merge_strategy_with_state = "shallow"', ["zone"]),
        ("skip_outputs = true", []),
    ],
)
def test_a_terragrunt_link_names_the_outputs_that_the_unit_needs(fleet, tmp_path, block, outputs):
    inputs = 'a = dependency.net.outputs.vpc, b = dependency.net.outputs["zone"], c = try(dependency.net.outputs.x, 0)'
    needs_net = f'dependency "net" {{\nconfig_path = "../net"\n{block}\n}}\ninputs = {{ {inputs} }}\n'.encode()
    files = {
        APP: state("app"),
        NET: state("net", vpc="a"),
        "net/terragrunt.hcl": UNIT,
        "app/terragrunt.hcl": UNIT + needs_net,
    }
    report = fleet(files, "--terragrunt", str(tmp_path / "states"))
    assert found(report) == [("broken-remote-state", "critical", APP)] * ("zone" in outputs)
    [link] = report["links"]
    assert (link["consumer"], link["producer"], link["kind"], link["outputs"]) == (APP, NET, "terragrunt", outputs)


@pytest.mark.parametrize("form", ["text", "markdown", "dot", "mermaid"])
def test_keys_stay_text_in_every_format(fleet, form):
    result = fleet({'<b>"x\x1b/terraform.tfstate': CONSUMER}, "--fail-on", "critical", form=form)
    assert result.exit_code == 1 and "gone" in result.stdout and "\x1b" not in result.stdout
    assert form in ("text", "dot") or "<b>" not in result.stdout


def test_a_source_that_cannot_be_listed_is_an_error(fleet):
    assert fleet({}).exit_code == 2


def test_a_workspaces_ignore_keeps_its_finding_from_failing_the_run(fleet, tmp_path):
    (tmp_path / "main.tf").write_text(f"# tfknot:ignore broken-remote-state Retired in May\n{READER}")
    options = ("--config", f"{APP}={tmp_path}", "--fail-on", "warning")
    report = fleet({APP: CONSUMER, "other/terraform.tfstate": state("other")}, *options)
    [ignored] = report["ignored"]
    assert (found(report), ignored["finding"]["workspace"]) == ([], APP)
    assert "Reason: Retired in May [main.tf:1]" in " ".join(fleet({}, *options, form="text").stdout.split())


@pytest.mark.parametrize(
    ("body", "code"),
    [(state("net")[:-9], "state-not-read"), (b'{"version": 3, "lineage": "a", "modules": []}', "state-too-old")],
)
def test_a_state_whose_links_are_not_seen_comes_first_and_stops_a_check(fleet, body, code):
    assert [item["code"] for item in fleet({APP: CONSUMER, NET: body})["diagnostics"]] == [code]
    result = fleet({}, "--fail-on", "critical", form="text")
    headline, first, *_ = result.stdout.splitlines()
    assert (result.exit_code, "incomplete" in headline, first.startswith("Not seen")) == (2, True, True)
    assert fleet({}, "--fail-on", "critical", "--allow-gaps", form="text").exit_code == 0


def test_no_state_is_not_good_news(fleet, tmp_path):
    (tmp_path / "states").mkdir()
    assert "No findings" not in fleet({}, form="text").stdout


def test_the_order_names_the_workspaces_that_read_each_other(fleet):
    states = {APP: state("app", reads("net", {})), NET: state("net", reads("app", {}))}
    states["web/terraform.tfstate"] = state("web", reads("net", {}))
    assert f"No order is right for {APP} and {NET}, since" in fleet(states, form="text").stdout
