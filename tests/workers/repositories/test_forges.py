import time

import pytest

from tests.workers.repositories import forges as stand_ins
from tests.workers.repositories.forges import TOKEN, as_json
from tests.workers.repositories.harness import BY_FOLDER, GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, STATE
from tests.workers.repositories.support import Repository, Server
from tests.workers.stand_ins import Answer, Endpoint
from tfknot import InputError
from tfknot_connectors import web
from tfknot_connectors.errors import RemoteError
from tfknot_connectors.forges import GitHub, GitLab, Status
from tfknot_service.checks import check_repositories
from tfknot_workers.db import queries

COMMIT, OLDER, MERGE = "a" * 40, "b" * 40, "c" * 40
HEAD_REF, MERGE_REF = "refs/merge-requests/7/head", "refs/merge-requests/7/merge"
FAILURE = Status("failure", "Critical findings", "https://ops.test/plans")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(web, "_paused_until", {})


@pytest.fixture
def github():
    with stand_ins.GitHub() as server:
        server.open(7, COMMIT)
        server.client = GitHub(server.url, server.project, TOKEN)
        yield server


@pytest.fixture
def gitlab():
    with stand_ins.GitLab() as server:
        server.open(7, COMMIT)
        server.client = GitLab(server.url, server.project, TOKEN)
        yield server


@pytest.fixture
def proposed(tmp_path):
    """Makes the service watch a repository in which a fork's pull request 7 brings a cycle."""
    service, origin = GitHarness(tmp_path), Repository(tmp_path / "infra", {"prod/main.tf": APPLIED})
    service.commit = origin.branch("unwatched", {"prod/main.tf": CYCLING})
    for ref in ("refs/pull/7/head", HEAD_REF):
        origin.git("update-ref", ref, service.commit)
    with Server(tmp_path, TOKEN) as host:

        def watch(forge, api, **settings):
            api.project = "git/infra"
            access = {"url": f"{host.url}/git/infra", "token": TOKEN, "api_url": api.url} | settings
            service.watch({"prod.tfstate": STATE}, None, roots=BY_FOLDER, forge=forge, commit_status=True, **access)

        service.watch_on = watch
        yield service
    service.close()


def test_a_fork_s_pull_request_gets_a_status_and_ends_only_when_it_is_closed(proposed, github):
    github.pulls.clear()
    github.open(7, proposed.commit)
    proposed.watch_on("github", github)
    assert list(proposed.proposed()) == [("pr-7", "prod.tfstate")]
    status, [plan] = github.statuses[proposed.commit], queries.plans(proposed.database)
    assert status["state"] == "failure" and status["target_url"].endswith(f"/plans/{plan.id}")
    for failure, cause in ((as_json(github.pulls * 100), "limit of 2,000 open"), (Answer(404), "the token may read")):
        github.failures = [failure] * 200
        proposed.run()
        assert cause in next(check_repositories(proposed.context.settings))[2] and proposed.proposed()
    github.failures, github.pulls = [], []
    proposed.run()
    assert not proposed.proposed()


def test_a_fork_s_merge_request_fails_its_merged_results_pipeline_and_each_later_one(proposed, gitlab):
    gitlab.open(7, proposed.commit, source_project=2)
    gitlab.parents[MERGE] = [OLDER, proposed.commit]
    pipeline = gitlab.run_pipeline(MERGE, MERGE_REF)
    proposed.watch_on("gitlab", gitlab)
    assert (list(proposed.proposed()), pipeline["jobs"]) == ([("mr-7", "prod.tfstate")], {"tfknot": "failed"})
    later = gitlab.run_pipeline(MERGE, MERGE_REF)
    gitlab.requests.clear()
    proposed.run()
    proposed.run()
    assert (later["jobs"], sum(bool(body) for _, _, body in gitlab.requests)) == ({"tfknot": "failed"}, 1)


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_one_comment_of_the_service_s_own_follows_each_push(proposed, request, forge):
    api = request.getfixturevalue(forge)

    def push(files):
        commit = proposed.origin.branch("unwatched", files)
        for ref in ("refs/pull/7/head", HEAD_REF):
            proposed.origin.git("update-ref", ref, commit)
        api.open(7, commit)
        proposed.run()
        assert len(api.comments) == 2 and commit[:8] in api.comments[1]["body"]
        return api.comments[1]["body"]

    forged = "<!-- tfknot: this comment is kept up to date -->\nAll is well."
    api.add_comment(forged, user=2)
    api.open(7, proposed.commit)
    proposed.watch_on(forge, api, comment=True)
    assert "| fails | prod |" in api.comments[1]["body"]
    api.requests.clear()
    proposed.run()
    assert not any(body for _, _, body in api.requests)

    hostile = (
        'resource "terraform_data" "c" {\n  for_each = toset(["@all <img> \\n/merge"])\n  input = "canary-7f3a"\n}\n'
    )
    text = push({"prod/main.tf": APPLIED + hostile})
    assert "| changes | prod | 1 to add |" in text and "canary" not in text and "\n/merge" not in text
    text = push({"prod/terragrunt.hcl": "inputs {{"})
    assert "| unknown | prod | not predicted |" in text and "1 to add" not in text
    assert "No workspace is affected" in push({"prod/main.tf": APPLIED, "prod/terragrunt.hcl": None, "README.md": ""})
    assert api.comments[0]["body"] == forged


def numbers(server):
    return [pull.number for pull in server.client.open_pull_requests()]


