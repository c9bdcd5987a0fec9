"""The jobs themselves. They read the source and the database, and write to neither."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, islice, takewhile
from typing import Any

import msgspec
from sqlalchemy import Connection, select

import tfknot
from tfknot.errors import EncryptedError, InputError, NotAnArtifactError
from tfknot.formats.model import Artifact
from tfknot.options import Thresholds
from tfknot.report import Report, Severity
from tfknot_workers.alerts.tracking import OWN
from tfknot_workers.context import Context
from tfknot_workers.jobs import describing, matching, outcomes
from tfknot_workers.jobs.outcomes import KeptConfiguration, Outcome
from tfknot_workers.logs import log
from tfknot_workers.sources import GoneError, SourceError, layout
from tfknot_workers.sources.base import DeniedError, check_start
from tfknot_workers.store import tables
from tfknot_workers.store.database import Row
from tfknot_workers.store.ledger import Job
from tfknot_workers.store.views import WhatIf

_MOST_VERSIONS_BETWEEN_POLLS = 1000
_HISTORY_SECONDS = 5
# The share of its threshold down to which an open `slow-plan` keeps its severity, so that it does not flap.
_SLOW_PLAN_STANDS = 0.8
_TICK = describing.SNAPSHOT_GAP / 2 / _MOST_VERSIONS_BETWEEN_POLLS
_W = tables.workspaces.c
_NO_WHAT_IF = WhatIf()


class Computer:
    """Loads what a batch of jobs needs with a few queries."""

    def __init__(self, context: Context, jobs: Sequence[Job]) -> None:
        self._context = context
        self._settings = context.settings
        ids = [job.subject for job in jobs]
        columns = [column for column in _W if column.name not in ("report", "growth", "artifact")]
        with context.database.read() as connection:
            objects = connection.execute(select(tables.objects).where(tables.objects.c.id.in_(ids)))
            self._objects = {row.id: row for row in objects}
            workspaces = connection.execute(select(*columns).where(_W.id.in_(ids), _W.digest.is_not(None)))
            self._workspaces = {row.id: row for row in workspaces}
            self._plans = matching.plans_of(connection, list(self._workspaces)) if self._workspaces else {}
            # A scan judges afresh, since the thresholds may have changed.
            watched = [job.subject for job in jobs if not job.quiet and job.subject in self._workspaces]
            self._slow = _open_slow_plans(connection, watched) if watched else {}

    def compute(self, job: Job) -> Outcome:
        run = {"read": self._read, "reassess": self._reassess, "history": self._history, "analysis": self._analysis}
        try:
            return run[job.kind](job.subject)
        except GoneError:
            return outcomes.Postponed("the object was listed but is gone")
        except SourceError as error:
            return outcomes.Postponed(str(error))
        except InputError as error:
            return outcomes.Unreadable(str(error), encrypted=isinstance(error, EncryptedError))

    def _read(self, object_id: str) -> Outcome:
        if not (listed := self._objects.get(object_id)):
            return outcomes.NothingToDo()
        expected = listed.kind in ("state", "plan") or layout.kind_by_name(listed.key) in ("state", "plan")
        try:
            artifact, digest, modified_at, version_id = self._fetch(listed.source, listed.key, expected=expected)
        except NotAnArtifactError:
            if expected:
                raise
            return outcomes.Ignored()
        if artifact.plan:
            source = self._settings.source(listed.source)
            place = {"id": listed.id, "source": listed.source, "key": listed.key, "planned_at": modified_at}
            place |= describing.plan_origin(artifact, source, listed.key) | {"proposal": layout.proposal(listed.key)}
            return self._analyse_plan(artifact, place)[1]
        if not artifact.state:
            return outcomes.Ignored()
        shape = describing.shape(describing.instances(artifact.state))
        kept = self._configuration(object_id, matching.StateNow(**describing.identity(artifact.state), shape=shape))
        report = self._analyse(artifact, listed, kept, slow=self._slow.get(object_id))
        snapshot = describing.snapshot(artifact, report, digest, version_id, modified_at)
        has_deposed = any(group.deposed for group in artifact.state.objects)
        return outcomes.StateRead(snapshot, shape, report, artifact.to_bytes(), kept, has_deposed)

    def _fetch(
        self, name: str, key: str, version_id: str | None = None, *, expected: bool = True
    ) -> tuple[Artifact, str, float, str | None]:
        """The object's bytes, with their secrets, go no further than this."""
        source, limits = self._context.source(name), self._settings.limits
        content = source.get(key, limits.size, version_id)
        try:
            artifact = tfknot.read(content.data, limits=limits, keys=source.keys)
        except InputError:
            # A log or a template is not valid JSON either, but it is no damaged state.
            if not expected:
                check_start(content.data)
            raise
        modified_at = min(max(0.0, content.modified_at), self._context.now())
        return artifact, describing.digest(content.data), modified_at, content.version_id

    def _configuration(self, workspace_id: str, state: matching.StateNow) -> KeptConfiguration | None:
        """Chosen before the analysis, so that the apply of a plan is never judged by the configuration before it."""
        workspace = self._workspaces.get(workspace_id)
        kept = _kept(workspace) if workspace and workspace.lineage == state.lineage else None
        plan = matching.describing_plan(self._plans.get(workspace_id, ()), state, kept.planned_at if kept else None)
        if not plan or (kept and kept.digest == plan["digest"]):
            return kept
        columns = tables.plans.c
        row = self._one(select(columns.configuration).where(columns.id == plan["id"], columns.digest == plan["digest"]))
        return KeptConfiguration(plan["digest"], plan["planned_at"], row.configuration) if row else kept

    def _analyse(
        self,
        artifact: Artifact,
        place: Row,
        kept: KeptConfiguration | None = None,
        what_if: WhatIf = _NO_WHAT_IF,
        proposed: Artifact | None = None,
        slow: Severity | None = None,
    ) -> Report:
        return tfknot.analyze(
            artifact,
            config=proposed or (Artifact.from_bytes(kept.data) if kept else None),
            config_age_seconds=max(0.0, self._context.now() - kept.planned_at) if kept and not proposed else None,
            thresholds=_eased(self._settings.policy(place.source, place.key).thresholds, slow),
            limits=self._settings.limits,
            **msgspec.structs.asdict(what_if),
        )

    def _analyse_plan(
        self, artifact: Artifact, plan: dict[str, Any], owner: Row = None, what_if: WhatIf = _NO_WHAT_IF
    ) -> tuple[Report, outcomes.PlanRead]:
        if not owner:
            with self._context.database.read() as connection:
                owner = matching.match(connection, self._settings, plan)
        report = self._analyse(artifact, owner, what_if=what_if)
        thresholds = self._settings.policy(owner.source, owner.key).thresholds
        return report, outcomes.PlanRead(plan | describing.plan_content(artifact, report, thresholds))

    def _reassess(self, workspace_id: str) -> Outcome:
        if not (workspace := self._stored_workspace(workspace_id)):
            return outcomes.NothingToDo()
        state = Artifact.from_bytes(workspace.artifact)
        report = self._analyse(state, workspace, _kept(workspace), slow=self._slow.get(workspace_id))
        return outcomes.Reassessed(workspace.digest, workspace.configuration_digest, report)

    def _history(self, workspace_id: str) -> Outcome:
        """Read the versions before the current one, newest first: at first a backfill, later what polls missed."""
        workspace = self._workspaces.get(workspace_id)
        if not workspace or workspace.deleted_at:
            return outcomes.NothingToDo()
        found = outcomes.Backfilled([], {})
        try:
            complete = self._read_versions(workspace, found)
        except DeniedError as error:
            log.warning("cannot read older versions", source=workspace.source, key=workspace.key, cause=str(error))
            return found
        except SourceError:
            if not found.snapshots:
                raise
            complete = False
        return replace(found, through=workspace.version_id if complete else None, more=not complete)

    def _read_versions(self, workspace: Row, found: outcomes.Backfilled) -> bool:
        """Adds to `found`, and returns False if versions are left for another turn."""
        source, settings = self._context.source(workspace.source), self._settings.source(workspace.source)
        backfill = settings.backfill_versions if settings else 0
        columns = tables.snapshots.c
        with self._context.database.read() as connection:
            query = select(columns.version_id, columns.digest, columns.taken_at)
            rows = connection.execute(query.where(columns.workspace_id == workspace.id)).all()
        times, digests = {row.version_id: row.taken_at for row in rows}, {row.digest for row in rows}
        taken = sorted(row.taken_at for row in rows)
        versions = dropwhile(lambda version: version.id != workspace.version_id, source.versions(workspace.key))
        unseen = takewhile(lambda version: version.id != workspace.history_through, versions)
        limit = _MOST_VERSIONS_BETWEEN_POLLS if workspace.history_through else backfill
        deadline, at = time.monotonic() + _HISTORY_SECONDS, workspace.changed_at
        for version in list(islice(unseen, 1, limit + 1)):
            at = times.get(version.id) or _time_before(at, version.modified_at, taken)
            if version.id in times:
                continue
            if found.snapshots and time.monotonic() > deadline:
                return False
            try:
                artifact, digest, _, _ = self._fetch(workspace.source, workspace.key, version.id)
                if artifact.state and not artifact.plan and digest not in digests:
                    digests.add(digest)
                    report = self._analyse(artifact, workspace)
                    found.snapshots.append(describing.snapshot(artifact, report, digest, version.id, at))
                    found.first_seen.update((finding.id, found.snapshots[-1]) for finding in report.findings)
            except (GoneError, InputError):
                continue
        return True

    def _analysis(self, analysis_id: str) -> Outcome:
        if not (request := self._one(select(tables.analyses).where(tables.analyses.c.id == analysis_id))):
            return outcomes.NothingToDo()
        what_if = msgspec.json.decode(request.request, type=WhatIf)
        upload = Artifact.from_bytes(request.artifact) if request.artifact else None
        workspace = self._stored_workspace(request.workspace_id) if request.workspace_id else None
        place, plan = workspace or matching.Match(), None
        if upload and upload.plan and request.proposal is not None:
            report, plan = self._analyse_plan(upload, _uploaded_plan(request, upload, workspace), workspace, what_if)
        elif upload and (upload.state or upload.plan or not workspace):
            report = self._analyse(upload, place, _kept(workspace) if workspace and not upload.plan else None, what_if)
        elif workspace:
            report = self._analyse(Artifact.from_bytes(workspace.artifact), place, _kept(workspace), what_if, upload)
        else:
            raise InputError("the workspace has no readable state")
        ignored = self._settings.policy(place.source, place.key).ignore_rules
        findings = tuple(finding for finding in report.findings if finding.rule not in ignored)
        return outcomes.Answered(msgspec.structs.replace(report, findings=findings), plan)

    def _stored_workspace(self, workspace_id: str) -> Row:
        readable = (_W.deleted_at.is_(None), _W.artifact.is_not(None))
        return self._one(select(tables.workspaces).where(_W.id == workspace_id, *readable))

    def _one(self, query: Any) -> Row:
        with self._context.database.read() as connection:
            return connection.execute(query).first()


