from tfknot_service.pages.pictures import fleet_map
from tfknot_workers.db.links import LinkEdge
from tfknot_workers.links.views import Linked

PLATFORM, CHECKOUT = "platform/terraform.tfstate", "checkout/terraform.tfstate"


def test_the_map_leads_to_a_workspace_with_its_consumers_and_order(site):
    page = site.get("/links")
    assert f"{CHECKOUT} reads {PLATFORM}" in page.text and "missing: private_subnet" in page.text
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
