"""One resource at a time. Whole workspaces are held against the engine's plans in test_recorded_requests.py."""

import json

import pytest

from tfknot.lang.values import Blocks, ListValue, OpenObject, Unknown, Unseen, UnseenCause, unseen
from tfknot.model import ForcingAttribute
from tfknot.providers.catalog import Catalog
from tfknot.providers.planning import Applied, Provider

HIDDEN = unseen(UnseenCause("variable", "size"))
ALLOW = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:Get", "Resource": "*"}]}
QUEUE = {"id": "url", "arn": "arn", "name": "jobs", "visibility_timeout_seconds": 60, "tags": None, "tags_all": {}}


def aws(version="6.46.0", **configuration):
    return Provider(Catalog("hashicorp/aws", version), {"region": "eu-west-1", **configuration})


def plan(kind, stored, new, base=None, provider=None, **options):
    provider = provider or aws()
    applied = None if base is None else Applied(base, provider)
    return provider.plan(kind, provider.stored_value("managed", kind, stored), new, base=applied, **options)


@pytest.mark.parametrize("version", ["5.100.0", "6.46.0", None])
@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize(
    ("edit", "action"),
    [
        ({}, "no-op"),
        ({"visibility_timeout_seconds": "60"}, "no-op"),
        ({"delay_seconds": 0, "tags": {}}, "no-op"),
        ({"name": None}, "no-op"),
        ({"visibility_timeout_seconds": None}, "update"),
        ({"tags": {"a": "b"}}, "update"),
        ({"visibility_timeout_seconds": Unknown()}, "update"),
        ({"name": "tasks"}, "replace"),
        ({"name": Unknown()}, "replace"),
    ],
)
def test_an_edit_to_a_queue(version, has_base, edit, action):
    base = {"name": "jobs", "visibility_timeout_seconds": 60}
    found = plan("aws_sqs_queue", QUEUE, base | edit, base if has_base else None, aws(version))
    assert (found.action, found.possible) == (action, {action})
    assert found.value["arn"] == "arn" if action != "replace" else isinstance(found.value["arn"], Unknown)


def test_a_replacement_says_whether_its_cause_is_only_unknown():
    assert plan("aws_sqs_queue", QUEUE, {"name": Unknown()}).forcing == (ForcingAttribute(("name",), True),)
    assert plan("aws_sqs_queue", QUEUE, {"name": "other"}).forcing == (ForcingAttribute(("name",), False),)


def test_a_new_object_has_its_defaults_and_its_provider_region():
    value = aws().plan("aws_iam_role", None, {"name": "a"}).value
    assert (value["path"], value["description"], type(value["arn"])) == ("/", None, Unknown)
    assert aws().plan("aws_sqs_queue", None, {}).value["region"] == "eu-west-1"


def test_what_the_provider_rewrote_is_unchanged_if_the_base_said_the_same():
    written = {"name": "JOBS", "visibility_timeout_seconds": 60}
    assert plan("aws_sqs_queue", QUEUE, written | {"delay_seconds": 5}, written).attributes == ("delay_seconds",)


def test_an_unknown_is_a_change_even_if_the_base_had_one():
    assert plan("aws_sqs_queue", QUEUE, {"name": Unknown()}, {"name": Unknown()}).action == "replace"


def test_an_unseen_argument_is_in_doubt_unless_the_base_had_the_same():
    new = {"name": HIDDEN, "visibility_timeout_seconds": 60}
    assert plan("aws_sqs_queue", QUEUE, new, new).possible == {"no-op"}
    alone = plan("aws_sqs_queue", QUEUE, new)
    assert (alone.action, alone.possible, alone.causes) == ("no-op", {"no-op", "replace"}, HIDDEN.causes)
    assert isinstance(alone.value["arn"], Unseen)
    assert plan("aws_sqs_queue", QUEUE, new, new | {"name": "jobs"}).action == "replace"


def test_a_dependent_of_an_unlikely_replacement_is_likely_unchanged():
    arn = plan("aws_sqs_queue", QUEUE, {"name": HIDDEN}).value["arn"]
    found = plan("aws_sns_topic_subscription", {"id": "1", "endpoint": "arn"}, {"endpoint": arn}, {"endpoint": "arn"})
    assert (found.action, found.possible) == ("no-op", {"no-op", "replace"})


