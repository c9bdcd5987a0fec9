import pytest

import tfknot
from tests.support.builders import SECRET, state
from tests.support.cases import case, findings
from tests.support.cloud import Code, declared, preview, recorded, stored, verdicts
from tests.support.predicting import files
from tfknot.providers.catalog import schema_of
from tfknot.readers.obstacles.protection import PROTECTIONS
from tfknot.readers.obstacles.unique import UNIQUENESS

FIRST = "lifecycle { create_before_destroy = true }"
GROUP, OTHER = "aws_security_group.a", "aws_security_group.b"
WEB = stored(GROUP, name=SECRET, description="old", vpc_id="vpc-default")
OLD = declared(GROUP, name=SECRET, description="old")


def found(*arguments, **options):
    return verdicts(preview(*arguments, **options), "apply-fails")


def test_the_tables_name_only_what_the_providers_have():
    paths = [(kind, path) for kind, item in UNIQUENESS.items() for path in (*item.names, *item.scope, item.overwrites)]
    paths += [(kind, path) for kind, items in PROTECTIONS.items() for item in items for path in item[::2]]

    def exists(kind, path):
        holder = schema_of(kind)
        for name in path.split("."):
            holder = holder and holder.fields.get(name)
        return holder is not None

    assert [(kind, path) for kind, path in paths if path and not exists(kind, path)] == []


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("duplicate-rule", ("name-taken", "critical", "aws_security_group_rule.new", "aws_security_group_rule.old")),
        ("protected-table-replaced", ("deletion-protection", "critical", "aws_dynamodb_table.orders")),
    ],
)
def test_recorded_failures(name, verdict):
    for report in recorded(case(f"failing/{name}")):
        assert verdicts(report, "apply-fails") == [verdict]
        assert report.change.outcome == "fails"


def test_a_race_that_a_rename_causes_is_told_with_the_rename():
    for report in recorded(case("failing/renamed-block-same-cloud-name")):
        assert not findings(report, "apply-fails")
        [role] = [item for item in findings(report, "needless-destroy") if "aws_iam_role.ci" in item.addresses]
        assert "The apply may fail at aws_iam_role.builder" in role.why


@pytest.mark.parametrize(
    ("kind", "arguments", "pattern", "loses_data"),
    [
        ("aws_dynamodb_table", {"hash_key": "k", "deletion_protection_enabled": True}, "deletion-protection", True),
        ("aws_cloudwatch_log_group", {"skip_destroy": True}, "name-taken", False),
    ],
)
def test_a_rename_that_is_certain_to_fail_is_one_finding_with_the_moved_block(kind, arguments, pattern, loses_data):
    old, new = (declared(f"{kind}.{label}", name="x", **arguments) for label in "ab")
    report = preview([stored(f"{kind}.a", name="x", **arguments)], new, old)
    [finding] = report.findings
    assert (finding.pattern, finding.severity, report.change.outcome) == (pattern, "critical", "fails")
    assert [(fix.kind, fix.simulated) for fix in finding.fixes] == [("add-moved", True)]
    assert ("loses its" in finding.why) == loses_data


def test_it_names_the_very_steps_that_failed_on_moto():
    applied = case("failing/names-taken-at-apply")
    [report] = recorded(applied)
    assert sorted(item.addresses[0] for item in findings(report, "apply-fails")) == applied["failed"]


def test_create_before_destroy_keeps_the_name():
    new = declared(GROUP, FIRST, name=SECRET, description="new")
    report = preview([WEB], new, OLD)
    [finding] = findings(report, "apply-fails")
    assert (finding.pattern, finding.severity, finding.locations[0].line) == ("create-before-destroy", "critical", 1)
    assert [fix.kind for fix in finding.fixes if fix.simulated] == ["destroy-first"]
    predictor = tfknot.Predictor(state(WEB), files(new))
    assert SECRET not in repr(report) + repr(predictor.artifact)


def test_an_inherited_setting_names_its_source():
    user = declared("terraform_data.user", FIRST, input=Code(f"{GROUP}.id"))
    new = declared(GROUP, name=SECRET, description="new") + user
    assert found([WEB], new, OLD) == [("create-before-destroy", "critical", GROUP, "terraform_data.user")]


@pytest.mark.parametrize(
    "new",
    [
        declared(GROUP, name=SECRET, description="new"),
        declared(GROUP, FIRST, name="another", description="new"),
        declared(GROUP, FIRST, name_prefix=SECRET, description="new"),
        declared(GROUP, FIRST, name=SECRET, vpc_id="vpc-other"),
        declared(GROUP, FIRST, name=SECRET, vpc_id=Code("aws_vpc.new.id")) + declared("aws_vpc.new"),
        OLD + declared(OTHER, name=SECRET, vpc_id="vpc-other"),
        OLD + declared(OTHER, name=Code("var.unseen")) + 'variable "unseen" {}',
        OLD + declared(OTHER, name=SECRET, provider=Code("aws.west")) + 'provider "aws" { alias = "west" }',
        declared(OTHER, name=SECRET, description="old") + f"moved {{\nfrom = {GROUP}\nto = {OTHER}\n}}",
    ],
)
def test_a_name_that_is_free_or_not_seen_is_no_finding(new):
    assert found([WEB], new, OLD) == []


