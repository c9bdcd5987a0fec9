import json
import tempfile

import pytest

from tests.service.pages.site import IDENTITY, NETWORK
from tests.workers.samples import network
from tfknot_service.demo import repository
from tfknot_service.demo.files import DemoResource, state
from tfknot_service.demo.fleet import timeline
from tfknot_workers.db import queries

(LOOPING_PLAN,) = [write.body for write in timeline() if write.key.endswith("network/default.tfplan")]
SECRET = "hunter2-planted"


def test_an_uploaded_plan_is_pending_and_then_shows_its_loop(site):
    pending = site.client.post("/analyses", files={"artifact": ("tfplan", LOOPING_PLAN)})
    assert pending.headers["refresh"] == "1"
    site.work()
    page = site.get(pending.url.path)
    assert "refresh" not in page.response.headers
    assert "CycleYes" in page.text
    assert "links loop" in page.all("ol", "class")


def test_a_large_upload_never_reaches_the_disk_or_the_page(site, monkeypatch, tmp_path):
    document = json.loads(state("big", 1, [DemoResource("aws_vpc.main")]))
    document["resources"][0]["instances"][0]["attributes"]["password"] = SECRET * 200_000
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", lambda _: pytest.fail("spooled to disk"))
    page = site.post("/analyses", files={"artifact": ("state", json.dumps(document))})
    assert "No findings" in page.text
    assert SECRET not in page.response.text
    assert not [path for path in tmp_path.glob("tfknot.db*") if SECRET.encode() in path.read_bytes()]


def test_a_pasted_error_is_explained_and_with_its_plan_exactly(site):
    finding, _ = site.finding(NETWORK, "cycle")
    log = f'password = "{SECRET}"\r\n\r\nError: Cycle: ' + ", ".join(link.source for link in finding.loop)
    alone = site.post("/analyses/explain", data={"log": log}, files={"plan": ("", b"")})
    exact = site.post("/analyses/explain", data={"log": log}, files={"plan": ("tfplan", LOOPING_PLAN)})
    assert "card finding critical" in alone.all("article", "class")
    assert "links loop" in exact.all("ol", "class")
    assert ["inferred from the log" in page.response.text for page in (alone, exact)] == [True, False]
    assert SECRET not in alone.response.text + exact.response.text


@pytest.mark.parametrize(
    ("path", "form", "status", "message"),
    [
        ("/analyses", {}, 422, "Choose a plan or a state"),
        ("/analyses", {"files": {"artifact": ("notes", SECRET)}}, 422, "not a"),
        (
            "/analyses",
            {"content": b"--x", "headers": {"content-type": "multipart/form-data"}},
            400,
            "could not be read",
        ),
        ("/analyses?workspace=none", {"files": {"artifact": ("tfplan", LOOPING_PLAN)}}, 404, "no such workspace"),
        ("/analyses/explain", {"data": {"log": " "}}, 422, "Paste the output"),
        ("/analyses/explain", {"data": {"log": SECRET}}, 422, "Cycle"),
        ("/silences", {"data": {"workspace": "*", "days": "7"}}, 422, "needs a reason"),
        ("/silences", {"data": {"workspace": "*", "reason": "x", "days": "soon"}}, 422, "number of days"),
        ("/silences", {"data": {"workspace": "*", "reason": "x", "days": "nan"}}, 422, "must end in the future"),
        ("/silences", {"data": {"reason": "x" * 20_000}}, 400, "could not be read"),
    ],
)
def test_a_bad_form_is_answered_with_its_cause_and_not_its_content(site, path, form, status, message):
    page = site.post(path, **form)
    assert (page.status, message in page.text) == (status, True), page.text
    assert SECRET not in page.response.text


def test_a_what_if_costs_what_the_worst_case_said(site):
    worst = queries.workspace(site.context.database, site.id(IDENTITY)).report.worst_case
    page = site.post(
        site.path(IDENTITY) + "/what-if", data={"action": ["replace", "remove"], "address": [worst.replace, ""]}
    )
    assert f"replace {worst.replace}" in page.text
    assert f"adds {worst.destroy_edges:,} edges" in page.text


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"action": "replace", "address": ""}, "Name a resource"),
        ({"action": "replace", "address": "aws_vpc.absent"}, "aws_vpc.absent"),
        ({"action": "destroy", "address": "", "engine": "pulumi"}, "is not an engine"),
    ],
)
def test_a_what_if_that_cannot_be_run_says_why(site, form, message):
    page = site.post(site.path(IDENTITY) + "/what-if", data=form)
    assert "alert" in page.all("p", "role")
    assert message in page.text


def test_a_workspace_whose_findings_are_all_silenced_is_not_called_clear(site):
    site.post("/silences", data={"workspace": "network/*", "reason": "Known", "days": "1"})
    assert f"silenced {NETWORK}" in site.get("/").text


def test_a_finding_is_silenced_from_its_page_until_the_silence_is_ended(site):
    finding, path = site.finding(NETWORK, "cycle")
    form = {
        "workspace_id": finding.workspace_id,
        "finding_id": finding.id,
        "reason": "Known, see the ticket",
        "days": "7",
    }
    listing = site.post("/silences", data=form)
    assert f"{NETWORK} {finding.summary} Known, see the ticket in 7 days" in listing.text
    assert "silenced, ending in 7 days: Known, see the ticket" in site.get(path).text
    assert finding.summary not in site.get("/").text

    (end,) = [action for action in site.get(path).all("form", "action") if action.endswith("/end")]
    assert "Nothing is silenced" in site.post(end).text
    assert finding.summary in site.get("/").text


def test_a_refused_explanation_keeps_its_cycle_and_names_the_wrong_file(site):
    form = {"log": f"password = {SECRET}\n\n│ Error: Cycle: a_b.c, a_b.d (destroy)\n", "engine": "opentofu"}
    page = site.post("/analyses/explain", data=form, files={"config": ("notes.txt", SECRET), "state": ("s", network())})
    assert (page.status, page.wrong_fields) == (422, ["config"])
    assert "Error: Cycle: a_b.c, a_b.d (destroy)" in page.text and "opentofu" in page.all("input", "value")
    assert SECRET not in page.response.text


def test_an_error_is_explained_with_a_workspace_that_is_named_by_its_key(site):
    finding, _ = site.finding(repository.KEY, "cycle")
    form = {"log": "Error: Cycle: " + ", ".join(link.source for link in finding.loop), "workspace": repository.KEY}
    assert "stored in state" in site.post("/analyses/explain", data=form).text
    page = site.post("/analyses", data={"workspace": "Workers"}, files={"artifact": ("tfplan", LOOPING_PLAN)})
    assert (page.wrong_fields, f"did you mean {repository.KEY}?" in page.text) == (["workspace"], True)


def test_an_oversized_upload_comes_back_to_its_form(open_site):
    page = open_site(empty=True, max_upload_mib=0.001).post("/analyses", files={"artifact": ("big", b"x" * 2000)})
    assert (page.status, "over the limit of 0.001 MiB" in page.text) == (413, True)
    assert "/analyses" in page.all("form", "action")