@pytest.mark.parametrize(("stored", "possible"), [("HTTP_AND_HTTPS", {"no-op", "update"}), ("Jobs", {"update"})])
def test_without_a_base_a_constant_that_nobody_wrote_may_be_the_default_of_the_cloud(stored, possible):
    kind, prior = "aws_iam_role", {"id": "1", "description": stored}
    assert plan(kind, prior, {}).possible == possible
    assert plan(kind, prior, {}, {"description": stored}).possible == {"update"}


def test_a_deeply_nested_policy_is_compared():
    def policy(leaf):
        return '{"Statement":' + '[{"a":' * 60 + leaf + "}]" * 60 + "}"

    assert plan("aws_iam_policy", {"id": "1", "policy": policy("1")}, {"policy": policy("2")}).action == "update"


def test_default_tags_update_a_resource_unless_they_are_ignored():
    new, tags = {"name": "jobs", "visibility_timeout_seconds": 60}, Blocks([{"tags": {"Team": "a"}}])
    found = plan("aws_sqs_queue", QUEUE, new, provider=aws(default_tags=tags))
    assert (found.action, found.value["tags_all"]) == ("update", {"Team": "a"})
    ignoring = aws(default_tags=tags, ignore_tags=Blocks([{"key_prefixes": ("Te",)}]))
    assert plan("aws_sqs_queue", QUEUE, new, provider=ignoring).action == "no-op"


def test_ignore_changes_covers_one_key_of_a_map():
    stored = QUEUE | {"tags": {"a": "1"}, "tags_all": {"a": "1"}}
    new = {"name": "jobs", "visibility_timeout_seconds": 60, "tags": {"a": "2"}}
    assert plan("aws_sqs_queue", stored, new, ignore_changes=[("tags", "a")]).action == "no-op"
    assert plan("aws_sqs_queue", stored, new, ignore_changes=[("tags", "b")]).action == "update"
    assert plan("aws_sqs_queue", stored, new | {"name": "x"}, ignore_changes="all").action == "no-op"


@pytest.mark.parametrize(("actions", "action"), [(["s3:Get"], "no-op"), (["s3:Get", "s3:Put"], "update")])
def test_policies_are_compared_by_meaning(actions, action):
    policy = json.dumps({"Statement": ALLOW["Statement"][0] | {"Action": actions, "Sid": ""}, "Version": "2012-10-17"})
    assert plan("aws_iam_policy", {"id": "1", "policy": json.dumps(ALLOW)}, {"policy": policy}).action == action


def test_a_launch_template_gets_a_new_version_for_some_arguments_only():
    stored = {"id": "lt", "latest_version": 3, "default_version": 3, "image_id": "a"}
    assert plan("aws_launch_template", stored, {"image_id": "b"}).unknown == ("latest_version",)
    assert plan("aws_launch_template", stored, {"image_id": "a", "description": "d"}).unknown == ()


def test_a_nested_argument_forces_replacement_and_its_neighbour_does_not():
    stored = {"id": "i", "root_block_device": [{"encrypted": False, "volume_size": 8, "delete_on_termination": True}]}
    assert plan("aws_instance", stored, {"root_block_device": Blocks([{"volume_size": 9}])}).action == "update"
    assert plan("aws_instance", stored, {"root_block_device": Blocks([{"encrypted": True}])}).action == "replace"
    assert plan("aws_instance", stored, {}).action == "no-op"


def test_the_blocks_of_a_set_have_no_order():
    rules = [{"from_port": port, "to_port": port, "protocol": "tcp"} for port in range(500)]
    stored = {"id": "sg", "ingress": [rule | {"self": False, "cidr_blocks": [], "description": ""} for rule in rules]}
    assert plan("aws_security_group", stored, {"ingress": Blocks(reversed(rules))}).action == "no-op"
    assert plan("aws_security_group", stored, {"ingress": Blocks(rules[1:])}).action == "update"
    assert plan("aws_security_group", stored, {"ingress": Blocks()}).action == "no-op"
    assert plan("aws_security_group", stored, {"ingress": ()}).action == "update"


def test_the_output_of_terraform_data_turns_unknown_with_its_input():
    typed = {"value": ["a"], "type": ["list", "string"]}
    stored, provider = {"id": "1", "input": typed, "output": typed}, Provider(Catalog("builtin/terraform"), {})
    assert plan("terraform_data", stored, {"input": ListValue(["a"])}, provider=provider).action == "no-op"
    assert plan("terraform_data", stored, {"input": "b"}, provider=provider).unknown == ("output",)


