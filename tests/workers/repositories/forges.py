"""Stand-ins for the APIs of GitHub and GitLab, with one repository each, which answer as their makers describe."""

import hashlib
import json
import re
import time

from tests.workers.stand_ins import Answer, Endpoint

TOKEN = "a-secret-token"


def as_json(document, status=200, **headers):
    return Answer(
        status, json.dumps(document).encode(), tuple((name.replace("_", "-"), text) for name, text in headers.items())
    )


def _page(entries, query):
    size, number = min(int(query["per_page"]), 100), int(query.get("page", 1))
    return entries[(number - 1) * size : number * size]


class _Forge(Endpoint):
    """The token's user has the id 1."""

    def __init__(self):
        super().__init__()
        self.comments = []

    def add_comment(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, self.author_field: {"id": user}})
        return self.comments[-1]

    def _comments(self, last, query, body):
        if not body:
            return as_json(_page(self.comments, query))
        if self.method != (self.edit_method if last.isdecimal() else "POST") or len(body["body"]) > 65_536:
            return as_json({"message": "Validation Failed"}, 422)
        if not last.isdecimal():
            return as_json(self.add_comment(body["body"], 1), 201)
        self.comments[int(last) - 1]["body"] = body["body"]
        return as_json(self.comments[int(last) - 1])

    def answer(self, path, query, headers, body):
        self.requests.append((path, headers, body))
        if self.failures:
            return self.failures.pop(0)
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return as_json({"message": "Bad credentials"}, 401)
        if path == "/user":
            return as_json({"id": 1})
        return self.route(path, query, headers, json.loads(body) if body else None)


class GitHub(_Forge):
    """Every request but one that is answered with 304 counts against the token's limit."""

    author_field, edit_method = "user", "PATCH"

    def __init__(self, project="acme/infra"):
        super().__init__()
        self.project = project
        self.pulls, self.statuses = [], {}
        self.remaining, self.reset = 5000, int(time.time()) + 1800
        self.may_write = True

    def open(self, number, commit):
        head, base = ({"ref": "main", "sha": commit, "repo": {"id": repository}} for repository in (2, 1))
        self.pulls.append({"number": number, "head": head, "base": base})

    def route(self, path, query, headers, body):
        if not self.remaining:
            answer = as_json({"message": "API rate limit exceeded for user ID 1."}, 403)
        else:
            answer = self._within_limit(path.removeprefix(f"/repos/{self.project}/"), query, headers, body)
            self.remaining -= answer.status != 304
        limits = (("x-ratelimit-remaining", self.remaining), ("x-ratelimit-reset", self.reset))
        return answer._replace(headers=answer.headers + limits)

    def _within_limit(self, path, query, headers, body):
        if path == "pulls":
            page = _page(self.pulls, query)
            etag = f'W/"{hashlib.sha256(repr(page).encode()).hexdigest()}"'
            return Answer(304) if headers["If-None-Match"] == etag else as_json(page, etag=etag)
        if re.fullmatch(r"issues/(\d+/comments|comments/\d+)", path):
            return self._comments(path.rpartition("/")[2], query, body)
        if not path.startswith("statuses/"):
            return as_json({"message": "Not Found"}, 404)
        if not self.may_write:
            return as_json({"message": "Resource not accessible by personal access token"}, 403)
        if body["state"] not in ("error", "failure", "pending", "success") or len(body["description"]) > 140:
            return as_json({"message": "Validation Failed"}, 422)
        self.statuses[path.removeprefix("statuses/")] = body
        return as_json(body, 201)


class GitLab(_Forge):
    """The project has the number 1, and its fork 2. A status is a job in a pipeline of the same project and commit."""

    author_field, edit_method = "author", "PUT"

    def __init__(self, project="acme/infra"):
        super().__init__()
        self.project = project
        self.merge_requests, self.pipelines, self.parents = {}, [], {}
        self.writable = {1}

    def open(self, number, commit, source_project=1):
        branches = {"source_branch": f"change-{number}", "target_branch": "main"}
        projects = {"source_project_id": source_project, "target_project_id": 1}
        self.merge_requests[number] = {"iid": number, "sha": commit} | branches | projects

    def run_pipeline(self, commit, ref, project=1, source="merge_request_event"):
        fields = {"sha": commit, "ref": ref, "project_id": project, "source": source, "jobs": {}}
        self.pipelines.append({"id": len(self.pipelines) + 1} | fields)
        return self.pipelines[-1]

    def head_pipeline(self, number):
        request = self.merge_requests[number]
        branch = (request["source_project_id"], request["source_branch"])
        own = [each for each in self.pipelines if each["source"] == "merge_request_event"]
        own = [each for each in own if each["ref"].startswith(f"refs/merge-requests/{number}/")]
        found = own or [each for each in self.pipelines if (each["project_id"], each["ref"]) == branch]
        return found[-1] if found else None

    def route(self, path, query, _headers, body):
        project, rest = re.fullmatch(r"/projects/(\d+)/(.*)", path.replace(self.project, "1")).groups()
        last = rest.rpartition("/")[2]
        if rest == "merge_requests":
            return as_json(_page(list(self.merge_requests.values()), query))
        if re.fullmatch(r"merge_requests/\d+/notes(/\d+)?", rest):
            return self._comments(last, query, body)
        if rest.startswith("merge_requests/"):
            return as_json(self.merge_requests[int(last)] | {"head_pipeline": self.head_pipeline(int(last))})
        if rest == "pipelines":
            return as_json(_page([each for each in self.pipelines[::-1] if each["project_id"] == 1], query))
        if rest.startswith("repository/commits/"):
            return as_json({"id": last, "parent_ids": self.parents[last]})
        return self._set_status(int(project), last, body)

    def _set_status(self, project, commit, body):
        if body["state"] not in ("pending", "running", "success", "failed", "canceled", "skipped"):
            return as_json({"error": "state does not have a valid value"}, 400)
        if project not in self.writable:
            return as_json({"message": "403 Forbidden"}, 403)
        wanted = {"project_id": project, "sha": commit, "ref": body.get("ref"), "id": body.get("pipeline_id")}
        found = [each for each in self.pipelines if all(value in (None, each[key]) for key, value in wanted.items())]
        if not found and "ref" not in body:
            missing = "Pipeline for pipeline_id, sha and ref" if "pipeline_id" in body else "References for commit"
            return as_json({"message": f"404 {missing} Not Found"}, 404)
        jobs = (found[-1] if found else self.run_pipeline(commit, body["ref"], project, "external"))["jobs"]
        if jobs.get(body["name"]) == body["state"] == "pending":
            return as_json({"message": "Cannot transition status via :enqueue from :pending"}, 400)
        jobs[body["name"]] = body["state"]
        return as_json(body, 201)
