import subprocess

import pytest

import tfknot
from tests.support.builders import state
from tests.support.cases import case, findings
from tests.support.cloud import Code, declared, preview, recorded, stored, verdicts

QUEUE = "aws_sqs_queue.jobs"
STORED, OLD, RENAMED = stored(QUEUE, name="jobs"), declared(QUEUE, name="jobs"), declared(QUEUE, name="work")
NOTHING = "locals {}\n"
LOCK = 'provider "registry.terraform.io/hashicorp/aws" { version = "6.46.0" }'


def test_a_replacement_names_the_forcing_argument():
    for report in recorded(case("failing/table-replaced")):
        [finding] = findings(report, "data-loss")
        assert (finding.pattern, finding.severity) == ("replacement", "critical")
        assert "hash_key" in finding.why


def test_a_deleted_block_is_placed_where_the_base_has_it():
    [finding] = findings(preview([STORED], NOTHING, "\n" + OLD), "data-loss")
    assert (finding.pattern, finding.severity, finding.locations[0].line) == ("removal", "warning", 2)
    assert finding.fixes[0].effect == f"The plan then removes {QUEUE} from the state, with nothing destroyed."


def test_an_action_in_doubt_is_at_most_a_warning():
    report = preview([STORED], declared(QUEUE, name=Code("var.name")) + 'variable "name" {}', OLD)
    assert verdicts(report, "data-loss") == [("replacement", "warning", QUEUE)]
    assert report.change.outcome == "unknown"


@pytest.mark.parametrize("ignore", ["", "data-loss aws_opensearch_domain.logs # it is rebuilt"])
def test_a_replacement_in_doubt_stops_a_check_until_it_is_acknowledged(tmp_path, ignore):
    domain = "aws_opensearch_domain.logs"
    old, new = ({"domain_name": "logs", "engine_version": f"OpenSearch_{version}"} for version in ("1.3", "2.11"))
    (tmp_path / "ignores").write_text(ignore)
    objects = [stored(domain, **old)]
    report = preview(objects, declared(domain, **new), declared(domain, **old), ignore_file=tmp_path / "ignores")
    assert (report.change.outcome, report.fails("critical")) == ("unknown", False)
    assert [gap.name for gap in report.blockers("critical").unseen] == ([] if ignore else [domain])


def test_a_doubt_about_what_holds_no_data_stops_no_check():
    endpoint, given = "aws_vpc_endpoint.s3", {"vpc_id": "vpc-1", "service_name": "s3"}
    options = "dns_options { private_dns_only_for_inbound_resolver_endpoint = true }"
    objects = [stored(endpoint, dns_options=[], **given)]
    report = preview(objects, declared(endpoint, options, **given), declared(endpoint, **given))
    assert [doubt.actions for doubt in report.change.doubts] == [("update", "delete-create")]
    assert not any(report.blockers("warning"))


def test_what_is_not_lost_is_no_finding():
    assert not findings(preview([stored("aws_cloudwatch_log_group.a", skip_destroy=True)], NOTHING), "data-loss")
    assert not findings(preview([stored("aws_iam_role.a")], NOTHING), "data-loss")


def test_users_add_their_own_types():
    report = preview([stored("aws_iam_role.a")], NOTHING, thresholds=tfknot.Thresholds(data_types=("aws_iam_*",)))
    assert verdicts(report, "data-loss") == [("removal", "warning", "aws_iam_role.a")]


def test_it_yields_to_prevent_destroy():
    report = preview([STORED], declared(QUEUE, "lifecycle { prevent_destroy = true }", name="work"), OLD)
    assert [item.rule for item in report.findings] == ["plan-fails"]


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.8.0", "opentofu@1.11.5"])
def test_the_patch_lets_the_object_leave(tmp_path, engine):
    (tmp_path / "main.tf").write_text("locals {}")
    [finding] = findings(tfknot.analyze(state(STORED), config=tmp_path, patches=True, engine=engine), "data-loss")
    assert finding.fixes[0].simulated
    subprocess.run(["git", "apply"], input=finding.fixes[0].patch, text=True, cwd=tmp_path, check=True)
    after = tfknot.analyze(state(STORED), config=tmp_path, engine=engine)
    assert ([item.action for item in after.change.actions], after.change.outcome) == (["forget"], "changes")


def test_where_no_removed_block_can_say_it_the_fix_is_a_command():
    objects = [stored(QUEUE, keys=(0, 1), name="jobs")]
    [one_key] = findings(preview(objects, declared(QUEUE, name="jobs", count=1)), "data-loss")
    assert one_key.fixes[0].commands == (f"terraform state rm '{QUEUE}[1]'",)
    [old_engine] = findings(preview([STORED], NOTHING, engine="terraform@1.5.7"), "data-loss")
    assert old_engine.fixes[0].commands == (f"terraform state rm {QUEUE}",)


@pytest.mark.parametrize("new", [RENAMED, NOTHING])
@pytest.mark.parametrize(("reason", "passes"), [(" # drained last week", True), ("", False)])
def test_the_change_itself_can_acknowledge_a_loss(new, reason, passes):
    report = preview([STORED], {"main.tf": new, ".tfknotignore": f"data-loss {QUEUE}{reason}"}, OLD)
    assert (not any(report.blockers("warning")), report.change.outcome) == (passes, "destroys")


def test_a_rename_is_only_a_needless_destroy():
    report = preview([STORED], declared("aws_sqs_queue.work", name="jobs"), OLD)
    assert [(item.rule, item.severity) for item in report.findings] == [("needless-destroy", "critical")]


