import json

import pytest

from tests.support.cases import CASES
from tfknot.lang.values import Blocks, Unknown, Unseen, UnseenCause, identical
from tfknot.providers.catalog import Catalog
from tfknot.providers.planning import Provider

AWS = Provider(Catalog("hashicorp/aws", "6.46.0"), {"region": "cn-north-1"})
DOCUMENT = "aws_iam_policy_document"


def recorded_documents():
    for path in sorted(CASES.rglob("terraform.tfstate")):
        if DOCUMENT.encode() in path.read_bytes():
            resources = json.loads(path.read_bytes())["resources"]
            yield from (item["attributes"] for one in resources if one["type"] == DOCUMENT for item in one["instances"])


def test_policy_documents_are_written_as_the_real_provider_wrote_them():
    documents = list(recorded_documents())
    assert any(stored["source_policy_documents"] for stored in documents)
    for stored in documents:
        arguments = AWS.stored_value("data", DOCUMENT, stored | dict.fromkeys(("id", "json", "minified_json")))
        found = AWS.read(DOCUMENT, arguments, None)
        assert (found["json"], found["id"]) == (stored["json"], stored["id"])


def test_an_override_takes_the_place_of_the_statement_with_its_sid():
    override = json.dumps({"Statement": [{"Sid": "A", "Effect": "Deny", "Action": "*"}]})
    statements = Blocks([{"sid": "A", "actions": ("a",)}, {"resources": ("&{aws:username}",)}])
    found = AWS.read(DOCUMENT, {"statement": statements, "override_policy_documents": (override,)}, None)
    assert json.loads(found["json"])["Statement"] == [
        {"Sid": "A", "Effect": "Deny", "Action": "*"},
        {"Effect": "Allow", "Resource": "${aws:username}"},
    ]


@pytest.mark.parametrize("source", ["{", "[]", '{"Statement": [1]}', '{"Statement": [{"Condition": {"a": 1}}]}'])
def test_a_source_that_is_no_policy_is_unseen(source):
    assert isinstance(AWS.read(DOCUMENT, {"source_policy_documents": (source,)}, None)["json"], Unseen)


def test_the_partition_follows_from_the_region():
    assert AWS.read("aws_partition", {}, None)["dns_suffix"] == "amazonaws.com.cn"


def test_a_stored_result_answers_only_the_same_question():
    kind = "aws_ssm_parameter"
    stored = AWS.stored_value("data", kind, {"name": "a", "value": "v", "with_decryption": True})
    assert AWS.read(kind, {"name": "a"}, stored)["value"] == "v"
    other = AWS.read(kind, {"name": "b"}, stored)["value"]
    assert other.causes == {UnseenCause("read", kind)}
    assert identical(other, AWS.read(kind, {"name": "b"}, None)["value"])
    assert not AWS.request(kind, {"name": "a"}).is_answered_by(stored | {"region": "eu-west-1"})


def test_a_deferred_read_keeps_its_arguments():
    value = AWS.request("aws_ssm_parameter", {"name": "a"}).deferred()
    assert (value["name"], type(value["value"])) == ("a", Unknown)
