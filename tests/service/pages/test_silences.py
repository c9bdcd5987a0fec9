import pytest

from tests.service.pages.site import IDENTITY, NETWORK
from tests.workers.samples import GROUP
from tfknot_service.demo.files import DemoResource, plan, state
from tfknot_workers.db import queries


def in_force(site):
    return queries.silences(site.context.database, site.context.now())


@pytest.mark.parametrize(
    ("matchers", "said"),
    [
        ({"workspace": "*identity*", "rule": "growth"}, f"growth in {IDENTITY}"),
        ({"workspace": "identity"}, "No workspace fits it"),
        ({"module_source": "terraform-aws-modules/eks/aws"}, "No open finding fits it"),
    ],
)
def test_a_silence_shows_what_it_matches_before_and_after_it_is_made(site, matchers, said):
    before = site.get("/silences", params=matchers)
    assert said in before.text and not in_force(site)
    assert set(matchers.values()) - {"growth"} <= set(before.all("input", "value"))
    after = site.post("/silences", data=matchers | {"reason": "Known", "days": "1"})
    assert said in after.text and ("matches nothing" in after.text) == said.startswith("No")
    assert in_force(site)[0].module_source == matchers.get("module_source")


def test_a_finding_s_page_cannot_end_a_wider_silence_and_its_plan_is_marked(site):
    site.post("/silences", data={"rule": "cycle", "reason": "Known", "days": "1"})
    finding, path = site.finding(NETWORK, "cycle")
    page = site.get(path)
    assert not [action for action in page.all("form", "action") if action.endswith("/end")]
    assert f"/silences#{in_force(site)[0].id}" in page.all("a", "href")
    assert f"{NETWORK} fails 1 silenced" in site.get("/plans").text
    assert "critical silenced cycle" in site.get(f"/plans/{finding.plan_id}").text


def test_a_refused_silence_of_one_finding_stays_on_its_page(site):
    finding, _ = site.finding(NETWORK, "cycle")
    form = {"workspace_id": finding.workspace_id, "finding_id": finding.id, "reason": " ", "days": "30"}
    page = site.post("/silences", data=form)
    assert (page.status, page.wrong_fields, GROUP in page.text) == (422, ["reason"], True)
    assert [names["value"] for _, names in page.elements if "selected" in names] == ["30"]


def test_a_finding_in_a_module_offers_to_silence_that_module_everywhere(open_site):
    site, module = open_site(empty=True), 'resource "aws_vpc" "a" {}\n'
    for name in ("one", "two"):
        held = state(name, 1, [DemoResource(f"module.{name}.aws_vpc.a", deposed=True)])
        root = f'module "{name}" {{\n  source = "acme/network/aws"\n}}\n'
        site.write(name, held)
        site.write(f"{name}.tfplan", plan(name, held, {"": root, name: module}))
    links = site.get(site.finding("one", "stale-dependency")[1]).all("a", "href")
    (offer,) = [link for link in links if "module_source" in link]
    assert "It would match 2 open findings in 2 workspaces" in site.get(offer).text