def test_an_unseen_name_that_the_change_leaves_alone_is_the_stored_one():
    def written(description):
        return declared(GROUP, FIRST, name=Code("var.name"), description=description) + 'variable "name" {}'

    assert found([WEB], written("new"), written("old")) == [("create-before-destroy", "critical", GROUP)]


@pytest.mark.parametrize("rest", [OLD, f"removed {{\nfrom = {GROUP}\nlifecycle {{ destroy = false }}\n}}\n"])
def test_the_name_of_an_object_that_stays(rest):
    assert found([WEB], rest + declared(OTHER, name=SECRET), OLD) == [("name-taken", "critical", OTHER, GROUP)]


def test_two_new_objects_want_one_name():
    assert found([], declared("aws_iam_role.a", name="x", count=2)) == [("name-taken", "critical", "aws_iam_role.a")]


def test_a_type_that_overwrites_is_no_finding():
    record = {"zone_id": "Z", "name": "www", "type": "A", "count": 2}
    assert found([], declared("aws_route53_record.a", **record))
    assert not found([], declared("aws_route53_record.a", allow_overwrite=True, **record))


def test_the_order_of_the_apply_decides_whether_a_name_is_free_in_time():
    def handed_over(*lines, waits):
        follower = declared(OTHER, *[f"depends_on = [{GROUP}]"] * waits, name=SECRET)
        return [item[:2] for item in found([WEB], declared(GROUP, *lines, name="new") + follower, OLD)]

    assert handed_over(waits=True) == []
    assert handed_over(waits=False) == [("race", "warning")]
    assert handed_over(FIRST, waits=True) == [("name-taken", "critical")]


def test_rules_of_two_types_clash_on_one_source_in_common():
    ports = {"security_group_id": "sg-1", "from_port": 22, "to_port": 22}
    old = ports | {"type": "ingress", "protocol": "tcp", "cidr_blocks": ["10.0.0.0/8", "192.168.0.0/16"]}
    base = declared("aws_security_group_rule.old", **old)

    def clashes(direction, source):
        new = declared(f"aws_vpc_security_group_{direction}_rule.new", ip_protocol="6", cidr_ipv4=source, **ports)
        return bool(found([stored("aws_security_group_rule.old", **old)], base + new, base))

    assert clashes("ingress", "10.0.0.0/8")
    assert not clashes("egress", "10.0.0.0/8")
    assert not clashes("ingress", "10.0.0.0/9")


@pytest.mark.parametrize(
    ("kind", "lines", "arguments"),
    [
        ("google_pubsub_topic", (), {"name": "x"}),
        ("azurerm_public_ip", (), {"name": "x", "resource_group_name": "g"}),
        ("kubernetes_secret_v1", ('metadata { name = "x" }',), {}),
    ],
)
def test_the_other_providers(kind, lines, arguments):
    assert found([], declared(f"{kind}.a", *lines, count=2, **arguments)) == [("name-taken", "critical", f"{kind}.a")]


@pytest.mark.parametrize(
    ("kind", "attributes", "is_protected"),
    [
        ("aws_lb", {"enable_deletion_protection": True}, True),
        ("aws_lb", {"enable_deletion_protection": False}, False),
        ("aws_db_instance", {"skip_final_snapshot": False}, True),
        ("aws_db_instance", {"skip_final_snapshot": False, "final_snapshot_identifier": "last"}, False),
        ("google_sql_database_instance", {"settings": [{"deletion_protection_enabled": True}]}, True),
        ("google_project", {"deletion_policy": "PREVENT"}, True),
        ("google_project", {"deletion_policy": "ABANDON"}, False),
    ],
)
def test_protection_goes_by_the_state(kind, attributes, is_protected):
    expected = [("deletion-protection", "critical", f"{kind}.a")] * is_protected
    assert found([stored(f"{kind}.a", **attributes)], "locals {}") == expected


@pytest.mark.parametrize(("scope", "is_locked"), [("/groups/prod", True), ("/groups/pro", False)])
def test_an_azure_lock_covers_what_lies_below_it(scope, is_locked):
    lock = {"name": "keep", "scope": scope, "lock_level": "CanNotDelete"}
    objects = [stored("azurerm_management_lock.a", **lock), stored("azurerm_public_ip.a", id="/groups/Prod/ips/a")]
    assert bool(found(objects, declared("azurerm_management_lock.a", **lock))) == is_locked


def test_an_ignore_does_not_better_the_outcome():
    accepted = {".tfknotignore": "apply-fails # the other group is deleted by hand"}
    new = OLD + declared(OTHER, name=SECRET)
    report = preview([WEB], {"main.tf": new} | accepted, {"main.tf": OLD} | accepted)
    assert (findings(report, "apply-fails"), len(report.ignored), report.change.outcome) == ([], 1, "fails")
