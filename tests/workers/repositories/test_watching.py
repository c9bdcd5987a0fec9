"""The service with a repository: real git, and the whole pipeline a step at a time."""

import json

import pytest

from tests.service.serving import client_for
from tests.support import linked_states
from tests.workers.repositories import samples
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, HARMLESS, STATE, TRIGGERED, backend
from tests.workers.repositories.support import Repository, Server, all_bytes
from tfknot_service.checks import check_repositories
from tfknot_workers import db
from tfknot_workers.db import queries, repository_views
from tfknot_workers.jobs.kinds import KINDS
from tfknot_workers.links import views as link_views
from tfknot_workers.settings import SettingsError, load_settings


@pytest.fixture
def service(tmp_path, monkeypatch):
    harness = GitHarness(tmp_path)
    for name, kind in KINDS.items():

        def run(batch, subject, name=name, real=kind.run):
            harness.jobs[name] += 1
            return real(batch, subject)

        monkeypatch.setitem(KINDS, name, kind._replace(run=run))
    yield harness
    harness.close()


@pytest.fixture
def cycling(service):
    service.watch({"prod.tfstate": STATE}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    service.push("feature", {"prod/main.tf": CYCLING})
    [alert] = service.told()
    assert all(text in alert for text in ("prod.tfstate", "Cycle", "feature at", "before any plan was run"))
    return service


@pytest.mark.parametrize(
    ("act", "ending"),
    [
        (lambda origin: origin.git("branch", "-D", "feature"), "merged or gone"),
        (lambda origin: origin.branch("feature", {"prod/main.tf": HARMLESS}), "no longer has it"),
        (lambda origin: origin.branch("feature", {"prod/main.tf": APPLIED, "a.md": ""}), "no longer changes"),
    ],
)
def test_a_branch_that_would_cycle_alerts_until_it_is_mended_or_gone(cycling, act, ending):
    act(cycling.origin)
    cycling.run()
    [resolution] = cycling.told()
    assert ending in resolution
    assert "cycle" not in cycling.rules()


def test_what_is_merged_stays_a_proposal_until_it_is_applied(cycling):
    cycling.origin.commit({"prod/main.tf": CYCLING}, GIT_AUTHOR_NAME="squashed")
    cycling.run()
    assert list(cycling.proposed()) == [("main", "prod.tfstate")]
    assert "cycle" in cycling.rules()
    applied = json.loads(STATE.replace(b'"small"', b'"large"'))
    network = [each for each in applied["resources"] if each["name"] == "network"]
    cycling.write("prod.tfstate", json.dumps(applied | {"serial": 99, "resources": network}).encode())
    assert not cycling.proposed()
    assert "cycle" not in cycling.rules()


def test_a_new_state_is_predicted_against_without_a_second_alert(cycling):
    cycling.jobs.clear()
    document = json.loads(STATE)
    cycling.write("prod.tfstate", json.dumps(document | {"serial": 98}).encode())
    assert (cycling.jobs["predict"], cycling.told()) == (2, [])
    cycling.write("prod.tfstate", json.dumps(document | {"serial": 99, "resources": []}).encode())
    assert "cycle" not in cycling.rules()
    assert set(cycling.proposed()["feature", "prod.tfstate"]) == {"create"}


def test_a_commit_that_does_not_parse_fails_and_ends_nothing(cycling):
    cycling.push("feature", {"prod/main.tf": "resource {{"})
    assert "main.tf:1" in cycling.problems()["feature"]
    [alert] = cycling.told()
    assert alert.startswith("Critical: Plan fails") and "main.tf:1" in alert
    assert "cycle" in cycling.rules()


def test_a_commit_that_hides_more_than_the_last_ends_nothing(service):
    remote = 'module "%s" {\n  source = "example.com/acme/m/aws"\n}\n'
    service.watch({"prod.tfstate": STATE}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    service.push("feature", {"prod/main.tf": CYCLING, "prod/other.tf": remote % "other"})
    service.push("feature", {"prod/main.tf": APPLIED + remote % "network"})
    assert [text.split(":")[0] for text in service.told()] == ["Critical"]
    service.push("feature", {"prod/main.tf": HARMLESS})
    assert [text.split(":")[0] for text in service.told()] == ["Resolved"]


def test_an_outage_ends_nothing_and_a_repository_that_leaves_the_settings_takes_all_back(cycling):
    cycling.origin.path.rename(cycling.origin.path.with_name("away"))
    cycling.run()
    [status] = repository_views.statuses(cycling.database, ["infra"])
    assert ("no such repository" in status.error, "cycle" in cycling.rules()) == (True, True)
    cycling.restart(repositories=[])
    cycling.days_passed = 1
    cycling.run()
    cycling.run()
    assert (cycling.proposed(), cycling.configured()) == ({}, [])


def test_only_the_workspaces_that_a_commit_touches_are_predicted(service):
    call = 'module "m" {\n  source = "../modules/m"\n}\n'
    files = {"a/main.tf": TRIGGERED % 1, "b/main.tf": call, "c/main.tf": call, "modules/m/main.tf": TRIGGERED % 1}
    states = {"a.tfstate": samples.state()} | {f"{name}.tfstate": samples.state(module="module.m") for name in "bc"}
    service.watch(states, files, roots=BY_FOLDER)
    service.run()
    assert not service.jobs
    service.push("one", {"a/main.tf": TRIGGERED % 2})
    assert service.jobs == {"compare": 1, "predict": 1}
    service.push("one", {"a/README.md": "words"})
    assert service.jobs["predict"] == 1
    service.push("shared", {"modules/m/main.tf": TRIGGERED % 2})
    touched = [("one", "a.tfstate"), ("shared", "b.tfstate"), ("shared", "c.tfstate")]
    assert service.proposed() == {key: ["delete-create"] for key in touched}
    service.jobs.clear()
    service.origin.commit({"README.md": "words"})
    service.run()
    assert service.jobs == {"survey": 1, "compare": 2}


def test_a_branch_with_no_recent_commit_is_left_alone(service):
    service.watch({"a.tfstate": samples.state()}, {"a/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    service.push("old", {"a/main.tf": TRIGGERED % 2}, GIT_COMMITTER_DATE="2020-01-01T00:00:00Z")
    assert not service.proposed()


def test_roots_are_tied_by_their_backends_and_the_others_say_why_not(service):
    states = service.folder
    files = {
        "app/main.tf": backend("local", path="../../states/app.tfstate", workspace_dir="../../states/app.d"),
        "partial/main.tf": backend("s3", key="partial"),
        "elsewhere/main.tf": backend("s3", bucket="other", key="partial"),
        "empty/main.tf": backend("s3"),
        "none/main.tf": 'module "m" {\n  source = "../lib"\n}\n',
        "lib/main.tf": "",
        "modules/unused/main.tf": "",
        "twin-1/main.tf": backend("local", path=str(states / "twin")),
        "twin-2/main.tf": backend("local", path=str(states / "twin")),
        "broken/main.tf": backend("s3")[:-3],
    }
    tied = ["app.d/dev/terraform.tfstate", "app.tfstate", "env:/prod/partial", "partial"]
    service.watch({key: samples.state(lineage=key) for key in (*tied, "twin", "unrelated")}, files)
    assert service.configured() == tied
    causes = {"broken": "main.tf, line", "elsewhere": "s3://other/partial", "empty": "does not say where"}
    causes |= {"none": "no backend block", "twin-1": "also claimed by twin-2", "twin-2": "also claimed by twin-1"}
    problems = service.problems()
    assert problems.keys() == causes.keys()
    assert all(cause in problems[folder] for folder, cause in causes.items()), problems


def test_each_workspace_gets_its_own_var_file(service):
    files = {"app/main.tf": FROM_VARIABLE} | {
        f"app/env/{name}.tfvars": f'trigger = "{name}"' for name in ("dev", "prod")
    }
    roots = [{"path": "app", "state": "{env}/app.tfstate", "var_files": "env/{env}.tfvars"}]
    service.watch({f"{name}/app.tfstate": samples.state(name, name) for name in ("dev", "prod")}, files, roots=roots)
    service.push("values", {"app/env/dev.tfvars": 'trigger = "new"'})
    service.push("comment", {"app/main.tf": f"# words\n{FROM_VARIABLE}"})
    unchanged = {("comment", f"{name}/app.tfstate"): [] for name in ("dev", "prod")}
    assert service.proposed() == {("values", "dev/app.tfstate"): ["delete-create"]} | unchanged


def test_a_terragrunt_unit_gets_its_inputs_and_no_value_is_kept(service):
    secret = "planted-secret"
    root = 'remote_state {\n  backend = "s3"\n  config = { bucket = "tf-${get_aws_account_id()}", key = "${path_relative_to_include()}.tfstate" }\n}\n'  # noqa: E501
    unit = 'include {\n  path = find_in_parent_folders()\n}\nterraform {\n  source = "../../modules//m"\n}\n'
    reads = unit + 'dependency "net" {\n  config_path = "../net"\n}\ninputs = { trigger = %s }\n'
    files = {"live/terragrunt.hcl": root, "live/net/terragrunt.hcl": unit, "modules/m/main.tf": FROM_VARIABLE}
    files["live/app/terragrunt.hcl"] = reads % "dependency.net.outputs.id"
    states = {
        "net.tfstate": samples.state("unset", "net", outputs={"id": secret}),
        "app.tfstate": samples.state(secret),
    }
    service.watch(states, files)
    service.push("same", {"live/app/terragrunt.hcl": reads % "lower(dependency.net.outputs.id)"})
    service.push("other", {"live/app/terragrunt.hcl": reads % "upper(dependency.net.outputs.id)"})
    assert service.proposed() == {("same", "app.tfstate"): [], ("other", "app.tfstate"): ["delete-create"]}
    assert not service.problems()
    [link] = link_views.links(service.database, limit=5)
    assert (link.consumer, link.producer, link.kind) == ("app.tfstate", "net.tfstate", "terragrunt")
    kept = {path: data for path, data in all_bytes(service.folder.parent).items() if path.parent != service.folder}
    assert not [path for path, data in kept.items() if secret.encode() in data.lower()]


READS_NET = (
    'data "terraform_remote_state" "net" { backend = "local" }\n'
    "locals { vpc = data.terraform_remote_state.net.outputs.%s }\n"
)
DEPENDS_ON_NET = 'dependency "net" {\n  config_path = "../net"\n}\ninputs = { vpc = dependency.net.outputs.%s }\n'
OFFERS = 'output "%s" { value = "x" }\n'


@pytest.mark.parametrize(("file", "text"), [("app/main.tf", READS_NET), ("app/terragrunt.hcl", DEPENDS_ON_NET)])
def test_a_branch_that_removes_an_output_names_its_consumer_until_it_mends_that_too(service, file, text):
    copies = [linked_states.reads("net", {"vpc": "x"}, path="net.tfstate")] if text == READS_NET else []
    states = {"net.tfstate": linked_states.state("net", vpc="x"), "app.tfstate": linked_states.state("app", *copies)}
    service.watch(states, {"net/main.tf": OFFERS % "vpc", "app/main.tf": "", file: text % "vpc"}, roots=BY_FOLDER)

    def severities():
        with service.database.read() as connection:
            [branch] = (each for each in db.branches.of_repository(connection, "infra").values() if not each.is_default)
            return {each.severity for each in db.branches.predictions(connection, branch.id).values()} - {None}

    service.push("rename", {"net/main.tf": OFFERS % "vpc_id"})
    [finding] = queries.findings(service.database)
    assert finding.severity == "critical" and "the output vpc, which will break app.tfstate" in finding.summary
    service.push("rename", {file: text % "vpc_id"})
    assert (queries.findings(service.database), severities()) == ([], set())
    service.push("rename", {file: text % "vpc"})
    assert [each.summary for each in queries.findings(service.database)] == [finding.summary]
    assert severities() == {"critical"}


def test_a_branch_that_makes_an_output_null_names_its_consumer(service):
    states = {
        "net.tfstate": linked_states.state("net", vpc="x"),
        "app.tfstate": linked_states.state("app", linked_states.reads("net", {"vpc": "x"}, path="net.tfstate")),
    }
    offers = 'locals { on = %s }\noutput "vpc" { value = local.on ? "x" : null }\n'
    service.watch(states, {"net/main.tf": offers % "true", "app/main.tf": READS_NET % "vpc"}, roots=BY_FOLDER)
    service.push("off", {"net/main.tf": offers % "false"})
    [finding] = queries.findings(service.database)
    assert "the output vpc, which will break app.tfstate" in finding.summary


def test_a_module_upgrade_is_predicted_once_its_registry_answers(service, tmp_path):
    module = Repository(tmp_path / "module")
    commits = {f"{number}.0.0": module.commit({"main.tf": TRIGGERED % number}) for number in (1, 2)}
    with Server(tmp_path) as server:
        server.publish("acme/m/aws", {v: f"git::{server.url}/git/module?ref={c}" for v, c in commits.items()})
        call = f'module "m" {{\n  source = "{server.host}/acme/m/aws"\n  version = "~> %s.0"\n}}\n'
        states = {"a.tfstate": samples.state(module="module.m")}
        service.watch(states, {"a/main.tf": call % 1}, roots=BY_FOLDER)
        assert "add it to module_hosts" in service.problems()["a"]
        service.restart(module_hosts=[server.url])
        working = dict(server.routes)
        server.answer("/v1/modules/acme/m/aws/2.0.0/download", status=503)
        service.push("upgrade", {"a/main.tf": call % 2})
        assert "HTTP 503" in service.problems()["upgrade"]
        server.routes = working
        service.skip_waits()
        service.run()
    assert (service.proposed()["upgrade", "a.tfstate"], service.problems()) == (["delete-create"], {})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("https://ci:hunter2@example.com/a.git", "set `token`"),
        ({"url": "https://example.com/a.git", "commit_status": True}, "needs `forge`"),
        ({"url": ".", "root": []}, "did you mean roots"),
    ],
)
def test_bad_settings_say_what_to_mend(entry, cause):
    with pytest.raises(SettingsError, match=cause) as refusal:
        load_settings(environ={"TFKNOT_REPOSITORIES": json.dumps([entry])})
    assert "hunter2" not in str(refusal.value)


def test_a_cache_that_cannot_be_written_is_named(service, tmp_path):
    (tmp_path / "file").touch()
    service.restart(cache_dir=tmp_path / "file/cache")
    service.watch({"a.tfstate": samples.state()}, {"a/main.tf": ""}, roots=BY_FOLDER)
    with client_for(service) as client:
        assert client.get("/api/v1/repositories").json()["items"][0]["error"].endswith("set cache_dir")
    assert ("FAIL", "cache") in [result[:2] for result in check_repositories(service.context.settings)]


def test_the_page_the_api_and_the_check_show_a_repository(service):
    service.watch({"a.tfstate": samples.state()}, {"a/main.tf": "", "<b>/main.tf": ""}, roots=BY_FOLDER)
    with client_for(service) as client:
        page = client.get("/sources").text
        [status] = client.get("/api/v1/repositories").json()["items"]
        [problem] = client.get("/api/v1/repositories/problems").json()["items"]
    assert "No watched state has the key &lt;b&gt;.tfstate" in page
    assert (status["roots"], status["workspaces"], problem["folder"]) == (2, 1, "<b>")
    assert [result[0] for result in check_repositories(service.context.settings)] == ["ok", "note"]


def test_a_change_that_is_applied_before_it_is_merged_brings_nothing_more(service):
    service.watch({"a.tfstate": samples.state()}, {"a/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    service.push("feature", {"a/main.tf": TRIGGERED % 2})
    service.write("a.tfstate", samples.state("2", serial=2))
    assert service.proposed() == {("feature", "a.tfstate"): []}
    service.origin.git("merge", "feature")
    service.run()
    assert not service.proposed()


def test_the_real_plan_of_a_pull_request_shares_its_alert_and_ends_with_it(cycling):
    with client_for(cycling) as client:
        client.post("/api/v1/analyses?workspace=auto&proposal=feature", content=samples.REAL_PLAN)
    cycling.run()
    [plan] = queries.plans(cycling.database, status="proposed")
    assert (plan.predicted, cycling.rules().count("cycle"), cycling.told()) == (False, 1, [])
    cycling.origin.git("branch", "-D", "feature")
    cycling.run()
    [resolution] = cycling.told()
    assert ("cycle" in cycling.rules(), "merged or gone" in resolution) == (False, True)


def test_a_branch_cannot_ignore_its_own_cycle_but_the_default_branch_can(cycling):
    ignore = {"prod/.tfknotignore": "cycle # applied in two steps\n"}
    cycling.push("feature", ignore)
    assert "cycle" in cycling.rules()
    cycling.origin.commit(ignore)
    cycling.run()
    cycling.push("feature", {"prod/main.tf": CYCLING + "\n"})
    assert "cycle" not in cycling.rules() and not cycling.told()
    [plan] = [each for each in queries.plans(cycling.database, status="proposed") if each.proposal == "feature"]
    [ignored] = queries.plan(cycling.database, plan.id).report.ignored
    assert ignored.ignore.reason == "applied in two steps"
    assert "applied in two steps" in client_for(cycling).get(f"/workspaces/{plan.workspace_id}").text


def test_a_saved_plan_takes_the_ignore_file_of_its_workspaces_repository(service):
    files = {"prod/main.tf": APPLIED, "prod/.tfknotignore": "cycle # applied in two steps\n"}
    service.watch({"prod.tfstate": STATE}, files, roots=BY_FOLDER)
    http, plan = client_for(service), samples.REAL_PLAN
    posted = http.post(f"/api/v1/analyses?workspace={service.workspace('prod.tfstate').id}", content=plan)
    service.run()
    answer = http.get(f"/api/v1/analyses/{posted.json()['id']}/report?format=sarif&folder=prod")
    (run,) = answer.json()["runs"]
    assert (answer.headers["content-type"], run["results"]) == ("application/sarif+json", [])
    assert run["automationDetails"]["id"] == "tfknot/prod/" and "applied in two steps" in answer.text
    assert not service.told()