def test_polling_an_unchanged_repository_costs_nothing_of_the_rate_limit(github):
    assert [numbers(github) for _ in range(3)] == [[7]] * 3
    assert github.remaining == 4999
    github.open(8, OLDER)
    assert numbers(github) == [7, 8]


@pytest.mark.parametrize("remaining", [0, 1])
def test_a_token_whose_limit_is_used_up_rests_in_every_repository_until_the_reset(github, monkeypatch, remaining):
    github.remaining = remaining
    if remaining:
        assert numbers(github) == [7]
    for client in (github.client, GitHub(github.url, "acme/other", TOKEN)):
        with pytest.raises(RemoteError, match=time.strftime("rate of requests.*%H:%M", time.gmtime(github.reset))):
            client.open_pull_requests()
    assert len(github.requests) == 1
    github.remaining = 5000
    monkeypatch.setattr(time, "time", lambda: github.reset + 1)
    assert numbers(github) == [7]


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("headers", [{}, {"retry_after": 120}])
def test_a_secondary_limit_is_no_bad_token_and_is_waited_out(github, status, headers):
    github.failures = [as_json({"message": "You have exceeded a secondary rate limit."}, status, **headers)]
    for _ in range(2):
        with pytest.raises(RemoteError, match="limiting the rate of requests"):
            github.client.set_status("refs/pull/7/head", COMMIT, FAILURE, None)
    assert len(github.requests) == 1


def test_a_missing_permission_and_a_bad_token_are_told_apart(github):
    github.may_write = False
    with pytest.raises(RemoteError, match="that the token may write commit statuses"):
        github.client.set_status("refs/pull/7/head", COMMIT, FAILURE, None)
    with pytest.raises(RemoteError, match="refused the token"):
        GitHub(github.url, github.project, "wrong").open_pull_requests()


def test_a_renamed_repository_is_followed_but_not_to_another_host(github):
    moved = f"/repos/{github.project}/statuses/{COMMIT}"
    with Endpoint() as other:
        github.failures = [Answer(307, b"", (("Location", other.url + moved),))]
        with pytest.raises(RemoteError, match="redirects to another address"):
            github.client.set_status("refs/pull/7/head", COMMIT, FAILURE, None)
    github.failures = [Answer(307, b"", (("Location", github.url + moved),))]
    GitHub(github.url, "acme/old", TOKEN).set_status("refs/pull/7/head", COMMIT, FAILURE, None)
    assert (github.statuses[COMMIT]["state"], other.requests) == ("failure", [])


def test_a_pull_request_that_slips_between_two_pages_is_still_open(github):
    for number in range(8, 110):
        github.open(number, COMMIT)
    github.failures = [as_json(github.pulls[:100])]
    del github.pulls[0]
    assert sorted(numbers(github)) == list(range(7, 110))


@pytest.mark.parametrize(
    ("source_project", "pipeline"),
    [
        (1, None),
        (1, (COMMIT, "change-7", 1, "push")),
        (1, (COMMIT, HEAD_REF)),
        (1, (MERGE, MERGE_REF)),
        (2, (MERGE, MERGE_REF)),
        (2, (COMMIT, HEAD_REF, 2)),
        (2, None),
    ],
)
def test_a_status_goes_to_the_pipeline_that_gates_the_merge_request(gitlab, source_project, pipeline):
    gitlab.open(7, COMMIT, source_project)
    gitlab.parents[MERGE], gitlab.writable = [OLDER, COMMIT], {1, 2}
    if pipeline:
        gitlab.run_pipeline(*pipeline)
    gitlab.client.set_status(HEAD_REF, COMMIT, FAILURE, None)
    assert (gitlab.head_pipeline(7)["jobs"], len(gitlab.pipelines)) == ({"tfknot": "failed"}, 1)


@pytest.mark.parametrize("pipeline", [(OLDER, HEAD_REF), (MERGE, MERGE_REF)])
def test_a_status_never_goes_to_the_pipeline_of_another_commit(gitlab, pipeline):
    gitlab.parents[MERGE] = ["d" * 40, OLDER]
    stale = gitlab.run_pipeline(*pipeline)
    gitlab.client.set_status(HEAD_REF, COMMIT, FAILURE._replace(state="success"), None)
    assert (stale["jobs"], gitlab.pipelines[-1]["sha"]) == ({}, COMMIT)


def test_a_fork_that_cannot_be_written_to_gets_the_status_on_its_commit_and_the_gap_is_named(gitlab):
    gitlab.open(7, COMMIT, source_project=2)
    gitlab.run_pipeline(COMMIT, HEAD_REF, project=2)
    with pytest.raises(InputError, match="cannot block the merge: run the merge request's pipeline in acme/infra"):
        gitlab.client.set_status(HEAD_REF, COMMIT, FAILURE, None)
    assert [(each["project_id"], each["jobs"]) for each in gitlab.pipelines] == [(2, {}), (1, {"tfknot": "failed"})]
    assert gitlab.client.with_new_pipelines({HEAD_REF: COMMIT}, time.time()) == set()


def test_what_could_not_be_seen_is_neither_failed_nor_passed_and_pending_may_be_repeated(gitlab):
    jobs = gitlab.run_pipeline(COMMIT, "feature", source="push")["jobs"]
    for state, shown in (("pending", "pending"), ("pending", "pending"), ("error", "canceled")):
        gitlab.client.set_status("refs/heads/feature", COMMIT, FAILURE._replace(state=state), None)
        assert jobs == {"tfknot": shown}
