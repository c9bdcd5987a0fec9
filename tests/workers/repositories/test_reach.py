"""A pull request is green only if each watched workspace that it may change was predicted."""

from unittest.mock import Mock

import pytest

from tests.workers.harness import Harness
from tests.workers.repositories import samples
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, FROM_VARIABLE, STATE, TRIGGERED, backend
from tests.workers.repositories.support import Server, all_bytes
from tfknot.errors import InputError
from tfknot_service import metrics
from tfknot_workers import db
from tfknot_workers.db import queries
from tfknot_workers.jobs.kinds import compare, predict
from tfknot_workers.polling.repositories import RepositoryPoller

NOTHING = ("success", "Outcome: no-change. Changes no watched workspace")


class Forged(GitHarness):
    """With a stand-in for GitHub, on which each branch that is opened is a pull request."""

    def start(self, server, states, files, **repository):
        self.server = server
        server.answer("/repos/git/infra/pulls", [])
        access = {"url": f"{server.url}/git/infra", "token": "a-token", "api_url": server.url}
        self.watch(states, files, forge="github", commit_status=True, **access, **repository)

    def open(self, files):
        self.propose(self.origin.branch("feature", files))

    def propose(self, commit):
        self.origin.git("update-ref", "refs/pull/7/head", commit)
        side = {"ref": "main", "sha": commit, "repo": {"id": 1}}
        self.server.answer("/repos/git/infra/pulls", [{"number": 7, "head": side | {"ref": "feature"}, "base": side}])

    def statuses(self):
        return [(body["state"], body["description"]) for _, body in self.server.posted()]

    def status(self, files=None):
        if files:
            self.open(files)
        self.skip_waits()
        self.run()
        return self.statuses()[-1]


@pytest.fixture
def start(tmp_path):
    service = Forged(tmp_path)
    with Server(tmp_path) as server:
        yield lambda *arguments, **repository: service.start(server, *arguments, **repository) or service
    service.close()


@pytest.mark.parametrize("states", [{"prod.tfstate": STATE}, {}])
def test_no_green_until_the_store_has_answered(start, tmp_path, states):
    service = start({}, {"prod/main.tf": APPLIED}, roots=BY_FOLDER)
    service.folder = tmp_path / "away"
    service.restart(sources=[{"name": "away", "url": str(service.folder)}])
    service.open({"prod/main.tf": CYCLING})
    RepositoryPoller(service.context, service.context.settings.repositories[0]).poll()
    service.work()
    assert service.statuses()[-1][0] == "pending"
    assert service.status()[0] == "error"
    assert "the source away may hold a state of prod" in service.problems()["pr-7"]
    service.folder.mkdir()
    for key, body in states.items():
        service.put(key, body)
    assert service.status()[0] == ("failure" if states else "success")
    assert NOTHING not in service.statuses()[:-1]


def test_a_state_that_cannot_be_read_is_an_error_beside_those_that_can(start):
    roots = [{"path": "app", "state": "{env}.tfstate"}]
    service = start({"dev.tfstate": samples.state(), "prod.tfstate": b"{"}, {"app/main.tf": TRIGGERED % 1}, roots=roots)
    assert service.status({"app/main.tf": TRIGGERED % 2})[0] == "error"
    assert "prod.tfstate, a state of app, cannot be read" in service.problems()["pr-7"]
    assert service.status({"app/main.tf": TRIGGERED % "${terraform_data.a.id}"})[0] == "failure"


