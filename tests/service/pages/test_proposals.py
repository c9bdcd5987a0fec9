"""Branches and pull requests, as the pages name them."""

import pytest

from tests.service.pages.site import Site
from tests.workers.repositories import forges as stand_ins
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, STATE
from tests.workers.repositories.support import Repository, Server
from tfknot_workers.db import queries


@pytest.fixture
def service(tmp_path):
    harness = GitHarness(tmp_path)
    yield harness
    harness.close()


def test_branches_that_the_engine_would_refuse_are_listed_as_failing(service):
    service.watch({"prod.tfstate": STATE}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    service.push("dangling", {"prod/main.tf": APPLIED + 'output "a" {\n  value = aws_vpc.deleted.id\n}\n'})
    service.push("unclosed", {"prod/main.tf": APPLIED + 'output "a" {\n'})
    for branch in ("dangling", "unclosed"):
        page = Site(service.context).get("/plans", params={"q": branch})
        assert [key.partition(" at ")[0] for key in page.keys] == [branch]
        assert "prod.tfstate fails critical" in page.text
    for plan in queries.plans(service.database, status="proposed"):
        assert "Instances that change" not in Site(service.context).get(f"/plans/{plan.id}").text


def test_a_finding_names_its_pull_request_and_a_search_finds_that(service, tmp_path):
    origin = Repository(tmp_path / "infra", {"prod/main.tf": APPLIED})
    commit = origin.branch("rename", {"prod/main.tf": CYCLING})
    origin.git("update-ref", "refs/pull/7/head", commit)
    with Server(tmp_path, stand_ins.TOKEN) as host, stand_ins.GitHub() as github:
        github.project = "git/infra"
        github.open(7, commit)
        access = {"url": f"{host.url}/git/infra", "token": stand_ins.TOKEN, "api_url": github.url}
        service.watch({"prod.tfstate": STATE}, None, roots=BY_FOLDER, forge="github", **access)
        github.pulls[0] |= {"title": "Move <b>it</b>", "html_url": "https://forge.test/pull/7"}
        github.pulls[0]["head"] |= {"ref": "rename", "repo": {"id": 1}}
        service.run()
    site = Site(service.context)
    for path in (site.path("prod.tfstate"), site.finding("prod.tfstate", "cycle")[1], "/plans"):
        page = site.get(path)
        assert f"pr-7 at {commit[:8]} · Move <b>it</b> ↗ · rename" in page.text
        assert "https://forge.test/pull/7" in page.all("a", "href")
    for path in ("/", "/plans"):
        assert [len(site.get(path, params={"q": q}).keys) for q in ("#7", "rename", "absent")] == [1, 1, 0]
