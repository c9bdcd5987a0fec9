"""The versions in use, upgrades as jobs, and new releases, against a registry and a git server on loopback."""

import pytest
from fastapi.testclient import TestClient

from tests.service.pages.site import Page
from tests.support.builders import zipped
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import TRIGGERED, state
from tests.workers.repositories.support import Repository, Server
from tfknot_service.app import create_app
from tfknot_workers import db
from tfknot_workers.alerts import wording

NAME = "acme/app/any"
VARIABLE = 'variable "tier" {\n  default = "small"\n}\n'
OLD = VARIABLE + TRIGGERED % "1"
NEW = VARIABLE + 'resource "terraform_data" "a" {\n  triggers_replace = var.tier == "small" ? "1" : "2"\n}\n'
LOCK = 'provider "registry.terraform.io/hashicorp/null" {\n  version = "3.2.0"\n}\n'
UNIT = 'terraform {\n  source = "tfr://%s?version=1.0.0"\n}\ninputs = { tier = "large" }\n'
NEEDS_NULL = (
    'terraform {\n  required_providers {\n    null = { source = "hashicorp/null", version = "~> 3.0" }\n  }\n}\n'
)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        publish(server, {"1.0.0": OLD})
        yield server


@pytest.fixture
def service(tmp_path):
    harness = GitHarness(tmp_path)
    yield harness
    harness.close()


def publish(server, releases):
    for version, text in releases.items():
        server.answer(f"/{version}.zip", zipped({"main.tf": text}))
    server.publish(NAME, {version: f"/{version}.zip" for version in releases})


def watch(service, server, **settings):
    def root(tier):
        return f'module "app" {{\n  source = "{server.host}/{NAME}"\n  version = "1.0.0"\n  tier = "{tier}"\n}}\n'

    files = {
        "small/main.tf": root("small"),
        "large/main.tf": root("large"),
        "other/main.tf": TRIGGERED % "1" + NEEDS_NULL,
    }
    files["other/.terraform.lock.hcl"] = LOCK
    files["unit/terragrunt.hcl"] = UNIT % f"{server.host}/{NAME}"
    states = {f"{name}.tfstate": state(lineage=name, module="module.app") for name in ("small", "large")}
    states |= {f"{name}.tfstate": state(lineage=name) for name in ("other", "unit")}
    service.watch(states, files, {"module_hosts": [server.url]} | settings, roots=BY_FOLDER)
    return TestClient(create_app(service.context), base_url="http://localhost")


def releases_told(service):
    service.wait(86400)
    service.wait(86400)
    events = list(service.inboxes["default"])
    service.told()
    return [event for event in events if getattr(event, "releases", ())]


def test_the_versions_in_use_are_listed_by_workspace(service, server):
    client = watch(service, server)
    listed = {
        (each["kind"], each["source"], use["version"]): [workspace["key"] for workspace in use["workspaces"]]
        for each in client.get("/api/v1/modules").json()["items"]
        for use in each["versions"]
    }
    assert listed == {
        ("module", f"{server.host}/{NAME}", "1.0.0"): ["large.tfstate", "small.tfstate", "unit.tfstate"],
        ("provider", "hashicorp/null", "3.2.0"): ["other.tfstate"],
    }
    assert "1.0.0 in 3 workspaces" in Page(client.get("/modules")).text


def test_a_version_in_use_is_the_resolved_one_with_its_constraint(service, server):
    publish(server, dict.fromkeys(("1.0.0", "1.4.0", "2.0.0"), OLD))
    call = 'module "app" {\n  source = "%s"\n  version = "%s"\n}\n'
    files = {
        "range/main.tf": call % (f"{server.host}/{NAME}", "~> 1.0") + NEEDS_NULL,
        "pinned/main.tf": call % (f"{server.host}/{NAME}", "= 1.4.0") + NEEDS_NULL,
        "pinned/.terraform.lock.hcl": LOCK,
        "missing/main.tf": call % (f"{server.host}/{NAME}", "~> 9.0"),
    }
    states = {f"{name}.tfstate": state(lineage=name) for name in ("range", "pinned", "missing")}
    service.watch(states, files, {"module_hosts": [server.url]}, roots=BY_FOLDER)
    client = TestClient(create_app(service.context), base_url="http://localhost")
    assert [
        (each["kind"], use["version"], [workspace["constraints"] for workspace in use["workspaces"]])
        for each in client.get("/api/v1/modules").json()["items"]
        for use in each["versions"]
    ] == [
        ("module", "1.4.0", ["= 1.4.0", "~> 1.0"]),
        ("module", "", ["~> 9.0"]),
        ("provider", "3.2.0", ["~> 3.0"]),
        ("provider", "", ["~> 3.0"]),
    ]
    assert "1.4.0 in 2 workspaces, with the constraint = 1.4.0 or ~> 1.0" in Page(client.get("/modules")).text


