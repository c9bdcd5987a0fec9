import re

from tests.support.linked_states import reads, state
from tfknot_service.pages import routing, workspaces
from tfknot_service.pages.pictures import fleet_map
from tfknot_workers.db.links import LinkEdge
from tfknot_workers.links.views import Linked

PLATFORM, CHECKOUT = "platform/terraform.tfstate", "checkout/terraform.tfstate"


def test_the_map_leads_to_a_workspace_with_its_consumers_and_order(site):
    page = site.get("/links")
    assert f"{CHECKOUT} reads {PLATFORM}" in page.text and "output gone: private_subnet" in page.text
    first, second = site.get("/api/v1/links/order").response.json()["stages"]
    assert [each["key"] for each in first] == [PLATFORM] and CHECKOUT in [each["key"] for each in second]
    links = site.get(f"/api/v1/workspaces/{first[0]['id']}/links").response.json()
    assert links["producers"] == [] and len(links["consumers"]) == 2
    assert CHECKOUT in site.get(f"/workspaces/{first[0]['id']}").text
    assert CHECKOUT not in site.get("/links?q=edge").text
    assert len(site.get("/api/v1/links?status=broken").response.json()["items"]) == 1


def test_a_map_of_a_thousand_workspaces_stays_small_and_names_its_fault():
    consumers = [Linked(f"c{number}", f"team-{number % 30}/app-{number}") for number in range(999)]
    edges = [
        LinkEdge(id=each.id, consumer_id=each.id, consumer=each.key, producer_id="p", status="current")
        for each in consumers[1:]
    ]
    edges.append(LinkEdge(id="bad", consumer_id="c0", consumer="", producer_id="p", status="broken"))
    drawn = fleet_map.draw([[Linked("p", "network")], consumers], edges)
    assert len(drawn.boxes) <= 13 and sum(len(box.members) for box in drawn.boxes) == 1000
    assert [(box.label, box.fault) for box in drawn.boxes if box.fault] == [("team-0/app-0", "broken")]


def test_a_workspace_shows_its_proposed_split_with_the_command(site):
    [identity] = site.get("/api/v1/workspaces?key=env:/prod/identity/terraform.tfstate").response.json()["items"]
    text = site.get(f"/workspaces/{identity['id']}").text
    assert "Proposed split" in text and "tfknot split - --config . --out ../parts --move" in text


def test_both_workspaces_of_a_cycle_are_marked_and_lead_to_its_finding(site):
    edge, search = "edge/terraform.tfstate", "search/terraform.tfstate"
    text = site.get("/links").text
    assert f"{edge} and {search} read each other" in text
    assert f"{edge} in a cycle" in text and f"{search} in a cycle" in text
    for key in (edge, search):
        assert site.finding(key, "workspace-cycle")[1] in site.get(site.path(key)).all("a", "href")


def test_a_broken_link_s_finding_has_its_line_and_the_new_name(site):
    text = site.get(site.finding(CHECKOUT, "broken-remote-state")[1]).text
    assert "main.tf:5" in text and "private_subnet seems to be called private_subnet_id" in text


def write_readers(site, names, producer):
    for name in names:
        path = site.context.settings.data_dir / f"bucket/{name}/terraform.tfstate"
        path.parent.mkdir(parents=True)
        path.write_bytes(state(name, reads(producer, {"id": "1"})))


def test_broken_links_are_paged_and_searched_and_their_readers_are_on_the_map(open_site, monkeypatch):
    monkeypatch.setattr(routing, "PAGE_SIZE", 2)
    site = open_site(empty=True)
    write_readers(site, ["one", "two", "three"], "gone")
    site.write("other/terraform.tfstate", state("other"))

    def listed(**query):
        return re.findall(r"(\w+)/terraform.tfstate reads gone", site.get("/links", params=query).text)

    assert (listed(), listed(page=2), listed(q="two")) == (["one", "three"], ["two"], ["two"])
    assert [kind.strip() for kind in site.get("/links").all("a", "class")].count("gone") == 3


def test_one_key_in_two_sources_is_told_apart_on_the_map():
    drawn = fleet_map.draw([[Linked("a", "net", "eu"), Linked("b", "net", "us"), Linked("c", "app", "us")]], [])
    assert [box.label for box in drawn.boxes] == ["eu: net", "us: net", "app"]
    twins = [Linked(end, "env:/production/network/terraform.tfstate", f"production-{end}") for end in ("eu", "us")]
    assert len({box.label for box in fleet_map.draw([twins], []).boxes}) == 2


def test_many_stale_readers_do_not_push_a_broken_one_off_the_producer_s_page(open_site, monkeypatch):
    monkeypatch.setattr(workspaces, "_LINKS_LISTED", 1)
    site = open_site(empty=True)
    write_readers(site, ["a", "b", "c"], "net")
    site.write("z/terraform.tfstate", state("z", reads("net", {"removed": "1"})))
    site.write("net/terraform.tfstate", state("net", id="2"))
    text = site.get(site.path("net/terraform.tfstate")).text
    assert "no longer has an output" in text and "broken z/terraform.tfstate" in text and "There are more" in text
