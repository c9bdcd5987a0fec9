"""Steps that once led a user astray, each taken in Chromium on a fleet that is made for it."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.real.browsing import browser, served
from tests.service.pages.conftest import open_site, replayed, site
from tests.service.pages.site import IDENTITY, NETWORK
from tests.service.pages.test_links import CHECKOUT, PLATFORM, write_readers
from tests.service.pages.test_proposals import service
from tests.support.cases import CASES
from tests.support.linked_states import reads, state
from tests.workers import samples
from tests.workers.repositories import forges
from tests.workers.repositories.harness import BY_FOLDER
from tests.workers.repositories.samples import APPLIED, CYCLING, STATE
from tests.workers.repositories.support import Repository, Server
from tfknot_service.demo import repository
from tfknot_workers.db import queries
from tfknot_workers.polling.sources import Poller

__all__ = ["browser", "open_site", "replayed", "service", "site"]


@pytest.fixture
def visit(browser):
    """Opens a page of a `Site` or a service. Jobs run inside the request that owes them."""
    with ExitStack() as stack:

        def visit(host, path):
            host.context.wake = host.work
            address = stack.enter_context(served(host.context))
            page = stack.enter_context(browser.new_context(base_url=address)).new_page()
            page.goto(path)
            return page

        yield visit


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    press(page, "Search")


def text(page):
    return " ".join(page.locator("main").inner_text().split())


def test_branches_with_a_dangling_reference_or_invalid_hcl_are_listed_as_failing(visit, service):
    service.watch({"prod.tfstate": STATE}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    service.push("dangling", {"prod/main.tf": APPLIED + 'output "a" {\n  value = aws_vpc.deleted.id\n}\n'})
    service.push("unclosed", {"prod/main.tf": APPLIED + 'output "a" {\n'})
    page = visit(service, "/plans")
    for branch in ("dangling", "unclosed"):
        expect(page.get_by_role("row").filter(has_text=branch)).to_contain_text("fails")
    assert set(re.findall(r"(\S*main\.tf)(?::|, line )\d", text(page))) == {"prod/main.tf"}


def test_each_of_seven_pull_requests_is_named_by_its_finding_and_found_by_a_search(visit, service, tmp_path):
    origin, numbers = Repository(tmp_path / "infra", {"prod/main.tf": APPLIED}), range(101, 108)
    with Server(tmp_path, forges.TOKEN) as host, forges.GitHub() as github:
        github.project = "git/infra"
        for number in numbers:
            commit = origin.branch(f"topic-{number % 100}", {"prod/main.tf": f"{CYCLING}# {number}\n"})
            origin.git("update-ref", f"refs/pull/{number}/head", commit)
            github.open(number, commit)
            github.pulls[-1] |= {"title": f"Title {number}", "html_url": f"https://forge.test/pull/{number}"}
            github.pulls[-1]["head"] |= {"ref": f"topic-{number % 100}", "repo": {"id": 1}}
        access = {"url": f"{host.url}/git/infra", "token": forges.TOKEN, "api_url": github.url}
        service.watch({"prod.tfstate": STATE}, None, roots=BY_FOLDER, forge="github", **access)
    page = visit(service, "/")
    search(page, "topic-3")
    page.get_by_role("link", name="prod.tfstate").click()
    for number in numbers:
        row = page.get_by_role("listitem").filter(has_text="Error: Cycle").filter(has_text=f"topic-{number % 100}")
        link = row.get_by_role("link", name=f"Title {number}")
        expect(link).to_have_attribute("href", f"https://forge.test/pull/{number}")
    page.goto("/plans")
    for words in ("#105", "topic-5"):
        search(page, words)
        expect(page.get_by_role("rowheader")).to_have_text(re.compile("Title 105"))


def test_workspaces_that_read_each_other_are_both_marked_and_both_have_the_finding(visit, site):
    page = visit(site, "/links")
    assert "except for workspaces in a cycle" in text(page)
    for key in ("edge/terraform.tfstate", "search/terraform.tfstate"):
        page.goto("/links")
        assert f"{key} in a cycle" in text(page)
        page.locator("#order").get_by_role("link", name=key).click()
        page.get_by_role("link", name="read each other").click()
        expect(page.get_by_role("link", name="workspace-cycle")).to_be_visible()


def test_all_of_62_broken_links_can_be_reached_and_a_search_narrows_them(visit, open_site):
    site = open_site(empty=True)
    write_readers(site, [f"app-{number:02}" for number in range(62)], "net")
    site.write("net/terraform.tfstate", state("net", other="1"))
    page = visit(site, "/links")
    rows = page.locator("#faults").get_by_role("listitem")
    listed = rows.all_inner_texts()
    with page.expect_navigation():
        page.get_by_role("link", name="Next").click()
    assert len({*listed, *rows.all_inner_texts()}) == 62
    search(page, "app-6")
    expect(rows).to_have_count(2)


def test_the_map_has_a_reader_of_a_lost_state_and_tells_one_key_in_two_sources_apart(visit, service, tmp_path):
    for name in ("eu", "us"):
        (tmp_path / name / "app").mkdir(parents=True)
        (tmp_path / name / "app/terraform.tfstate").write_bytes(state(name, reads("gone", {"id": "1"})))
    service.restart(sources=[{"name": name, "url": str(tmp_path / name)} for name in ("eu", "us")])
    for source in service.context.settings.sources:
        Poller(service.context, source).poll()
    service.work()
    page = visit(service, "/links")
    for name in ("eu", "us"):
        box = page.get_by_role("link", name=f"app/terraform.tfstate in {name}, with a broken link")
        expect(box.locator("text")).to_have_text(f"{name}: app")
        assert f"app/terraform.tfstate in {name} reads gone" in text(page)
    page.goto("/analyses")
    page.get_by_label("Plan or state").set_input_files({"name": "s", "mimeType": "", "buffer": samples.healthy()})
    page.get_by_role("combobox", name="Workspace").first.fill("app/terraform.tfstate")
    press(page, "Analyse")
    expect(page.get_by_role("alert")).to_contain_text("app/terraform.tfstate in eu or app/terraform.tfstate in us")


def test_findings_name_their_file_and_line_and_a_renamed_output(visit, site):
    page = visit(site, site.finding(CHECKOUT, "broken-remote-state")[1])
    assert "main.tf:5" in text(page) and "seems to be called private_subnet_id" in text(page)
    page.goto(site.finding(repository.KEY, "cycle")[1])
    assert set(re.findall(r"(\S*main\.tf):\d", text(page))) == {"workers/main.tf"}


def test_a_filter_by_rule_keeps_the_status_and_a_page_past_the_end_leads_to_the_first(visit, site):
    page = visit(site, "/?rule=cycle-risk&page=9")
    expect(page.get_by_role("row").filter(has_text=repository.KEY).locator(".badge")).to_have_text("critical")
    assert page.url.endswith("/?rule=cycle-risk")


def test_destroying_a_producer_names_its_readers(visit, site):
    page = visit(site, site.path(PLATFORM))
    page.get_by_role("combobox", name="Change").select_option("Destroy everything")
    page.get_by_label("Terraform or OpenTofu version").fill("1.5.7")
    press(page, "Simulate")
    assert "search/terraform.tfstate" in text(page) and "Terraform 1.5.7" in text(page)
    assert "raises no finding" not in text(page)


def test_a_what_if_with_a_likely_cycle_has_one_verdict_and_a_refused_one_can_be_reloaded(visit, site):
    page = visit(site, site.path(NETWORK))
    page.get_by_label("Resource, instance or module").fill("aws_vpc.mian")
    page.get_by_label("Further address").fill("aws_security_group.edge")
    press(page, "Simulate")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("did you mean aws_vpc.main")
    page.get_by_label("Resource, instance or module").fill("aws_vpc.main")
    refused = page.url
    press(page, "Simulate")
    assert "Error: Cycle" in text(page) and "unknown" not in page.locator(".stats").inner_text().lower()
    page.goto(refused)
    expect(page.get_by_role("button", name="Simulate")).to_be_visible()


def test_an_old_jump_is_a_mark_on_the_chart_that_leads_to_its_apply(visit, open_site, monkeypatch):
    site = open_site(empty=True, budgets={"cross_alias_edges": 1000})
    for serial, services in enumerate((2, 10, 11), start=1):
        site.write("iam", samples.identity(services, serial))
    later = site.context.now() + 30 * 86400
    monkeypatch.setattr(site.context, "now", lambda: later)
    page = visit(site, site.path("iam"))
    page.get_by_role("link", name="Jump on").focus()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "14 to 70" in text(page)


def test_a_silence_that_is_widened_after_its_preview_is_previewed_again(visit, site):
    page = visit(site, "/silences")
    page.get_by_label("Workspaces").fill("firewall/*")
    page.get_by_label("Reason").fill("Known")
    press(page, "Show what it matches")
    assert IDENTITY not in text(page)
    page.get_by_label("Workspaces").fill("*")
    press(page, "Silence")
    assert "Nothing is silenced yet" in text(page) and IDENTITY in text(page)
    assert not queries.silences(site.context.database, site.context.now())


def test_a_form_that_is_sent_after_the_sign_in_expired_comes_back_filled(visit, open_site):
    site = open_site(api_token="token")
    finding, path = site.finding(NETWORK, "cycle")
    page = visit(site, path)

    def sign_in():
        page.get_by_label("API token").fill("token")
        press(page, "Sign in")

    sign_in()
    page.get_by_label("Reason").fill("Fixed in the next sprint")
    page.context.clear_cookies()
    press(page, "Silence")
    sign_in()
    expect(page.get_by_label("Reason")).to_have_value("Fixed in the next sprint")
    press(page, "Silence")
    assert finding.summary in text(page) and finding.id not in text(page)


def test_a_source_with_no_states_is_a_warning(visit, open_site):
    site = open_site(empty=True)
    (site.context.settings.data_dir / "bucket").mkdir(exist_ok=True)
    Poller(site.context, site.context.settings.sources[0]).poll()
    expect(visit(site, "/sources").locator(".badge.warning")).to_have_text("no states")


def test_plan_json_and_an_encrypted_plan_are_taken_and_listed_by_name(visit, open_site):
    page = visit(open_site(empty=True), "/analyses")
    for file in ("s3-backend/plan.json", "encrypted/plan.tfplan"):
        page.get_by_label("Plan or state").set_input_files(CASES / file)
        page.get_by_label("Passphrase").first.fill((CASES / "encrypted/passphrase.txt").read_text().strip())
        press(page, "Analyse")
        expect(page.get_by_text("Outcome", exact=True)).to_be_visible()
        page.goto("/analyses")
    expect(page.locator("#earlier").get_by_role("link")).to_have_text(["Plan plan.tfplan", "Plan plan.json"])
