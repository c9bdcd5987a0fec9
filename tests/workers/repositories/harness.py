"""The workers' harness, with a real git repository beside its states."""

from collections import Counter

from tests.workers.harness import Harness
from tests.workers.repositories.support import Repository
from tfknot_workers.db import queries, repository_views
from tfknot_workers.polling.repositories import RepositoryPoller

BY_FOLDER = [{"path": "{name}", "state": "{name}.tfstate"}]


class GitHarness(Harness):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.jobs = Counter()

    def watch(self, states, files, settings=None, **repository):
        for key, body in states.items():
            self.put(key, body)
        self.origin = Repository(self.folder.parent / "infra", files)
        self.restart(repositories=[{"name": "infra", "url": str(self.origin.path)} | repository], **settings or {})
        self.run()
        self.told()
        self.jobs.clear()

    def poll(self):
        super().poll()
        self.work()
        for repository in self.context.settings.repositories:
            RepositoryPoller(self.context, repository).poll()

    def push(self, branch, files, **variables):
        commit = self.origin.branch(branch, files, **variables)
        self.run()
        return commit

    def proposed(self):
        """The actions that each branch would bring to each workspace."""
        plans = (queries.plan(self.database, plan.id) for plan in queries.plans(self.database, status="proposed"))
        return {
            (plan.proposal, queries.workspace(self.database, plan.workspace_id).key): [
                action.action for action in plan.report.change.actions
            ]
            for plan in plans
        }

    def configured(self):
        return [key for key in self.keys() if "configuration" in self.workspace(key).report.evidence]

    def problems(self):
        return {each.branch or each.folder: each.cause for each in repository_views.problems(self.database)}
