"""What the jobs of one batch work with. Jobs read the source and the database, and write to neither."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

import tfknot
from tfknot.errors import InputError
from tfknot.model import Artifact
from tfknot.options import Thresholds
from tfknot.planning.evaluation import evaluated
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import Connections, read_connections
from tfknot.report import Report, Severity
from tfknot.report.links import OutputRemovals
from tfknot.rules.registry import RULES_BY_ID
from tfknot_connectors.backends.base import check_start
from tfknot_workers import db, digests
from tfknot_workers.context import Context
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.db.views import WhatIf
from tfknot_workers.db.workspaces import FROM_GIT, KeptConfiguration, WithConfiguration, WithState, WorkspaceName
from tfknot_workers.jobs import describing, matching
from tfknot_workers.jobs.read_ahead import ReadAhead
from tfknot_workers.links import findings as link_findings
from tfknot_workers.settings.policy import Policy

# The share of its threshold down to which an open finding keeps its severity, so that it does not flap.
_STANDS_DOWN_TO = 0.8
_RULES_WITH_THRESHOLDS = [rule.id for rule in RULES_BY_ID.values() if rule.uses_thresholds]
_NO_WHAT_IF = WhatIf()

NO_WORKSPACE = WorkspaceName("", "", "")
"""For a file that belongs to no workspace, so that no override applies to it."""


class Fetched(NamedTuple):
    """An object that has been downloaded and read."""

    artifact: Artifact
    digest: str
    modified_at: float
    version_id: str | None
    connections: Connections


class Batch:
    """Loads what its jobs need with a few queries, however many they are."""

    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self.context = context
        self.settings = context.settings
        ids = [job.subject for job in jobs]
        with context.database.read() as connection:
            self.objects = db.objects.by_id(connection, ids)
            self.workspaces = db.workspaces.by_id(connection, ids, WithConfiguration)
            self.plans = db.plans.by_workspace(connection, list(self.workspaces))
            # A scan judges afresh, since the thresholds may have changed.
            watched = [job.subject for job in jobs if not job.quiet and job.subject in self.workspaces]
            self.open_severity = db.findings.worst_own(connection, watched, _RULES_WITH_THRESHOLDS)
        scanned = [job.subject for job in jobs if job.kind == "read" and job.quiet and job.subject in self.objects]
        self.read_ahead = ReadAhead(context, [self.objects[subject] for subject in scanned])

    def policy(self, workspace: WorkspaceName) -> Policy:
        return self.settings.policy(workspace.source, workspace.key)

    def is_under_way(self, job: Job) -> bool:
        """Its download has begun, and would be made again if the job went back to the queue."""
        return job.subject in self.objects and self.read_ahead.has_started(self.objects[job.subject])

    def fetch(self, source_name: str, key: str, version_id: str | None = None, *, expected: bool = True) -> Fetched:
        """The object's bytes, with their secrets, go no further than this."""
        source, limits = self.context.source(source_name), self.settings.limits
        content = source.get(key, limits.size, version_id) if version_id else self.read_ahead.get(source_name, key)
        try:
            opened = evaluated(open_input(content.data, limits=limits, keys=source.keys), limits)
        except InputError:
            # A log or a template is not valid JSON either, but it is no damaged state.
            if not expected:
                check_start(content.data)
            raise
        modified_at = min(max(0.0, content.modified_at), self.context.now())
        digest = digests.digest(content.data)
        return Fetched(opened.artifact, digest, modified_at, content.version_id, read_connections(opened))

    def stored_state(self, workspace_id: str) -> WithState | None:
        with self.context.database.read() as connection:
            return db.workspaces.get(connection, workspace_id, WithState)

    def analyse(
        self,
        artifact: Artifact,
        workspace: WorkspaceName,
        kept: KeptConfiguration | None = None,
        *,
        what_if: WhatIf = _NO_WHAT_IF,
        proposed: Artifact | None = None,
        open_severity: Severity | None = None,
    ) -> Report:
        """`proposed` is an uploaded configuration, which takes the place of the kept one."""
        report = tfknot.analyze(
            artifact,
            config=proposed or (Artifact.from_bytes(kept.data) if kept else None),
            config_age_seconds=max(0.0, self.context.now() - kept.planned_at) if kept and not proposed else None,
            thresholds=_eased(self.policy(workspace).thresholds, open_severity),
            limits=self.settings.limits,
            **structs.asdict(what_if),
        )
        if kept and kept.digest.startswith(FROM_GIT):
            # It is the default branch's as of the last poll, however long ago that changed.
            report = structs.replace(report, configuration_age_seconds=None)
        if (what_if.destroy or what_if.remove) and report.change and not artifact.plan:
            deleted = tuple(each.address for each in report.change.actions if each.action == "delete")
            removals = OutputRemovals(outputs_left=() if what_if.destroy else None, parameters=deleted)
            return self.with_consumers(report, removals, workspace)
        return self.with_consumers(report, OutputRemovals.of(artifact), workspace)

    def without_ignored_rules(self, report: Report, workspace: WorkspaceName) -> Report:
        ignored = self.policy(workspace).ignore_rules
        return structs.replace(report, findings=tuple(each for each in report.findings if each.rule not in ignored))

    def with_consumers(self, report: Report, removals: OutputRemovals | None, workspace: WorkspaceName) -> Report:
        """Adds the workspaces that a plan would break."""
        if not workspace.id or not removals:
            return report
        with self.context.database.read() as connection:
            return link_findings.with_consumers(connection, report, workspace.id, removals)

    def analyse_plan(
        self, artifact: Artifact, plan: PlanRow, workspace: WorkspaceName | None = None, what_if: WhatIf = _NO_WHAT_IF
    ) -> tuple[Report, AnalysedPlan]:
        """By the thresholds of the plan's workspace."""
        if not workspace:
            with self.context.database.read() as connection:
                workspace = matching.match(connection, self.settings, plan).workspace or NO_WORKSPACE
        artifact = self._with_ignore_file(artifact, workspace)
        report = self.analyse(artifact, workspace, what_if=what_if)
        return report, describing.analysed_plan(plan, artifact, report, self.policy(workspace).thresholds)

    def _with_ignore_file(self, artifact: Artifact, workspace: WorkspaceName) -> Artifact:
        """A saved plan holds no ignore file, so it takes the one of its workspace's repository, and passes it on."""
        if not (workspace.id and artifact.configuration and artifact.plan) or artifact.plan.prediction:
            return artifact
        with self.context.database.read() as connection:
            stored = db.workspaces.get(connection, workspace.id, WithConfiguration)
        kept = Artifact.from_bytes(stored.kept.data).configuration if stored and stored.kept else None
        if not kept or not kept.ignores:
            return artifact
        return structs.replace(artifact, configuration=structs.replace(artifact.configuration, ignores=kept.ignores))


def _eased(thresholds: Thresholds, open_severity: Severity | None) -> Thresholds:
    return structs.replace(
        thresholds,
        warning_seconds=thresholds.warning_seconds * (_STANDS_DOWN_TO if open_severity else 1),
        critical_seconds=thresholds.critical_seconds * (_STANDS_DOWN_TO if open_severity == "critical" else 1),
    )
