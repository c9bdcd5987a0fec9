import gzip
import io
import json
import sys
import tarfile

import pytest
from openapi_spec_validator import validate

from tests.service.serving import client_for
from tests.workers import samples
from tests.workers.samples import GROUP, KEY, SECRET, VPC, healthy, network
from tfknot_workers import db

LOG = f"Error: Cycle: {GROUP} (destroy), {VPC} (destroy), {VPC}\n\npassword = {SECRET}\n"


@pytest.fixture
def harness(watch):
    harness = watch()
    harness.write(KEY, network())
    harness.told()
    return harness


@pytest.fixture
def http(harness):
    return client_for(harness)


@pytest.fixture
def workspace(harness):
    return harness.workspace(KEY).id


def problem(answer):
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == answer.status_code
    return answer.status_code, answer.json()["detail"]


def test_a_workspace_has_its_report_and_history(harness, http, workspace):
    harness.write(KEY, samples.identity(2, serial=2))
    [item] = http.get("/api/v1/workspaces").json()["items"]
    assert (item["id"], item["source"], item["key"], item["instances"]) == (workspace, "main", KEY, 14)
    latest = http.get(f"/api/v1/workspaces/{workspace}").json()
    assert (latest["key"], latest["graph"]["cross_alias_edges"], latest["engine"]["name"]) == (KEY, 12, "terraform")
    assert latest["report"].items() <= latest.items()
    history = http.get(f"/api/v1/workspaces/{workspace}/history").json()["items"]
    assert [(snapshot["serial"], snapshot["edges"]) for snapshot in history] == [(1, 1), (2, 18)]
    blocks = http.get(f"/api/v1/workspaces/{workspace}/history/{history[0]['id']}/blocks").json()
    assert blocks == {VPC: [1, 0, 0], GROUP: [1, 1, 0]}


def test_a_workspace_that_was_never_readable_has_its_cause_and_no_report(harness, http):
    harness.write("cut.tfstate", healthy()[:99])
    latest = http.get(f"/api/v1/workspaces/{harness.workspace('cut.tfstate').id}").json()
    assert latest["report"] is None and "graph" not in latest and "cut short" in latest["error"]


