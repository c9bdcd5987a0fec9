"""A finding follows its change to the default branch as one alert, and ends only when an analysis no longer has it."""

import json
from types import SimpleNamespace

import pytest

from tests.service.serving import client_for
from tests.workers.repositories import samples
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, STATE
from tests.workers.repositories.support import Repository
from tests.workers.samples import archive
from tfknot_service.demo import files
from tfknot_service.demo import repository as demo
from tfknot_service.demo.files import DemoResource
from tfknot_workers import db
from tfknot_workers.alerts import events
from tfknot_workers.alerts.dispatching import dispatch
from tfknot_workers.db import queries
from tfknot_workers.polling.repositories import RepositoryPoller, list_branches
from tfknot_workers.repositories.watched import Watched

KEY, FILE = "prod.tfstate", "prod/main.tf"
UNRELATED = {"prod/other.tf": 'resource "terraform_data" "other" {}\n'}


@pytest.fixture
def service(tmp_path):
    harness = GitHarness(tmp_path, ignore_rules=["cycle-risk", "stale-dependency"])
    yield harness
    harness.close()


@pytest.fixture
def merged(service):
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    service.origin.commit({FILE: CYCLING})
    service.run()
    assert heard(service) == ["Critical"]
    return service


def heard(service):
    """Also what grouping would hold back."""
    service.wait(3600)
    return [text.split(":")[0] for text in service.told()]


def rewritten(serial, state=STATE, **changes):
    return json.dumps(json.loads(state) | {"serial": serial} | changes).encode()


def severity_of(service, proposal):
    with service.database.read() as connection:
        [branch] = (each for each in db.branches.get_all(connection) if each.proposal == proposal)
        [prediction] = db.branches.predictions(connection, branch.id).values()
    return prediction.severity


def test_an_apply_of_something_else_leaves_the_cycle_and_the_next_pull_request_fails(merged):
    merged.write(KEY, rewritten(98))
    merged.push("next", UNRELATED)
    assert (merged.rules(), heard(merged), severity_of(merged, "next")) == (["cycle"], [], "critical")
    merged.push("mend", {FILE: APPLIED})
    assert severity_of(merged, "mend") is None
    merged.write(KEY, rewritten(99, resources=[]))
    assert (merged.rules(), heard(merged), severity_of(merged, "next")) == ([], ["Resolved"], None)


def test_a_commit_that_does_not_parse_ends_nothing_and_a_revert_does(merged):
    merged.origin.commit({FILE: "resource {{"})
    merged.write(KEY, rewritten(98))
    assert (merged.rules(), heard(merged)) == (["cycle", "plan-fails"], ["Critical"])
    merged.origin.commit({FILE: APPLIED})
    assert (set(heard(merged)), merged.rules(), merged.proposed()) == ({"Resolved"}, [], {})


def test_the_default_branchs_cycle_does_not_expire(merged):
    merged.wait(40 * 86400)
    assert (merged.rules(), heard(merged)) == (["cycle"], [])


def test_a_cycle_that_hides_another_does_not_resolve_it(merged):
    merged.origin.commit({"prod/loop.tf": "locals {\n  a = local.b\n  b = local.a\n}\n"})
    assert (heard(merged), heard(merged)) == (["Critical"], [])


def test_a_branch_that_the_engine_refuses_fails_as_does_its_upload(service):
    refused = APPLIED + 'resource "terraform_data" "a" {\n  depends_on = [null_resource.undeclared]\n}\n'
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    service.push("feature", {FILE: refused})
    body = archive({"main.tf": refused, "terraform.tfstate": STATE})
    analysis = client_for(service).post("/api/v1/analyses?wait=30", content=body).json()
    assert (severity_of(service, "feature"), analysis["outcome"]) == ("critical", "critical")


def test_a_merge_during_a_poll_is_seen_whole(service, monkeypatch):
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    merges = []

    def open_pull_requests():
        merges.append(service.origin.commit({FILE: CYCLING}))
        return []

    monkeypatch.setattr(Watched, "forge", SimpleNamespace(open_pull_requests=open_pull_requests))
    [default] = list_branches(Watched.named(service.context.settings, "infra"))
    assert [default.commit_id] == merges


def test_an_ignore_that_is_merged_after_the_cycle_counts(merged):
    merged.origin.commit({"prod/.tfknotignore": "cycle # applied in two steps\n"})
    assert (heard(merged), merged.rules()) == ([], [])


def test_a_repository_that_is_no_longer_watched_resolves_nothing(merged):
    merged.restart(repositories=[])
    assert (heard(merged), heard(merged), merged.rules()) == ([], [], [])


def test_a_renamed_default_branch_keeps_its_alert(merged):
    merged.origin.git("branch", "-m", "trunk")
    assert (heard(merged), merged.rules(), list(merged.proposed())) == ([], ["cycle"], [("trunk", KEY)])