def _open_slow_plans(connection: Connection, workspace_ids: Sequence[str]) -> dict[str, Severity]:
    columns = tables.findings.c
    standing = (columns.scope == OWN, columns.rule == "slow-plan", columns.ended_at.is_(None))
    query = select(columns.workspace_id, columns.severity).where(columns.workspace_id.in_(workspace_ids), *standing)
    return dict(connection.execute(query).all())


def _eased(thresholds: Thresholds, standing: Severity | None) -> Thresholds:
    return Thresholds(
        warning_seconds=thresholds.warning_seconds * (_SLOW_PLAN_STANDS if standing else 1),
        critical_seconds=thresholds.critical_seconds * (_SLOW_PLAN_STANDS if standing == "critical" else 1),
    )


def _time_before(newer: float, modified_at: float, taken: Sequence[float]) -> float:
    """A version's time, nudged to keep the listing's order, since S3 tells only the second."""
    older = bisect_left(taken, newer)
    earliest = taken[older - 1] + describing.SNAPSHOT_GAP / 2 if older else 0
    return min(max(modified_at, earliest), newer - _TICK)


def _kept(workspace: Row) -> KeptConfiguration | None:
    if not workspace.configuration:
        return None
    return KeptConfiguration(workspace.configuration_digest, workspace.configuration_at, workspace.configuration)


def _uploaded_plan(request: Row, artifact: Artifact, workspace: Row) -> dict[str, Any]:
    plan = describing.plan_origin(artifact, None, "") | {
        "id": request.id,
        "source": None,
        "key": f"upload {request.id[:8]}",
        "planned_at": request.created_at,
        "proposal": request.proposal,
    }
    if workspace:
        # The caller's word outweighs the plan's own.
        plan |= {"bucket": None, "state_source": workspace.source, "state_key": workspace.key}
        plan |= {} if plan["lineage"] == workspace.lineage else {"lineage": None, "serial": None}
    return plan