def test_an_upgrade_runs_as_jobs_and_shows_its_progress(service, server):
    client = watch(service, server)
    publish(server, {"1.0.0": OLD, "2.0.0": NEW})
    started = client.post("/api/v1/upgrades", json={"kind": "module", "source": f"{server.host}/{NAME}", "to": "2.0.0"})
    run = started.json()
    assert (started.status_code, run["status"], run["finished"], run["total"]) == (202, "pending", 0, 3)
    assert "0 of 3 workspaces" in Page(client.get(page := f"/modules/upgrades/{run['id']}")).text
    service.work()
    run = client.get(started.headers["Location"]).json()
    assert (run["status"], run["summary"]) == ("done", "2.0.0: 1 unaffected, 2 destroy")
    assert [each["key"] for each in run["workspaces"]] == ["large.tfstate", "unit.tfstate", "small.tfstate"]
    assert run["summary"] in Page(client.get(page)).text
    worst = run["workspaces"][0]["id"]
    report = client.get(f"{started.headers['Location']}/workspaces/{worst}").json()["report"]
    assert [action["address"] for action in report["change"]["actions"]] == ["module.app.terraform_data.a"]
    assert "terraform_data.a" in Page(client.get(f"{page}/{worst}")).text
    assert service.told() == []


def test_a_version_that_cannot_be_had_is_unknown_with_its_cause(service, server):
    client = watch(service, server)
    sent = client.post("/modules", data={"kind": "module", "source": f"{server.host}/{NAME}", "to": "9.0.0"})
    service.work()
    text = Page(client.get(sent.url)).text
    assert "9.0.0: 3 unknown" in text
    assert text.count("has no version") == 3


@pytest.mark.parametrize("asked", [{"source": "acme/unused/any", "to": "1.0.0"}, {"source": NAME, "to": "../folder"}])
def test_an_upgrade_of_nothing_or_to_a_folder_is_refused(service, server, asked):
    client = watch(service, server)
    assert client.post("/api/v1/upgrades", json={"kind": "module"} | asked).status_code == 422
    assert client.post("/modules", data={"kind": "module"} | asked).status_code == 422
    assert client.get("/api/v1/upgrades").json()["items"] == []


def test_a_new_release_is_tried_once_and_is_one_line_of_the_digest(service, server):
    watch(service, server, watch_releases=True)
    assert releases_told(service) == []
    publish(server, {"1.0.0": OLD, "2.0.0": NEW, "3.0.0-rc1": NEW})
    [digest] = releases_told(service)
    assert f"{server.host}/{NAME} 2.0.0: 1 unaffected, 2 destroy" in wording.describe(digest).body
    service.wait(40 * 86400)
    assert releases_told(service) == []


def test_releases_are_not_watched_by_default(service, server):
    watch(service, server)
    publish(server, {"1.0.0": OLD, "2.0.0": NEW})
    server.requests.clear()
    assert (releases_told(service), server.requests) == ([], [])


def test_no_host_that_is_not_allowed_is_asked_for_releases(service, server):
    watch(service, server, watch_releases=True, module_hosts=[])
    assert (releases_told(service), server.requests) == ([], [])


def test_a_new_tag_of_a_git_module_is_a_release_and_its_token_is_not_stored(service, server, tmp_path):
    module = Repository(tmp_path / "app", {"main.tf": OLD})
    module.git("tag", "v1.0.0")
    module.commit({"main.tf": TRIGGERED % "2"})
    module.git("tag", "v1.1.0")
    main = f'module "app" {{\n  source = "git::http://me:hunter2@{server.host}/git/app?ref=v1.0.0"\n}}\n'
    settings = {"module_hosts": [server.url], "watch_releases": True}
    service.watch({"a.tfstate": state(module="module.app")}, {"a/main.tf": main}, settings, roots=BY_FOLDER)
    [digest] = releases_told(service)
    assert digest.releases[0].summary == "v1.1.0: 1 destroy"
    assert "hunter2" not in repr(
        [service.rows(table) for table in (db.version_uses.table, db.upgrades.table, db.upgrades.results)]
    )