def test_probes_answer_head_too(http):
    assert [http.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


@pytest.mark.parametrize("order", ["key", "risk"])
def test_following_next_gives_every_workspace_once_also_under_a_path_prefix(watch, order):
    harness = watch(path_prefix="/knot")
    for key in "abcde":
        harness.put(key, samples.slow() if key == "d" else healthy())
    harness.run()
    http, path, keys = client_for(harness), f"/api/v1/workspaces?limit=2&order={order}", ""
    while path:
        page = http.get(path).json()
        keys, path = keys + "".join(item["key"] for item in page["items"]), page["next"]
        assert not path or path.startswith("/knot/api/v1/workspaces?")
    assert keys == {"key": "abcde", "risk": "dabce"}[order]


def test_findings_can_be_filtered(harness, http, workspace):
    harness.write("slow", samples.slow())
    harness.write("plan", samples.looping_plan())

    def rules(query):
        return [item["rule"] for item in http.get(f"/api/v1/findings?{query}").json()["items"]]

    assert rules("") == ["cycle", "slow-plan", "cycle-risk"]
    assert rules("severity=warning") == rules("rule=slow-plan") == rules("workspace=slow") == ["slow-plan"]
    assert (rules("proposed=true"), rules(f"workspace={workspace}&proposed=false")) == (["cycle"], ["cycle-risk"])
    assert rules("source=other") == rules("source=%00") == []


def test_reading_again_does_not_wait_for_a_poll(harness, http, workspace):
    harness.put(KEY, healthy(2))
    answer = http.post(f"/api/v1/workspaces/{workspace}/analyses?wait=5")
    assert (answer.status_code, answer.json()["report"]["graph"]["instances"]) == (200, 7)
    harness.run()
    assert harness.serials(KEY) == [1, 2]


def test_without_wait_the_answer_is_202_with_a_location(harness, http, workspace):
    harness.context.wake = lambda: None
    answer = http.post(f"/api/v1/workspaces/{workspace}/analyses")
    assert (answer.status_code, answer.json()["status"]) == (202, "pending")
    assert http.post(f"/api/v1/workspaces/{workspace}/analyses?wait=0.05").status_code == 202
    assert problem(http.get(answer.headers["location"] + "/report"))[0] == 409
    harness.work()
    assert http.get(answer.headers["location"]).json()["status"] == "done"


def test_a_what_if_is_answered_and_changes_nothing(harness, http, workspace):
    answer = http.post(f"/api/v1/workspaces/{workspace}/analyses?wait=5", json={"replace": [VPC], "remove": [GROUP]})
    assert answer.json()["report"]["change"]["cycle"] == "unknown"
    assert "unless" in answer.json()["report"]["findings"][0]["summary"]
    assert "Cycle" in http.get(answer.headers["location"] + "/report?format=markdown").text
    harness.run()
    assert (harness.workspace(KEY).report.change, harness.told()) == (None, [])


def test_an_analysis_that_cannot_be_done_fails_with_its_cause(harness, http, workspace):
    path = f"/api/v1/workspaces/{workspace}/analyses?wait=5"
    answer = http.post(path, json={"replace": ["aws_vpc.mian"]}).json()
    assert answer["status"] == "failed" and "aws_vpc.mian" in answer["error"]
    (harness.folder / KEY).unlink()
    assert "gone" in http.post(path).json()["error"]


@pytest.mark.parametrize("body", ['{"url": "s3://other/x"}', '{"replace": 1}', "[", '{"engine": "pulumi"}'])
def test_a_what_if_takes_its_own_fields_only(http, workspace, body):
    assert problem(http.post(f"/api/v1/workspaces/{workspace}/analyses", content=body))[0] == 422


def test_an_upload_alone_is_analysed_and_alerts_nobody(harness, http):
    answer = http.post("/api/v1/analyses?wait=30", content=samples.looping_plan())
    assert (answer.status_code, answer.json()["report"]["change"]["cycle"]) == (200, "yes")
    harness.run()
    assert (harness.told(), harness.plans()) == ([], {})


@pytest.mark.parametrize("by", ["id", "auto"])
def test_a_plan_that_is_tied_to_a_workspace_is_proposed_for_it(harness, http, workspace, by):
    http.post(
        f"/api/v1/analyses?workspace={workspace if by == 'id' else by}&proposal=12", content=samples.looping_plan()
    )
    harness.run()
    assert "In an uploaded plan, proposal 12." in harness.told()[0]
    [plan] = http.get(f"/api/v1/plans?workspace={workspace}&status=proposed").json()["items"]
    assert http.get(f"/api/v1/plans/{plan['id']}").json()["report"]["change"]["cycle"] == "yes"
    harness.write(KEY, network(2, group=False))
    assert harness.rules(proposed=True) == []


def test_a_configuration_that_is_tied_to_a_workspace_is_checked_against_its_state(http, workspace):
    archive, entry = io.BytesIO(), tarfile.TarInfo("main.tf")
    entry.size = len(samples.VPC_SOURCE)
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(entry, io.BytesIO(samples.VPC_SOURCE.encode()))
    report = http.post(f"/api/v1/analyses?wait=30&workspace={workspace}", content=archive.getvalue()).json()["report"]
    assert (report["evidence"][:2], report["change"]["instances"]) == (["state", "configuration"], 1)


def test_a_log_is_explained_with_an_uploaded_plan_and_is_not_kept(harness, http):
    analysis = http.post("/api/v1/analyses", content=samples.looping_plan()).json()["id"]
    alone, exact = (http.post(f"/api/v1/explanations{query}", content=LOG) for query in ("", f"?analysis={analysis}"))
    assert {link["origin"] for link in alone.json()["report"]["findings"][0]["loop"]} == {"inferred from the log"}
    assert len(exact.json()["report"]["findings"][0]["loop"]) == 3
    assert SECRET not in repr(harness.rows(db.analyses.table))


def test_an_upload_that_is_no_artifact_is_refused_with_what_to_supply(harness, http):
    status, detail = problem(http.post("/api/v1/analyses", content=b'{"ID": "1", "Operation": "x", "Who": "me"}'))
    assert status == 422 and "lock" in detail
    assert problem(http.post("/api/v1/analyses", files={"file": healthy()}))[0] == 415
    assert harness.rows(db.analyses.table) == []


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(watch):
    http = client_for(watch(max_upload_mib=0.001))
    for body in (healthy(), iter([healthy()])):
        status, detail = problem(http.post("/api/v1/analyses", content=body))
        assert status == 413 and "max_upload_mib" in detail


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_an_upload_that_needs_too_much_memory_harms_only_itself(watch):
    http = client_for(watch(job_memory_mib=100))
    status, detail = problem(http.post("/api/v1/analyses", content=gzip.compress(b"{" + b" " * 120_000_000, 1)))
    assert status == 413 and "100 MiB" in detail


def test_silences_are_created_listed_and_deleted(http, workspace):
    answer = http.post("/api/v1/silences", json={"workspace_id": workspace, "reason": "known", "duration_seconds": 60})
    assert answer.status_code == 201
    assert http.get("/api/v1/silences").json()["items"] == [http.get(answer.headers["location"]).json()]
    assert [item["silenced"] for item in http.get("/api/v1/findings").json()["items"]] == [True]
    assert [http.delete(answer.headers["location"]).status_code for _ in range(2)] == [204, 404]
    assert [item["silenced"] for item in http.get("/api/v1/findings").json()["items"]] == [False]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"reason": " "}, "needs a reason"),
        ({"rule": None}, "say what to silence"),
        ({"rule": "cylce"}, "rule must be one of"),
        ({"duration_seconds": None}, "needs an end"),
        ({"duration_seconds": 1e300}, "within ten years"),
        ({"duration_seconds": None, "ends_at": "2001-01-01T00:00:00Z"}, "in the future"),
    ],
)
def test_a_silence_needs_a_reason_a_subject_and_an_end(http, fields, cause):
    body = {"reason": "known", "rule": "cycle", "duration_seconds": 60} | fields
    assert cause in problem(http.post("/api/v1/silences", json=body))[1]


