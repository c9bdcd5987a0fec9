import re

import pytest
from sqlalchemy import event, exc

from tests.service.pages.site import IDENTITY, NETWORK
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.demo.files import DemoResource, state
from tfknot_service.demo.fleet import identity_resources
from tfknot_service.pages.routing import PAGE_SIZE
from tfknot_workers.db import queries


def test_every_link_under_a_prefix_leads_to_a_page_that_loads_nothing_else(open_site):
    pages = open_site(path_prefix="/knots").crawl("/knots/")
    assert {f"/knots/rules/{rule}" for rule in RULES_BY_ID} < set(pages)
    assert any("/findings/" in path for path in pages)
    for path, page in pages.items():
        assert page.status == 200, path
        assert all(target.startswith("/knots/") for target in [path, *page.all("form", "action")])
        assert page.response.headers["content-security-policy"].startswith("default-src 'none'")
        assert [tag for tag, _ in page.elements].count("h1") == 1, path
        assert not [tag for tag, names in page.elements if tag == "script" or {"src", "style"} & set(names)], path
        assert len(page.all("a", "href")) == [tag for tag, _ in page.elements].count("a"), path
        assert "/manual/" in path or not re.search(r"\bNone\b(?!\.)|UNSET", page.text), path


@pytest.mark.parametrize("path", ["/knots", "/", "/plans"])
def test_a_proxy_may_pass_the_prefix_on_or_strip_it(open_site, path):
    assert "/knots/sources" in open_site(empty=True, path_prefix="/knots").get(path).all("a", "href")


def test_the_fleet_puts_trouble_first_and_says_what_it_is(site):
    page = site.get("/")
    order = page.keys
    assert order.index(NETWORK) < order.index("legacy/terraform.tfstate") < order.index("dns/terraform.tfstate")
    assert site.finding(NETWORK, "cycle")[0].summary in page.text
    assert "1 file cannot be read. 1 plan could not be matched to a workspace." in page.text
    assert len(page.all("polyline", "points")) == len(order)


@pytest.mark.parametrize(("words", "found"), [("PROD identity", [IDENTITY]), ("%", []), ("nothing", [])])
def test_search_matches_every_word_literally(site, words, found):
    assert site.get("/", params={"q": words}).keys == found


def test_a_large_fleet_is_paged_and_costs_no_more_queries(site):
    statements = []
    event.listen(site.context.database.engine, "before_cursor_execute", lambda *call: statements.append(call))
    site.get("/", params={"q": NETWORK})
    few = len(statements)
    folder = site.context.settings.data_dir / "bucket"
    for n in range(PAGE_SIZE):
        (folder / f"many-{n}").write_bytes(state(str(n), 1, [DemoResource("aws_vpc.main")]))
    site.write("many-more", state("more", 1, [DemoResource("aws_vpc.main")]))
    statements.clear()
    first = site.get("/", params={"q": "many"})
    assert (len(first.keys), len(statements)) == (PAGE_SIZE, few)
    assert site.get(first.all("a", "href")[-1]).keys == ["many-more"]


def test_an_empty_fleet_says_where_to_look(open_site):
    pages = open_site(empty=True).crawl("/")
    assert "No state has been read yet" in pages["/"].text
    assert {page.status for page in pages.values()} == {200}


def test_a_workspace_shows_its_forecast_and_the_aliases_to_blame(site):
    page = site.get(site.path(IDENTITY))
    assert "line forecast" in page.all("polyline", "class")
    assert "band alias" in page.all("path", "class")
    assert re.search(r"Pass(es|ed) its budget of", page.text)
    for part in ("Between provider configurations", "Between modules", "aws.tokyo"):
        assert part in page.text


def test_an_alert_about_growth_lands_on_the_chart(site):
    assert "line forecast" in site.get(site.finding(IDENTITY, "growth")[1]).all("polyline", "class")


def test_two_snapshots_are_compared_block_by_block(open_site):
    site = open_site(empty=True)
    site.write(
        "iam", state("iam", 1, [*identity_resources(2), DemoResource("aws_vpc.old"), DemoResource("aws_vpc.same")])
    )
    assert site.get(site.path("iam") + "/changes").status == 404
    site.write("iam", state("iam", 2, [*identity_resources(10), DemoResource("aws_vpc.same")]))
    old, new = queries.history(site.context.database, site.id("iam"))
    text = site.get(site.path("iam") + "/changes").text
    assert "aws_eks_pod_identity_association.this +24 30 +288 300 +288 300" in text
    assert "aws_vpc.old removed" in text
    assert "aws_vpc.same" not in text
    assert site.get(site.path("iam") + "/changes", params={"from": new.id, "to": old.id}).text == text


