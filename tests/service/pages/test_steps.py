"""What happens between pages: a second click, an expired sign-in, an address that is opened again."""

import re
from pathlib import Path

import pytest
from msgspec import structs

import tfknot
from tests.service.pages.site import IDENTITY, NETWORK
from tests.service.pages.test_reports import shown
from tests.workers import samples
from tfknot_service import pages
from tfknot_service.demo import repository
from tfknot_workers.db import queries
from tfknot_workers.polling.sources import Poller


def typed(page):
    return {names["name"]: names.get("value", "") for tag, names in page.elements if tag == "input"}


def test_a_silence_that_changed_after_its_preview_is_previewed_again_and_made_once(site):
    form = typed(site.get("/silences", params={"workspace": "network/*"})) | {"reason": "Known", "days": "1"}
    page = site.post("/silences", data=form | {"workspace": "*"})
    assert "Nothing is silenced yet" in page.text and f"growth in {IDENTITY}" in page.text
    assert not queries.silences(site.context.database, site.context.now())
    for _ in range(2):
        site.post("/silences", data=typed(page) | {"days": "1"})
    assert [each.workspace for each in queries.silences(site.context.database, site.context.now())] == ["*"]


def test_a_form_comes_back_filled_after_an_expired_sign_in(open_site):
    site = open_site(api_token="token")
    finding, _ = site.finding(NETWORK, "cycle")
    forms = [
        (site.path(NETWORK) + "/what-if", {"action": "remove", "address": 'a_b.c["d & e"]'}, "address"),
        ("/silences", {"workspace": "fw/*", "reason": "Known"}, "reason"),
        ("/silences", {"workspace_id": finding.workspace_id, "finding_id": finding.id, "reason": "Soon"}, "reason"),
    ]
    for path, form, field in forms:
        site.client.cookies.clear()
        page = site.post("/sign-in", data=typed(site.post(path, data=form)) | {"token": "token"})
        assert form[field] in page.all("input", "value")
    assert "/findings/" in page.response.url.path
    assert not queries.silences(site.context.database, site.context.now())


def test_every_address_that_takes_a_form_can_be_opened():
    routes = [route for router in pages.ROUTERS for route in router.routes]
    opened, posted = ({route.path for route in routes if verb in route.methods} for verb in ("GET", "POST"))
    assert posted - opened == {"/sign-out"}


@pytest.mark.parametrize("path", ["/", "/plans", "/sources", "/analyses"])
def test_a_page_past_the_end_leads_to_one_that_exists(site, path):
    assert site.get(path, params={"page": 9}).text == site.get(path).text


def test_a_filter_by_rule_leaves_a_workspace_its_status(site):
    page = site.get("/?rule=cycle-risk")
    assert f"critical {repository.KEY}" in page.text


def test_a_source_with_no_states_is_not_green(open_site):
    site = open_site(empty=True)
    (site.context.settings.data_dir / "bucket").mkdir(exist_ok=True)
    Poller(site.context, site.context.settings.sources[0]).poll()
    assert "no states demo" in site.get("/sources").text


def test_files_are_named_from_the_top_of_the_repository(site):
    finding, path = site.finding(repository.KEY, "cycle")
    for page in (site.get(path), site.get(f"/plans/{finding.plan_id}")):
        assert set(re.findall(r"(\S*main\.tf):\d", page.text)) == {"workers/main.tf"}


def test_an_upgrade_names_files_from_the_top_of_the_repository_too(site):
    pages = [page for path, page in site.crawl("/modules", "/modules/upgrades/").items() if path != "/modules"]
    named = {name for page in pages for name in re.findall(r"(\S*main\.tf):\d", page.text)}
    assert {"ledger/main.tf", "audit/main.tf"} <= named and "main.tf" not in named


def test_destroying_a_producer_names_its_readers_and_a_version_alone_is_an_engine(site):
    form = {"action": "destroy", "address": "", "engine": "1.5.7"}
    page = site.post(site.path("platform/terraform.tfstate") + "/what-if", data=form)
    assert "break search/terraform.tfstate" in page.text and "Terraform 1.5.7" in page.text


def test_an_encrypted_upload_opens_with_a_passphrase_that_is_never_shown(open_site):
    site, case = open_site(empty=True), Path(__file__).parents[2] / "cases/encrypted"
    files = {"artifact": ("tfplan", (case / "plan.tfplan").read_bytes())}
    for passphrase, status in (("not-this-one", 422), ((case / "passphrase.txt").read_text().strip(), 200)):
        page = site.post("/analyses", data={"passphrase": passphrase}, files=files)
        assert page.status == status and passphrase not in page.response.text


@pytest.mark.parametrize("cycle", ["unknown", "maybe"])
def test_a_likely_cycle_has_one_verdict(open_site, cycle):
    report = tfknot.analyze(samples.looping_plan())
    likely = structs.replace(report.findings[0], severity="warning")
    change = structs.replace(report.change, cycle=cycle, outcome="unknown")
    text = shown(open_site(empty=True), structs.replace(report, findings=(likely,), change=change)).text
    assert "Outcomemay fail" in text and "CycleMaybe" in text