def test_a_pull_request_that_is_no_longer_predicted_does_not_stay_green(start):
    service = start({"app.tfstate": samples.state()}, {"app/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    assert service.status({"app/main.tf": TRIGGERED % 2})[0] == "success"
    service.days_passed = service.context.settings.plan_max_age_days + 1
    service.origin.commit({"app/other.tf": ""})
    assert service.status() == (
        "pending",
        "Not predicted, as the branch is too old or unrelated to the default one: rebase it or push to it",
    )


@pytest.mark.parametrize(
    ("path", "text", "var_files", "state"),
    [
        ("app/env/prod.tfvars", 'trigger = "2"', [], "error"),
        ("env/prod.tfvars", 'trigger = "2"', [], "error"),
        ("app/env/prod.tfvars", "trigger = ", [], "error"),
        ("app/env/prod.tfvars", 'trigger = "2"', ["env/{workspace}.tfvars"], "error"),
        ("app/env/prod.tfvars", 'trigger = "2"', ["env/prod.tfvars"], "predicted"),
        ("app/terraform.tfvars", 'trigger = "2"', [], "predicted"),
        ("app/env/dev.tfvars", 'trigger = "2"', ["env/prod.tfvars"], "nothing"),
        ("app/env/prod.tfvars", '# words\ntrigger = "1"', [], "nothing"),
        ("app/backend.tfvars", 'bucket = "other"', [], "nothing"),
        ("app/examples/full.tfvars", 'trigger = "2"', [], "nothing"),
    ],
)
def test_an_edit_of_a_var_file_alone(start, path, text, var_files, state):
    files = {"app/main.tf": FROM_VARIABLE, "app/env/prod.tfvars": 'trigger = "1"'}
    service = start({"app.tfstate": samples.state()}, files, roots=[BY_FOLDER[0] | {"var_files": var_files}])
    status = service.status({path: text})
    assert (status[0] == "error", status == NOTHING) == (state == "error", state == "nothing")
    assert (path in service.problems().get("pr-7", "")) == (state == "error")
    assert (service.proposed().get(("pr-7", "app.tfstate")) == ["delete-create"]) == (state == "predicted")


def verdicts(service):
    """The outcome in the commit status, the list of plans, the plan's report and the metrics."""
    [plan] = [each for each in queries.plans(service.database, status="proposed") if each.proposal == "pr-7"]
    with service.database.read() as connection:
        counted = [outcome for outcome, count in db.plans.count_proposed_by_outcome(connection).items() if count]
    report = queries.plan(service.database, plan.id).report
    in_status = service.statuses()[-1][1].removeprefix("Outcome: ").partition(".")[0]
    return {in_status, plan.outcome, report.change.outcome, *counted}, " ".join(gap.message for gap in report.gaps)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"prod/env/prod.tfvars": 'size = "2"'}, "the change edits prod/env/prod.tfvars"),
        ({"prod/backend.tf": backend("s3", key="new.tfstate")}, "at another state"),
    ],
)
def test_a_change_that_the_prediction_misses_leaves_one_verdict(start, change, cause):
    files = {"prod/backend.tf": PROD, "prod/variables.tf": 'variable "size" { default = "1" }'}
    files |= {"prod/main.tf": TRIGGERED % 1, "prod/env/prod.tfvars": 'size = "1"'}
    service = start({"prod.tfstate": samples.state()}, files)
    replacing = files | {"prod/main.tf": TRIGGERED % 2}
    service.status(replacing)
    assert verdicts(service) == ({"destroys"}, "")
    assert service.status(replacing | change)[0] == "error"
    outcomes, gaps = verdicts(service)
    assert outcomes == {"unknown"}
    assert cause in gaps
    assert service.status(replacing)[0] == "success"
    assert verdicts(service) == ({"destroys"}, "")


