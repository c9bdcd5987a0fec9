import json

import pytest

from tests.service.serving import client_for
from tests.support.builders import resource, state
from tests.support.diagnostics import gap_codes
from tests.workers.samples import SECRET, archive
from tfknot.providers.tables import EDITS, Field, Schema, packed
from tfknot_service.demo import repository
from tfknot_workers import db

KEY, ROLE = repository.KEY, "aws_iam_role.worker"
STATE = repository.applied_state().replace(b'"id":', f'"password":"{SECRET}","id":'.encode())
RENAMED = json.dumps({"resource": {"aws_iam_role": {"worker": {"name": SECRET, "assume_role_policy": "{}"}}}})


@pytest.fixture
def harness(watch):
    harness = watch(predict_uploads=True)
    harness.write(KEY, STATE)
    return harness


def upload(harness, files, **query):
    body = archive({"main.tf.json": RENAMED.encode(), **files})
    return client_for(harness).post("/api/v1/analyses", params={"wait": 30, **query}, content=body).json()


def test_a_configuration_is_predicted_against_the_workspace_and_leaves_no_value(harness):
    analysis = upload(harness, {}, workspace=harness.workspace(KEY).id)
    change, first = analysis["report"]["change"], analysis["report"]["findings"][0]
    assert (change["predicted"], change["cycle"], first["rule"], first["introduced"]) == (True, "yes", "cycle", True)
    assert {each["address"]: each["action"] for each in change["actions"]}[ROLE] == "delete-create"
    assert (analysis["outcome"], analysis["basis"]["serial"]) == ("critical", 8)
    assert SECRET not in repr(harness.rows(db.analyses.table))
    assert harness.rules(proposed=True) == []


def test_a_state_is_predicted_with_the_configuration_beside_it(harness):
    assert upload(harness, {"terraform.tfstate": STATE})["report"]["change"]["cycle"] == "yes"


def test_an_old_state_in_the_archive_does_not_stand_in_for_the_workspace_s(harness):
    old = json.dumps(json.loads(STATE) | {"serial": 1}).encode()
    workspace = harness.workspace(KEY).id
    assert "not this workspace's latest" in str(upload(harness, {"terraform.tfstate": old}, workspace=workspace))
    assert upload(harness, {"terraform.tfstate": STATE}, workspace=workspace)["outcome"] == "critical"


def test_a_what_if_on_top_of_a_prediction_fails_as_any_other_does(harness):
    analysis = upload(harness, {"terraform.tfstate": STATE}, replace="AWS_iam_role.worker")
    assert (analysis["status"], analysis["error"].endswith(f"did you mean {ROLE}?")) == ("failed", True)


def test_the_stored_state_stands_in_where_the_source_does_not_give_it(harness):
    (harness.folder / KEY).unlink()
    analysis = upload(harness, {}, workspace=harness.workspace(KEY).id)
    assert (analysis["basis"]["unread"], analysis["report"]["change"]["cycle"]) == ("it was deleted", "unknown")
    assert gap_codes(analysis["report"]) == ["no-values"]


def test_an_upload_learns_nothing_of_a_watched_states_values_by_default(watch):
    harness = watch()
    harness.write(KEY, STATE)
    probe = b'resource "terraform_data" "probe" { count = length(aws_iam_role.worker.password) }'
    analysis = upload(harness, {"probe.tf": probe}, workspace=harness.workspace(KEY).id)
    assert (analysis["basis"]["needs_predict_uploads"], analysis["basis"]["unread"]) == (True, None)
    page = client_for(harness).get(f"/analyses/{analysis['id']}").text
    assert "predict_uploads" in page and "old state" not in page
    assert not [each for each in analysis["report"]["change"]["actions"] if "probe[" in each["address"]]


def test_an_analysis_with_a_gap_is_unknown_and_not_clear(harness):
    state = json.dumps(json.loads(STATE) | {"resources": []}).encode()
    seen = {"terraform.tfstate": state, "main.tf.json": b"{}", "main.tf": b'resource "terraform_data" "a" {}'}
    assert upload(harness, seen)["outcome"] == "clear"
    assert upload(harness, seen | {"call.tf": b'module "m" { source = "./missing" }'})["outcome"] == "unknown"


def test_the_service_reads_learnt_tables_from_the_folder_in_its_settings(watch, tmp_path):
    table = tmp_path / "tables/hashicorp/acme/1.0.0.xz"
    table.parent.mkdir(parents=True)
    table.write_bytes(packed({"acme_thing": Schema({"size": Field("number", forces=EDITS)})}))
    thing = resource("acme_thing.a", using='provider["registry.terraform.io/hashicorp/acme"]', attributes={"size": 1})
    files = {"main.tf.json": b'{"resource": {"acme_thing": {"a": {"size": 2}}}}', "terraform.tfstate": state(thing)}
    change = upload(watch(provider_tables=tmp_path / "tables"), files)["report"]["change"]
    assert ([each["action"] for each in change["actions"]], change["doubts"]) == (["delete-create"], [])