@pytest.mark.parametrize(("edit", "action"), [({"name": "b"}, "replace"), ({"size": 2}, "update")])
def test_a_type_with_no_table_is_in_doubt(edit, action):
    base, provider = {"name": "a", "size": 1, "rule": Blocks([{"port": 80}])}, Provider(Catalog("acme/cloud"), {})
    stored = {"id": "1", "name": "a", "size": 1, "rule": [{"port": "80", "id": "r"}]}
    assert plan("cloud_disk", stored, base, provider=provider).possible == {"no-op"}
    found = plan("cloud_disk", stored, base | edit, base, provider)
    assert (found.action, found.possible) == (action, {"update", "replace"})
    assert found.causes == {UnseenCause.of_attribute("cloud_disk", next(iter(edit)))}
    assert isinstance(found.value, OpenObject)
    assert isinstance(found.value["id"], Unseen)


@pytest.mark.parametrize(("hours", "possible"), [(48, {"update", "replace"}), (12, {"update"})])
def test_a_longer_early_renewal_may_make_a_certificate_due(hours, possible):
    tls, kind = Provider(Catalog("hashicorp/tls"), {}), "tls_self_signed_cert"
    base = {"early_renewal_hours": 24}
    stored = tls.stored_value("managed", kind, base)
    assert tls.plan(kind, stored, {"early_renewal_hours": hours}, base=Applied(base, tls)).possible == possible


def test_without_a_base_an_empty_map_of_triggers_may_be_new():
    null = Provider(Catalog("hashicorp/null"), {})
    planned = null.plan("null_resource", {"id": "1", "triggers": None}, {"triggers": {}})
    assert (planned.action, planned.possible) == ("no-op", {"no-op", "update"})


@pytest.mark.parametrize("has_base", [True, False])
def test_a_key_that_ecs_lacks_is_no_change_at_any_depth(has_base):
    def task(port, **options):
        container = {"name": "a", "portMappings": [port], "logConfiguration": {"options": options}}
        return {"family": "a", "container_definitions": json.dumps([container])}

    def possible(new):
        old = task({"containerPort": 80})
        return plan("aws_ecs_task_definition", old, new, old if has_base else None).possible

    assert possible(task({"containerPort": 80, "comment": "web"})) == {"no-op"}
    assert possible(task({"containerPort": 81})) == {"replace"}
    assert "replace" in possible(task({"containerPort": 80}, comment="web"))


@pytest.mark.parametrize(
    ("new", "has_base", "is_certain"),
    [
        ({"tags": ["b", "a"], "count": 1}, True, False),
        ({"tags": ["a", "b"]}, False, False),
        ({"tags": ["a", "b"]}, True, True),
        ({"tags": ["a", "b"], "count": 2}, False, True),
    ],
)
def test_json_that_the_provider_may_have_sorted_or_filled_in_is_a_doubt(new, has_base, is_certain):
    old = {"name": "a", "redrive_policy": json.dumps({"tags": ["a", "b"], "count": 1})}
    found = plan("aws_sqs_queue", old, old | {"redrive_policy": json.dumps(new)}, old if has_base else None)
    assert found.possible == ({"update"} if is_certain else {"update", "no-op"})


@pytest.mark.parametrize("gained", [{"exclude_names": ("z",)}, {"state": "available"}])
def test_a_look_up_that_gains_a_filter_most_likely_finds_the_same(gained):
    provider, kind = aws(), "aws_availability_zones"
    found = provider.read(kind, gained, provider.stored_value("data", kind, {"id": "a", "names": ["a"]}))
    subnet = plan("aws_subnet", {"vpc_id": "a"}, {"vpc_id": found["id"]}, {"vpc_id": "a"})
    assert (subnet.action, subnet.possible) == ("no-op", {"no-op", "replace"})


def test_a_provider_of_another_namespace_has_a_bundled_table():
    provider, old = Provider(Catalog("cyrilgdn/postgresql", "1.26.0"), {}), {"name": "a", "encoding": "UTF8"}
    assert plan("postgresql_database", old, old | {"name": "b"}, old, provider).possible == {"update"}
    assert plan("postgresql_database", old, old | {"encoding": "LATIN1"}, old, provider).possible == {"replace"}