@pytest.mark.parametrize(("job", "step", "trigger"), [(predict, "open_predictor", 5), (compare, "changed_paths", 2)])
def test_a_job_that_fails_does_not_leave_the_verdict_of_an_earlier_commit(start, monkeypatch, job, step, trigger):
    service = start({"app.tfstate": samples.state()}, {"app/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    service.status({"app/main.tf": TRIGGERED % 2})
    with monkeypatch.context() as patch:
        patch.setattr(job, step, Mock(side_effect=InputError("it is too large")))
        for later in (3, 4):
            assert service.status({"app/main.tf": TRIGGERED % later})[0] == "error"
            assert verdicts(service) == (
                {"unknown"},
                "This report is an earlier one, since the latest prediction failed: it is too large.",
            )
    service.status({"app/main.tf": TRIGGERED % trigger})
    assert verdicts(service) == ({"destroys"}, "")


def test_a_root_module_is_not_said_to_lack_a_state_that_is_still_to_be_read(start, tmp_path):
    service = start({}, {name + "/main.tf": APPLIED for name in ("prod", "broken", "new")}, roots=BY_FOLDER)
    service.folder = tmp_path / "later"
    service.folder.mkdir()
    service.put("prod.tfstate", STATE)
    service.put("broken.tfstate", b"{")
    service.restart(sources=[{"name": "later", "url": str(service.folder)}])
    RepositoryPoller(service.context, service.context.settings.repositories[0]).poll()
    service.work()
    assert set(service.problems().values()) == {"the source later has not been listed yet"}
    Harness.poll(service)
    service.skip_waits()
    service.work()
    assert service.problems()["prod"] == "prod.tfstate has not been read yet"
    service.skip_waits()
    service.work()
    assert "configuration" in service.workspace("prod.tfstate").report.evidence
    assert service.problems() == {
        "broken": "broken.tfstate, a state of broken, cannot be read: see its workspace for the cause",
        "new": "no watched state has the key new.tfstate",
    }


@pytest.mark.parametrize(
    ("source", "reaches_others"),
    [('"${local.base}/app"', False), ('"${var.base}/app"', False), ('"../lib/${var.name}"', True), ("var.all", True)],
)
def test_an_edit_of_a_module_whose_source_is_computed_is_predicted(start, source, reaches_others):
    values = {"base": "../lib", "name": "app", "all": "../lib/app"}
    main = 'locals { base = "../lib" }\n' + "".join(f'variable "{name}" {{}}\n' for name in values)
    main += f'module "m" {{\nsource = {source}\n}}\n'
    files = {"prod/main.tf": main, "lib/app/main.tf": TRIGGERED % 1, "lib/other/main.tf": ""}
    roots = [{"path": "prod", "state": "prod.tfstate", "variables": values}]
    states = {"prod.tfstate": samples.state(module="module.m"), "untied.tfstate": STATE}
    service = start(states, files, roots=roots)
    assert service.status({"lib/app/main.tf": TRIGGERED % 2}) == (
        "success",
        "Outcome: destroys. No new findings in 1 workspace",
    )
    service.status({"lib/app/main.tf": TRIGGERED % 1, "lib/other/main.tf": "# words"})
    assert (("pr-7", "prod.tfstate") in service.proposed()) == reaches_others
    loop = TRIGGERED % "${terraform_data.b.id}" + 'resource "terraform_data" "b" { input = terraform_data.a.id }\n'
    assert service.status({"lib/app/main.tf": loop, "lib/other/main.tf": ""})[0] == "failure"


def test_a_submodule_that_moves_is_an_error(start):
    files = {"prod/main.tf": 'module "m" { source = "../shared/app" }'}
    service = start({"prod.tfstate": samples.state(module="module.m")}, files, roots=BY_FOLDER)
    origin = service.origin
    origin.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},shared")
    service.propose(origin.git("commit-tree", origin.git("write-tree"), "-p", "main", "-m", "change"))
    assert service.status()[0] == "error"


PROD = backend("s3", key="prod.tfstate")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"prod/main.tf": None, "moved/main.tf": PROD + CYCLING}, "it points moved at prod.tfstate"),
        ({"unplaced/main.tf": CYCLING}, "it changes unplaced, but it has no backend block"),
        ({"envs/test/main.tf": CYCLING}, "it changes envs/test, but it has no backend block"),
        ({"live/terragrunt.stack.hcl": "unit {"}, "it may change live, which tfknot cannot generate"),
        ({"live/terragrunt.stack.hcl": ""}, None),
        ({"new/main.tf": backend("s3", key="new.tfstate")}, None),
        ({"elsewhere/main.tf": backend("s3", bucket="other", key="prod.tfstate")}, None),
        ({"modules/unused/main.tf": "", "README.md": ""}, None),
    ],
)
def test_a_root_module_that_is_tied_to_no_state(start, change, cause):
    states = {"prod.tfstate": STATE, "untied.tfstate": samples.state()}
    service = start(states, {"prod/main.tf": PROD + APPLIED, "unplaced/main.tf": ""})
    status = service.status(change)
    assert (status[0] == "error" and cause in service.problems()["pr-7"]) if cause else status == NOTHING


