"""A prediction is held against the real plan of the same commit and state, and against no other."""

import json

import msgspec
import pytest

import tfknot
from tests.service.serving import client_for
from tests.service.test_metrics import scrape
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, REAL_PLAN, STATE, TRIGGERED, state
from tfknot_service.demo.files import SampleChange, plan
from tfknot_workers import db, scores
from tfknot_workers.db.jobs import Job

SECRET = "hunter2-hunter2"
REPLACED = [SampleChange("terraform_data.a", "replace", "triggers_replace")]
NOTHING = {"right": 0, "doubted": 0, "wrong": 0}


@pytest.fixture
def service(tmp_path):
    harness = GitHarness(tmp_path)
    harness.watch({"a.tfstate": state(SECRET)}, {"a/main.tf": TRIGGERED % SECRET}, roots=BY_FOLDER)
    yield harness
    harness.close()


def real_plan(changes=REPLACED, serial=1):
    return plan("a.tfstate", state(SECRET, serial=serial), {"": TRIGGERED % 2}, changes)


def upload(service, body, commit, key="a.tfstate"):
    query = {"workspace": service.workspace(key).id, "proposal": "feature", "commit": commit}
    answer = client_for(service).post("/api/v1/analyses", params=query, content=body)
    service.work()
    return answer


def score(service):
    return client_for(service).get("/api/v1/score").json()


@pytest.mark.parametrize("first", ["prediction", "real plan"])
def test_a_pair_is_counted_once_in_either_order(service, first):
    commit = service.origin.branch("feature", {"a/main.tf": TRIGGERED % 2})
    if first == "prediction":
        service.run()
    upload(service, real_plan(), commit)
    service.run()
    assert score(service)["plans"] == NOTHING | {"right": 1}
    upload(service, real_plan(), commit)
    predictions = service.rows(db.branches.predictions_table)
    with service.database.write() as connection:
        db.jobs.enqueue(connection, [Job("predict", each.id) for each in predictions])
    service.run()
    assert score(service)["types"] == [NOTHING | {"type": "terraform_data", "right": 1}]
    assert scrape(service)["tfknot_scored_plans_total", "right"] == 1


def test_the_engines_own_plan_agrees(tmp_path):
    service = GitHarness(tmp_path)
    service.watch({"prod.tfstate": STATE}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    upload(service, REAL_PLAN, service.push("feature", {"prod/main.tf": CYCLING}), "prod.tfstate")
    found = score(service)
    service.close()
    assert (found["plans"], found["missed"]) == (NOTHING | {"right": 1}, [])


def test_plans_of_another_commit_or_serial_or_of_no_commit_are_not_compared(service):
    commit = service.push("feature", {"a/main.tf": TRIGGERED % 2})
    upload(service, real_plan(), "a" * 40)
    upload(service, real_plan(), "")
    upload(service, real_plan(serial=2), commit)
    assert score(service)["plans"] == NOTHING
    assert "Nothing has been compared yet" in client_for(service).get("/score").text
    service.write("a.tfstate", state(SECRET, serial=2))
    assert score(service)["plans"] == NOTHING | {"right": 1}


def test_a_prediction_that_ci_sends_is_scored_too(service):
    upload(service, real_plan(), "a" * 40)
    body = msgspec.json.encode(tfknot.predict(state(SECRET), (TRIGGERED % 2).encode()))
    query = {"workspace": service.workspace("a.tfstate").id, "commit": "a" * 40}
    client_for(service).post("/api/v1/predictions", params=query, content=body)
    service.work()
    assert score(service)["plans"] == NOTHING | {"right": 1}


def test_a_commit_must_be_written_in_full(service):
    answer = upload(service, real_plan(), "main")
    assert answer.is_client_error and "commit" in answer.text


def test_a_certain_miss_is_shown_by_type_and_no_value_is_stored(service):
    commit = service.push("feature", {"a/main.tf": TRIGGERED % 2})
    assert SECRET not in repr(service.rows(db.scores.table))
    service.write(f"plans/{commit}/a.tfplan", real_plan([SampleChange("terraform_data.a", "update")]))
    found = score(service)
    [miss] = found["missed"][0]["misses"]
    assert found["plans"] == found["actions"] == NOTHING | {"wrong": 1}
    assert (miss["real"], miss["certain"], found["missed"][0]["commit"]) == ("update", True, commit)
    assert scrape(service)["tfknot_prediction_misses_total", "wrong", "terraform_data"] == 1
    assert "but the real plan has update" in client_for(service).get("/score").text
    assert SECRET not in repr(service.rows(db.scores.table)) + json.dumps(found)


def test_a_miss_that_was_in_doubt_is_told_apart(service):
    commit = service.push("feature", {"a/main.tf": 'variable "unset" {}\n' + TRIGGERED % "${var.unset}"})
    upload(service, real_plan([SampleChange("terraform_data.a", "update")]), commit)
    assert score(service)["plans"] == NOTHING | {"doubted": 1}


def test_the_metrics_labels_are_bounded(service):
    commit = service.push("feature", {"a/main.tf": TRIGGERED % 2})
    extra = [SampleChange(f"aws_type{number}.a", "create") for number in range(scores.MOST_TYPES + 5)]
    upload(service, real_plan(REPLACED + extra), commit)
    misses = {name[2]: count for name, count in scrape(service).items() if name[0] == "tfknot_prediction_misses_total"}
    assert (len(misses), misses["other"]) == (scores.MOST_TYPES + 1, 5)