def test_a_misspelt_argument_is_only_a_refusal():
    for report in recorded(case("failing/misspelt-argument")):
        assert ([item.rule for item in report.findings], report.change.outcome) == (["plan-fails"], "fails")


@pytest.mark.parametrize(
    "new",
    [
        declared(QUEUE, name=Code("var.undeclared")),
        declared(QUEUE, name=Code("local.name")) + 'locals { name = uper("jobs") }',
    ],
)
def test_a_doubt_that_comes_from_a_refused_expression_is_no_second_finding(new):
    assert [item.rule for item in preview([STORED], new, OLD).findings] == ["plan-fails"]


@pytest.mark.parametrize(
    ("arguments", "rules"),
    [({"name": "jobs"}, ["plan-fails"]), ({"name": "work"}, ["plan-fails", "data-loss"])],
)
def test_a_misspelt_argument_hides_no_replacement_that_has_another_cause(arguments, rules):
    old = {"name": "jobs", "fifo_queue": True}
    new = {"main.tf": declared(QUEUE, fifo_queu=True, **arguments), ".terraform.lock.hcl": LOCK}
    report = preview([stored(QUEUE, **old)], new, declared(QUEUE, **old))
    assert [(item.rule, item.severity) for item in report.findings] == [(rule, "critical") for rule in rules]


def test_a_refusal_elsewhere_leaves_a_doubt_standing():
    new = declared(QUEUE, name=Code("var.name")) + 'variable "name" {}\nlocals { other = var.undeclared }'
    assert [item.rule for item in preview([STORED], new, OLD).findings] == ["plan-fails", "data-loss"]


def test_an_unlikely_replacement_is_no_finding_but_leaves_the_outcome_unknown():
    read = 'data "aws_ssm_parameter" "name" { name = "queue" }'
    report = preview([STORED], declared(QUEUE, name=Code("data.aws_ssm_parameter.name.value")) + read)
    assert [doubt.actions for doubt in report.change.doubts] == [("no-op", "delete-create")]
    assert (report.findings, report.change.outcome, report.is_conclusive) == ((), "unknown", False)


def _volume_in_looked_up_zone(*tags):
    filters = "".join(f'filter {{\n name = "tag:{tag}"\n values = ["a"]\n}}\n' for tag in tags)
    zone = Code("data.aws_subnet.main.availability_zone")
    return f'data "aws_subnet" "main" {{\n{filters}}}\n' + declared("aws_ebs_volume.files", availability_zone=zone)


def test_an_unlikely_replacement_that_the_change_brings_stops_a_check():
    found = {"filter": [{"name": "tag:Name", "values": ["a"]}], "availability_zone": "us-east-1a"}
    subnet = stored("aws_subnet.main", **found) | {"mode": "data"}
    objects = [subnet, stored("aws_ebs_volume.files", availability_zone="us-east-1a", final_snapshot=False)]
    report = preview(objects, _volume_in_looked_up_zone("Name", "Team"), _volume_in_looked_up_zone("Name"))
    assert [doubt.actions for doubt in report.change.doubts] == [("no-op", "delete-create")]
    assert [gap.name for gap in report.blockers("critical").unseen] == ["aws_ebs_volume.files"]
    assert "availability_zone" in report.findings[0].why


DELAYED = declared(QUEUE, name="work", delay_seconds=5)


@pytest.mark.parametrize(
    ("new", "base", "options"),
    [
        pytest.param(RENAMED + NOTHING, RENAMED, {}, id="unrelated edit"),
        pytest.param(DELAYED, RENAMED, {}, id="edit in place"),
        pytest.param(DELAYED + NOTHING, DELAYED, {}, id="pending update"),
        pytest.param(RENAMED, RENAMED, {"update": [QUEUE]}, id="what-if"),
    ],
)
def test_a_doubt_that_the_base_has_too_stops_no_check(new, base, options):
    report = preview([STORED], new, base, **options)
    assert ["delete-create" in doubt.actions for doubt in report.change.doubts] == [True]
    assert not any(report.blockers("warning"))


@pytest.mark.parametrize(("suffix", "is_stopped"), [("old", False), ("new", True)])
def test_a_doubt_that_the_base_has_too_hides_no_edit(suffix, is_stopped):
    def named_after_vpc(suffix):
        name = Code(f'"${{aws_vpc.main.id}}-{suffix}"')
        return declared("aws_vpc.main", cidr_block="10.1.0.0/16") + declared(QUEUE, name=name)

    objects = [stored("aws_vpc.main", cidr_block="10.0.0.0/16"), stored(QUEUE, name="id-aws_vpc.main-old")]
    report = preview(objects, named_after_vpc(suffix) + NOTHING, named_after_vpc("old"))
    assert any(report.blockers("critical")) == is_stopped


def test_the_new_name_of_the_region_in_aws_6_replaces_nothing():
    def in_region(attribute, version):
        bucket = declared("aws_s3_bucket.logs", bucket=Code(f'"logs-${{data.aws_region.here.{attribute}}}"'))
        lock = LOCK.replace("6.46.0", version)
        return {"main.tf": 'data "aws_region" "here" {}\n' + bucket, ".terraform.lock.hcl": lock}

    region = stored("aws_region.here", name="eu-west-1") | {"mode": "data"}
    objects = [region, stored("aws_s3_bucket.logs", bucket="logs-eu-west-1")]
    report = preview(objects, in_region("region", "6.46.0"), in_region("name", "5.100.0"))
    assert (report.change.outcome, report.findings) == ("no-change", ())