@pytest.mark.parametrize("roots", [[], BY_FOLDER])
def test_a_backend_that_names_another_state_is_an_error(start, roots):
    service = start({"prod.tfstate": STATE}, {"prod/main.tf": PROD + APPLIED}, roots=roots)
    for moved in (backend("s3", key="new.tfstate"), backend("s3", key="other.tfstate", bucket="other")):
        assert service.status({"prod/main.tf": moved + APPLIED})[0] == "error"
        assert "at another state" in service.problems()["pr-7"]
    assert service.status({"prod/main.tf": PROD + APPLIED + "locals {}"})[0] == "success"


@pytest.mark.parametrize("addition", [PROD, 'module "prod" { source = "../prod" }'])
def test_a_root_module_keeps_its_state_when_it_is_copied_or_called(start, addition):
    service = start({"prod.tfstate": STATE}, {"prod/main.tf": PROD + APPLIED})
    service.origin.commit({"other/main.tf": addition})
    assert service.status({"prod/main.tf": PROD + CYCLING})[0] == "failure"


def test_a_branch_cannot_show_another_root_module_s_secret_by_declaring_it(start, tmp_path):
    secret = "planted-secret"
    roots = [*BY_FOLDER, {"variables": {"token": secret}}]
    service = start({"app.tfstate": samples.state()}, {"app/main.tf": TRIGGERED % 1}, roots=roots)
    keyed = 'variable "token" {}\nresource "terraform_data" "b" { for_each = toset([var.token]) }\n'
    service.status({"app/other.tf": keyed + 'module "m" { source = "${var.token}.test/a/b/c" }'})
    assert service.proposed()["pr-7", "app.tfstate"] == ["create"]
    plans = [queries.plan(service.database, each.id) for each in queries.plans(service.database)]
    assert secret not in str((service.problems(), plans))
    assert not [path for path, data in all_bytes(tmp_path).items() if secret.encode() in data]


UNIT = 'inputs = { trigger = get_env("TRIGGER"), name = %s }\n'
KEYED = 'variable "name" {}\nresource "terraform_data" "b" { for_each = toset([var.name]) }\n'
GENERATES = 'generate "g" {\npath = "g.tf"\nif_exists = "overwrite"\ncontents = <<EOF\n%s\nEOF\n}\n'
PLAIN = UNIT % '"plain"'


@pytest.mark.parametrize(
    ("unit", "state"),
    [
        (UNIT % '"other"', "success"),
        (UNIT % 'get_env("TOKEN")', "success"),
        (UNIT % '"a-${get_env("TOKEN", "")}"', "success"),
        (PLAIN + GENERATES % 'resource "terraform_data" "c" { for_each = toset(["${get_env("TOKEN")}"]) }', "error"),
        (PLAIN + 'terraform { source = "git::https://modules.test/${get_env("TOKEN")}" }', "error"),
        (
            PLAIN + 'terraform {\nextra_arguments "a" {\ncommands = ["plan"]\n'
            'arguments = ["-var", "name=${get_env("TOKEN")}"]\n}\n}',
            "error",
        ),
        (PLAIN + 'include "a" { path = get_env("TOKEN") }', "error"),
        (PLAIN + 'remote_state {\nbackend = "s3"\nconfig = { bucket = "b", key = get_env("TOKEN") }\n}', "success"),
    ],
)
def test_a_branch_cannot_show_a_secret_through_get_env(start, tmp_path, unit, state):
    secret = "planted-secret"
    files = {"app/main.tf": FROM_VARIABLE + KEYED, "app/terragrunt.hcl": PLAIN}
    environment = {"TOKEN": secret, "TRIGGER": "1"}
    service = start({"app.tfstate": samples.state()}, files, roots=BY_FOLDER, environment=environment)
    assert service.status({"app/terragrunt.hcl": unit})[0] == state
    plans = [queries.plan(service.database, each.id) for each in queries.plans(service.database)]
    assert secret not in str((service.problems(), plans))
    assert not [path for path, data in all_bytes(tmp_path).items() if secret.encode() in data]
    if state == "success":
        assert service.proposed()["pr-7", "app.tfstate"] == ["create"]