AWS_CYCLING = 'resource "aws_iam_role" "worker" {\n  name = "renamed"\n  assume_role_policy = "{}"\n}\n'


@pytest.mark.parametrize(
    ("state", "text"), [(STATE, CYCLING), (demo.applied_state(), AWS_CYCLING)], ids=["null", "aws"]
)
def test_a_cycle_that_is_there_when_the_repository_is_added_alerts(service, state, text):
    service.write(KEY, state)
    service.told()
    service.origin = Repository(service.folder.parent / "infra", {FILE: text})
    service.restart(repositories=[{"name": "infra", "url": str(service.origin.path), "roots": BY_FOLDER}])
    assert (heard(service), service.rules()) == (["Critical"], ["cycle"])
    service.push("next", UNRELATED)
    assert (heard(service), severity_of(service, "next")) == ([], "critical")


def test_a_state_that_is_rolled_back_brings_the_cycle_back(merged):
    without_dependent = [each for each in json.loads(STATE)["resources"] if each["name"] == "network"]
    merged.write(KEY, rewritten(98, resources=without_dependent))
    merged.write(KEY, rewritten(99, resources=without_dependent))
    assert (heard(merged), merged.proposed()) == (["Resolved"], {})
    merged.write(KEY, rewritten(100))
    assert (merged.rules(), merged.told()) == (["cycle"], [])
    assert heard(merged) == ["Critical"]


@pytest.mark.parametrize("branch_goes", ["with the merge", "later"])
@pytest.mark.parametrize("has_real_plan", [False, True])
def test_a_merge_continues_the_alert_of_the_pull_request(service, branch_goes, has_real_plan):
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    service.push("feature", {FILE: CYCLING})
    if has_real_plan:
        client_for(service).post("/api/v1/analyses?workspace=auto&proposal=feature", content=samples.REAL_PLAN)
        service.run()
    [alert] = service.inboxes["default"]
    service.told()
    service.origin.commit({FILE: CYCLING}, GIT_AUTHOR_NAME="squashed")
    if branch_goes == "later":
        service.run()
    service.origin.git("branch", "-D", "feature")
    RepositoryPoller(service.context, service.context.settings.repositories[0]).poll()
    dispatch(service.context)
    assert (heard(service), service.rules()) == ([], ["cycle"])
    [finding] = queries.findings(service.database)
    assert "main at" in finding.origin

    service.origin.commit({FILE: APPLIED})
    service.run()
    [resolved] = service.inboxes["default"]
    assert (type(resolved), resolved.thread) == (events.Resolved, alert.thread)


def test_a_risk_that_is_merged_and_applied_alerts_once(service):
    reads = 'provider "kubernetes" {\n  host = terraform_data.a.id\n}\nresource "kubernetes_namespace" "app" {}\n'
    service.watch({KEY: samples.state()}, {FILE: samples.TRIGGERED % 1}, roots=BY_FOLDER)
    service.push("feature", {"prod/cluster.tf": reads})
    assert heard(service) == ["Warning"]
    service.origin.git("merge", "feature")
    assert (heard(service), service.rules(proposed=True)) == ([], ["provider-on-resource"])
    service.write(
        KEY, files.state("sample", 2, [DemoResource("terraform_data.a"), DemoResource("kubernetes_namespace.app")])
    )
    assert (heard(service), service.rules(proposed=False)) == ([], ["provider-on-resource"])


def test_a_branch_that_is_closed_while_another_is_merged_is_resolved(service):
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    service.push("feature", {FILE: CYCLING})
    service.told()
    service.origin.git("branch", "-D", "feature")
    service.origin.commit({"README.md": "words"})
    service.run()
    assert (service.rules(), heard(service)) == ([], ["Resolved"])


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_merge_does_not_resolve_a_cycle_that_only_the_real_plan_shows(service, is_merged):
    service.watch({KEY: STATE}, {FILE: APPLIED}, roots=BY_FOLDER)
    service.push("feature", UNRELATED)
    client_for(service).post("/api/v1/analyses?workspace=auto&proposal=feature", content=samples.REAL_PLAN)
    assert heard(service) == ["Critical"]
    if is_merged:
        service.origin.git("merge", "feature")
    service.origin.git("branch", "-D", "feature")
    assert (heard(service), service.rules()) == (([], ["cycle"]) if is_merged else (["Resolved"], []))
    service.write(KEY, rewritten(98))
    assert heard(service) == []


def test_a_refusal_alerts_for_the_default_branch_until_it_is_mended(service):
    service.watch({KEY: STATE}, {FILE: APPLIED + "\nlocals { a = [][0] }\n"}, roots=BY_FOLDER)
    assert (heard(service), service.rules()) == (["Critical"], ["plan-fails"])
    service.origin.commit({FILE: APPLIED})
    service.run()
    assert (heard(service), service.rules()) == (["Resolved"], [])