def test_errors_are_problem_documents(http):
    for path in ("workspaces/x", "workspaces/x/history", "analyses/x", "plans/x", "silences/x", "nothing"):
        assert problem(http.get(f"/api/v1/{path}"))[0] == 404
    assert problem(http.post("/api/v1/analyses?workspace=x", content=healthy()))[0] == 404
    assert problem(http.get("/api/v1/workspaces?limit=0")) == (422, "limit: Input should be greater than or equal to 1")
    assert problem(http.put("/api/v1/findings"))[0] == 405


def test_the_token_guards_every_route_but_probes_and_metrics(watch):
    http = client_for(watch(api_token="s3cret"))
    document = http.get("/openapi.json", headers={"Authorization": "Bearer s3cret"}).json()
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    for method, path in [*routes, ("get", "/openapi.json")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic s3cret"}):
            assert problem(http.request(method, path, headers=headers))[0] == 401
    assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    assert (http.get("/docs").status_code, "Sign in" in http.get("/docs").text) == (401, True)


def test_with_no_token_other_sites_are_kept_out(harness, http, workspace):
    elsewhere = client_for(harness, base_url="http://other.test")
    assert (problem(elsewhere.get("/api/v1/workspaces"))[0], elsewhere.get("/metrics").status_code) == (421, 200)
    assert (
        problem(http.post(f"/api/v1/workspaces/{workspace}/analyses", headers={"Origin": "http://other.test"}))[0]
        == 403
    )


def test_too_many_requests_are_refused_but_never_probes(watch):
    http = client_for(watch(requests_per_minute=4, analyses_per_minute=1))
    assert [http.post("/api/v1/silences").status_code for _ in range(2)] == [422, 429]
    answers = [http.get("/api/v1/sources") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert (0 < int(answers[-1].headers["retry-after"]) <= 15, http.get("/healthz").status_code) == (True, 200)


def test_the_openapi_document_is_valid_and_its_page_loads_nothing_from_elsewhere(http):
    document = http.get("/openapi.json").json()
    validate(document)
    assert "cross_alias_edges" in json.dumps(document["components"]["schemas"]["GraphSize"])
    # Two types of one name would both get their module's path, and clients that are generated would change.
    assert not [name for name in document["components"]["schemas"] if "." in name]
    assert {"Workspace", "Plan", "Items_Plan_"} <= set(document["components"]["schemas"])
    page = http.get("/docs").text
    assert "POST /api/v1/analyses" in page.replace("<wbr>", "") and '"http' not in page