def test_a_cycle_that_is_already_merged_fails_the_status_of_the_next_pull_request(start):
    service = start({"prod.tfstate": STATE}, {"prod/main.tf": CYCLING}, roots=BY_FOLDER)
    assert service.status({"prod/other.tf": 'resource "terraform_data" "other" {}'})[0] == "failure"


@pytest.mark.parametrize(
    ("new", "unacknowledged"), [(TRIGGERED % 2, ("failure", "Critical findings")), ("", ("success", "Warnings"))]
)
def test_a_pull_request_acknowledges_its_own_loss_of_data(start, new, unacknowledged):
    service = start({"prod.tfstate": samples.state()}, {"prod/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    service.restart(data_types=["terraform_data"])
    files = {"prod/main.tf": new + "\nlocals {}\n"}
    state, words = unacknowledged
    assert service.status(files) == (state, f"Outcome: destroys. {words} in 1 of 1 workspace")
    assert b'tfknot_proposed_plans{outcome="destroys"} 1.0' in metrics.render(service.context)
    files["prod/.tfknotignore"] = "data-loss terraform_data.a # no longer needed"
    assert service.status(files) == ("success", "Outcome: destroys. No new findings in 1 workspace")
    assert [plan.outcome for plan in queries.plans(service.database, status="proposed") if plan.proposal == "pr-7"] == [
        "destroys"
    ]


def test_a_loss_of_data_in_doubt_is_not_green_until_it_is_acknowledged(start):
    service = start({"prod.tfstate": samples.state()}, {"prod/main.tf": TRIGGERED % 1}, roots=BY_FOLDER)
    service.restart(data_types=["terraform_data"])
    files = {"prod/main.tf": 'data "external" "new" {\n  program = ["a"]\n}\n' + TRIGGERED % "${data.external.new.id}"}
    assert service.status(files)[0] == "error"
    files["prod/.tfknotignore"] = "data-loss terraform_data.a # no longer needed"
    assert service.status(files)[0] == "success"


@pytest.mark.parametrize(("left", "state"), [({}, "failure"), ({"lib/app/README.md": "words"}, "error")])
def test_a_pull_request_that_deletes_a_module_that_is_still_called(start, left, state):
    files = {"prod/main.tf": 'module "m" { source = "../lib/app" }', "lib/app/main.tf": TRIGGERED % 1}
    service = start({"prod.tfstate": samples.state(module="module.m")}, files | left, roots=BY_FOLDER)
    assert service.status({"lib/app/main.tf": None})[0] == state


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"code/a": "2"}, "destroys"),
        ({"words": ""}, "no-change. Changes no watched workspace"),
        ({"root.hcl": "locals { unused = [][0] }"}, "fails"),
    ],
)
def test_a_unit_that_is_given_the_top_of_the_repository(start, change, outcome):
    unit = 'include { path = "../root.hcl" }\ninputs = { trigger = get_repo_root() }'
    files = {"prod/main.tf": FROM_VARIABLE.replace("var.trigger", 'file("${var.trigger}/code/a")'), "code/a": "1"}
    files |= {"prod/terragrunt.hcl": unit, "root.hcl": ""}
    service = start({"prod.tfstate": samples.state("1")}, files, roots=BY_FOLDER)
    assert service.status(change)[1].startswith(f"Outcome: {outcome}")


def test_a_file_whose_path_is_among_the_variables_of_the_settings_is_predicted(start):
    files = {"app/main.tf": 'variable "path" {}\n' + TRIGGERED % "${file(var.path)}", "text/a": "1"}
    roots = [BY_FOLDER[0] | {"variables": {"path": "../text/a"}}]
    service = start({"app.tfstate": samples.state()}, files, roots=roots)
    service.status({"text/a": "2"})
    assert service.proposed() == {("pr-7", "app.tfstate"): ["delete-create"]}