def test_a_loop_is_shown_in_order_with_each_reason_beside_its_edge(site):
    finding, path = site.finding(NETWORK, "cycle")
    steps = (f"{re.escape(link.source)} waits for.*?{re.escape(link.reason)}" for link in finding.loop)
    assert len(finding.loop) > 1
    assert re.search(".*?".join(steps), site.get(path).text)


def test_a_link_in_an_old_alert_says_that_the_finding_ended(site):
    _, path = site.finding("databases/terraform.tfstate", "stale-dependency")
    site.write("databases/terraform.tfstate", state("databases/terraform.tfstate", 5, [DemoResource("aws_vpc.main")]))
    assert "This finding ended just now" in site.get(path).text


def test_what_could_not_be_read_or_matched_is_shown_with_its_cause(site):
    (unreadable,) = queries.unreadable_objects(site.context.database)
    (unmatched,) = queries.plans(site.context.database, status="unmatched")
    assert unreadable.error.lower() in site.get("/sources").text.lower()
    assert f"{unreadable.error}What follows is from the last one that could" in site.get(site.path(unreadable.key)).text
    assert unmatched.reason in site.get("/plans?status=unmatched").text


def test_a_workspace_that_was_never_readable_has_a_page(open_site):
    site = open_site(empty=True)
    site.write("cut.tfstate", state("cut", 1, [DemoResource("aws_vpc.main")])[:-20])
    pages = site.crawl("/")
    assert "cannot be read" in pages[site.path("cut.tfstate")].text
    assert {page.status for page in pages.values()} == {200}


def test_names_from_a_bucket_or_a_state_stay_text(open_site):
    site, key, module = open_site(empty=True), "<x-key a='b'>&é?#.tfstate", 'module.m["<x-address>"]'
    for serial in (1, 2):
        resources = [
            DemoResource(f"{module}.aws_vpc.a", deposed=True),
            DemoResource("aws_vpc.b", ["module.m.aws_vpc.a"], range(serial)),
        ]
        site.write(key, state(key, serial, resources))
    site.post("/silences", data={"workspace": "<x-pattern>", "reason": "<x-reason>", "days": "1"})
    pages = [*site.crawl("/").values(), site.get("/", params={"q": '"><x-search>'})]
    assert not [tag for page in pages for tag, _ in page.elements if tag.startswith("x-")]
    for text in (key, "<x-address>", "<x-pattern>", "<x-reason>"):
        assert any(text in page.text for page in pages), text


def test_a_dashboard_s_labels_lead_to_the_workspace_or_to_a_search(site):
    assert site.client.get("/goto", params={"source": "demo", "workspace": IDENTITY}).url.path == site.path(IDENTITY)
    assert "No workspace matches. Show all" in site.get("/goto", params={"source": "demo", "workspace": "gone"}).text


def test_the_runbook_has_the_anchors_and_links_that_alerts_use(site):
    page = site.get("/runbook")
    assert "tfknotdown" in page.all("h2", "id")
    assert "/rules/growth" in page.all("a", "href")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/workspaces/none", 404),
        ("/workspaces/none/findings/none", 404),
        ("/analyses/none", 404),
        ("/plans/none", 404),
        ("/rules/runbook", 404),
        ("/workspace/none", 404),
        ("/sign-out", 405),
        ("/?page=0", 400),
        ("/?page=99999999999999999999", 400),
        ("/?q=%00", 400),
        ("/plans?status=odd", 400),
    ],
)
def test_a_bad_address_gets_a_page_that_says_so(site, path, status):
    page = site.get(path)
    assert page.status == status
    assert "Go to the fleet" in page.text


def test_a_database_that_is_away_gets_a_page_that_says_so(site, monkeypatch):
    def refuse():
        raise exc.OperationalError("", None, OSError())

    monkeypatch.setattr(site.context.database, "read", refuse)
    page = site.get("/")
    assert (page.status, "The database does not answer" in page.text) == (503, True)


def test_escape_codes_and_direction_overrides_in_a_key_reach_no_page(open_site):
    site, key = open_site(empty=True), "a\x1b[31m\u202e\x9b.tfstate"
    site.write(key, state(key, 1, [DemoResource("aws_vpc.a", deposed=True)]))
    site.write(f"cut-{key}", b'{"version": 4, "serial"')
    site.post("/silences", data={"workspace": key, "reason": "Known", "days": "1"})
    paths = ("/", "/sources", "/silences", "/analyses", site.path(key))
    texts = [site.get(path).response.text.replace("<wbr>", "") for path in paths]
    assert all(r"a\x1b[31m\u202e\x9b.tfstate" in text for text in texts)
    assert not set("\x1b\u202e\x9b") & set("".join(texts))
