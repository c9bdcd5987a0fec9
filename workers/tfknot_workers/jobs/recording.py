"""Records outcomes. Snapshots, findings, alerts and the settling of the jobs commit together or not at all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, insert, or_, select, update

from tfknot_workers.alerts import announcing
from tfknot_workers.alerts.tracking import OWN, Cause
from tfknot_workers.context import Context
from tfknot_workers.jobs import describing, matching, outcomes, removing
from tfknot_workers.jobs.outcomes import Outcome
from tfknot_workers.jobs.settling import TIME_PASSED, Change, settle
from tfknot_workers.logs import log
from tfknot_workers.sources import layout
from tfknot_workers.store import ledger, queries, tables
from tfknot_workers.store.database import Row, insert_or, update_each, upsert
from tfknot_workers.store.ledger import Job, Priority
from tfknot_workers.store.views import WhatIf, moment

_W, _S, _P, _A = tables.workspaces.c, tables.snapshots.c, tables.plans.c, tables.analyses.c
_F = tables.findings.c
_KEPT_COLUMNS = ("configuration_digest", "configuration_at", "configuration")


class Recorder:
    def __init__(self, context: Context, connection: Connection) -> None:
        self._context = context
        self._connection = connection
        self._changes: dict[str, Change] = {}
        self._owed: list[Job] = []

    def record(self, results: Sequence[tuple[Job, Outcome]]) -> None:
        ids = [job.subject for job, _ in results]
        objects = self._by_id(select(tables.objects).where(tables.objects.c.id.in_(ids)))
        columns = [column for column in _W if column.name not in ("report", "growth", "artifact", "configuration")]
        workspaces = self._by_id(select(*columns).where(_W.id.in_(ids)))
        # First, so that whatever is owed below is a new job.
        self._settle_jobs(results)
        states = []
        for job, outcome in results:
            if isinstance(outcome, outcomes.StateRead):
                states.append((job, outcome, objects[job.subject], workspaces.get(job.subject)))
            elif job.kind == "read" and job.subject in objects:
                self._other_object(job, outcome, objects[job.subject])
            elif job.kind == "analysis":
                self._analysis(job, outcome)
            elif job.subject in workspaces:
                self._workspace_job(job, outcome, workspaces[job.subject])
        if states:
            self._states(states)
        ledger.owe(self._connection, self._owed)
        settle(self._context, self._connection, self._changes)
        self._answer_waiting({job.subject: outcome for job, outcome in results if job.kind == "read"})

    def _by_id(self, query: Any) -> dict[str, Row]:
        return {row.id: row for row in self._connection.execute(query)}

    def _settle_jobs(self, results: Sequence[tuple[Job, Outcome]]) -> None:
        finished = []
        for job, outcome in results:
            if isinstance(outcome, outcomes.Postponed):
                ledger.postpone(self._connection, job)
            elif isinstance(outcome, outcomes.Crashed):
                ledger.blame(self._connection, tables.jobs.c.id == job.id, outcome.cause)
            elif isinstance(outcome, outcomes.SetAside):
                ledger.set_aside(self._connection, job, outcome.cause)
            else:
                finished.append(job.id)
        ledger.finish(self._connection, finished)

    def _changed(self, job: Job, workspace_id: str, cause: Cause = TIME_PASSED, **details: Any) -> None:
        if job.quiet:
            cause = cause._replace(notice=announcing.summary_notice(job.source))
        change = Change(cause, scanning=job.source if job.quiet else None, **details)
        # What is known about a new report outweighs a plan's mere arrival.
        if change.report or workspace_id not in self._changes:
            self._changes[workspace_id] = change

    def _states(self, states: Sequence[tuple[Job, outcomes.StateRead, Row, Row]]) -> None:
        rows, snapshots = [], []
        for job, read, listed, before in states:
            snapshot = read.snapshot | {"workspace_id": listed.id}
            known = before is not None and before.digest is not None
            if known and before.digest == snapshot["digest"]:
                snapshot["taken_at"] = before.changed_at
            else:
                if known:
                    snapshot["taken_at"] = max(snapshot["taken_at"], before.changed_at + describing.SNAPSHOT_GAP)
                    # Deleting the current version makes an older one current again.
                    same = (_S.workspace_id == listed.id, _S.version_id == (snapshot["version_id"] or ""))
                    self._connection.execute(delete(tables.snapshots).where(*same))
                snapshots.append(snapshot)
            if known and not before.deleted_at and before.digest != snapshot["digest"]:
                # An apply during a scan is news like any other.
                job = replace(job, quiet=False)
            rows.append(self._workspace_row(listed, read, snapshot))
            awaits_history = self._owe_history(job, listed, snapshot, before if known else None)
            cause = _apply_as_cause(snapshot, before if known else None)
            if read.has_deposed:
                cause = cause._replace(unsettled_until=snapshot["taken_at"] + self._context.settings.settle_seconds)
            self._changed(job, listed.id, cause, report=read.report, awaits_history=awaits_history)
            if listed.kind == "plan":
                self._plans_removed(job, listed.id)
        upsert(self._connection, tables.workspaces, rows)
        if snapshots:
            self._connection.execute(insert(tables.snapshots), snapshots)
        readable = {"kind": "state", "error": None, "encrypted": False}
        self._connection.execute(
            update(tables.objects).where(tables.objects.c.id.in_([r["id"] for r in rows])), readable
        )
        self._match_waiting_plans(states[0][0], rows)

    def _workspace_row(self, listed: Row, read: outcomes.StateRead, snapshot: dict[str, Any]) -> dict[str, Any]:
        return {
            **self._workspace_place(listed),
            **{name: value for name, value in snapshot.items() if name in _W},
            **dict(zip(_KEPT_COLUMNS, read.configuration or (None, None, None), strict=True)),
            "error": None,
            "shape": read.shape,
            "changed_at": snapshot["taken_at"],
            "analysed_at": self._context.now(),
            "report": read.report.to_json(),
            "artifact": read.artifact,
        }

    def _workspace_place(self, listed: Row) -> dict[str, Any]:
        source = self._context.settings.source(listed.source)
        name = layout.split_workspace(source, listed.key)[0] if source else "default"
        return {"id": listed.id, "source": listed.source, "key": listed.key, "name": name, "deleted_at": None}

    def _owe_history(self, job: Job, listed: Row, snapshot: dict[str, Any], before: Row) -> bool:
        """True if serials were skipped, so that the history job has versions to add."""
        if not snapshot["version_id"] or (before and before.history_through == snapshot["version_id"]):
            return False
        skipped = bool(before) and _skips_serials(before, snapshot)
        backfilled = before and before.history_through
        priority = Priority.BACKFILL if not backfilled else Priority.CHANGE if skipped else Priority.SCAN
        self._owed.append(Job("history", listed.id, listed.source, listed.size, priority, quiet=job.quiet))
        return skipped

    def _match_waiting_plans(self, job: Job, workspaces: Sequence[dict[str, Any]]) -> None:
        keys = {row["key"] for row in workspaces}
        keys |= {key.removeprefix(f"{source.prefix}/") for key in keys for source in self._context.settings.sources}
        alike = or_(_P.state_key.in_(keys), _P.lineage.in_({row["lineage"] for row in workspaces} - {None}))
        query = select(*matching.PLAN_COLUMNS).where(alike, _P.status == "unmatched", _P.deleted_at.is_(None))
        matched = {row.id: self._match(job, row._asdict()) for row in self._connection.execute(query).all()}
        update_each(self._connection, tables.plans, matched)

    def _match(self, job: Job, plan: matching.Plan) -> dict[str, Any]:
        found = matching.match(self._connection, self._context.settings, plan)
        if not found.workspace_id:
            return {"workspace_id": None, "status": "unmatched", "reason": found.reason, "serial": plan["serial"]}
        self._changed(job, found.workspace_id)
        serial = plan["serial"]
        if not plan["lineage"]:
            # With no serial of its own, a plan is held against the present state, unless it was made for an older one.
            query = select(_W.serial, _W.shape, _W.changed_at).where(_W.id == found.workspace_id)
            state = self._connection.execute(query).one()
            outdated = state.changed_at > plan["planned_at"] and state.shape != plan["shape_before"]
            serial = (state.serial or 0) - outdated
        return {"workspace_id": found.workspace_id, "status": "proposed", "reason": None, "serial": serial}

    def _plan(self, job: Job, plan: dict[str, Any]) -> None:
        query = select(*matching.PLAN_COLUMNS).where(_P.id == plan["id"])
        before = self._connection.execute(query).first()
        place = self._match(job, plan)
        if before and before.workspace_id:
            self._changed(job, before.workspace_id)
            same = (before.digest, before.planned_at, before.workspace_id) == (
                plan["digest"],
                plan["planned_at"],
                place["workspace_id"],
            )
            if same and before.status != "unreadable":
                place |= {"status": before.status, "reason": before.reason, "serial": before.serial}
        upsert(self._connection, tables.plans, [plan | place | {"deleted_at": None}])

    def _plans_removed(self, job: Job, plan_id: str) -> None:
        for workspace_id in removing.remove_plans(self._context, self._connection, [plan_id]):
            self._changed(job, workspace_id)

    def _other_object(self, job: Job, outcome: Outcome, listed: Row) -> None:
        values: dict[str, Any] = {"error": None, "encrypted": False}
        if isinstance(outcome, outcomes.PlanRead):
            values["kind"] = "plan"
            self._plan(job, outcome.plan)
        elif isinstance(outcome, outcomes.Ignored):
            values["kind"] = "other"
        elif isinstance(outcome, outcomes.Unreadable | outcomes.Postponed | outcomes.SetAside):
            # One failed download is usually a blip, and is tried again within seconds.
            if isinstance(outcome, outcomes.Postponed) and not job.failures:
                return
            encrypted = isinstance(outcome, outcomes.Unreadable) and outcome.encrypted
            values = {"error": outcome.cause, "encrypted": encrypted, "kind": self._unreadable(job, outcome, listed)}
        else:
            return
        if listed.kind == "state" and values["kind"] != "state":
            removing.remove_workspaces(self._context, self._connection, [listed.id], "The object is no longer a state.")
        if listed.kind == "plan" and values["kind"] != "plan":
            self._plans_removed(job, listed.id)
        update_each(self._connection, tables.objects, {listed.id: values})

    def _unreadable(
        self, job: Job, outcome: outcomes.Unreadable | outcomes.Postponed | outcomes.SetAside, listed: Row
    ) -> str | None:
        """Show the cause on the object's workspace or plan, and return its kind. A last good report stays."""
        log.warning("cannot read object", source=listed.source, key=listed.key, cause=outcome.cause)
        passing = isinstance(outcome, outcomes.Postponed)
        kind = listed.kind if listed.kind in ("state", "plan") else layout.kind_by_name(listed.key)
        if kind == "state" or (kind is None and not passing):
            upsert(self._connection, tables.workspaces, [self._workspace_place(listed) | {"error": outcome.cause}])
            return "state"
        if kind != "plan":
            return None
        before = self._connection.execute(select(_P.workspace_id).where(_P.id == listed.id)).first()
        if not (passing and before):
            place = {
                "id": listed.id,
                "source": listed.source,
                "key": listed.key,
                "proposal": layout.proposal(listed.key),
            }
            fate = {
                "status": "unreadable",
                "reason": outcome.cause,
                "planned_at": listed.modified_at,
                "deleted_at": None,
            }
            upsert(self._connection, tables.plans, [place | fate | {"report": None, "configuration": None}])
            if before and before.workspace_id:
                self._changed(job, before.workspace_id)
        return "plan"

    def _workspace_job(self, job: Job, outcome: Outcome, workspace: Row) -> None:
        if isinstance(outcome, outcomes.Reassessed):
            if (outcome.digest, outcome.configuration_digest) == (workspace.digest, workspace.configuration_digest):
                values = {"report": outcome.report.to_json(), "analysed_at": self._context.now()}
                update_each(
                    self._connection, tables.workspaces, {workspace.id: values | describing.numbers(outcome.report)}
                )
                apply = _apply(workspace.serial, workspace.changed_at)
                found = f"Found with the configuration of a new plan; the state is from {apply}."
                cause = Cause(found, "The configuration of the latest plan no longer has it.")
                self._changed(job, workspace.id, cause, report=outcome.report)
        elif isinstance(outcome, outcomes.Backfilled):
            self._backfill(job, outcome, workspace)
        elif isinstance(outcome, outcomes.SetAside | outcomes.Unreadable):
            log.warning("job failed", job=job.kind, source=workspace.source, key=workspace.key, cause=outcome.cause)
            if job.kind == "reassess":
                update_each(self._connection, tables.workspaces, {workspace.id: {"error": outcome.cause}})
            self._changed(job, workspace.id)

    def _backfill(self, job: Job, outcome: outcomes.Backfilled, workspace: Row) -> None:
        if outcome.snapshots:
            rows = [snapshot | {"workspace_id": workspace.id} for snapshot in outcome.snapshots]
            self._connection.execute(insert_or(self._connection, tables.snapshots).on_conflict_do_nothing(), rows)
        untold = (_F.workspace_id == workspace.id, _F.scope == OWN, _F.notice.is_not(None), _F.told.is_(None))
        for finding_id, snapshot in outcome.first_seen.items() if workspace.history_through else ():
            origin = f"Came with {_apply(snapshot['serial'], snapshot['taken_at'])}."
            self._connection.execute(
                update(tables.findings).where(*untold, _F.finding_id == finding_id), {"origin": origin}
            )
        if outcome.through:
            update_each(self._connection, tables.workspaces, {workspace.id: {"history_through": outcome.through}})
        if outcome.more:
            self._owed.append(Job("history", job.subject, job.source, job.size, job.priority, job.quiet))
        elif workspace.history_through or not outcome.through:
            self._changed(job, workspace.id)
        else:
            # A backfill raises no alert: what it shows goes to the scan's summary or, after that, to the digest.
            source = tables.sources.c
            told = self._connection.scalar(select(source.summarised_at).where(source.name == workspace.source))
            notice = announcing.DIGEST if told else announcing.summary_notice(workspace.source)
            self._changes.setdefault(workspace.id, Change(TIME_PASSED._replace(notice=notice)))

    def _analysis(self, job: Job, outcome: Outcome) -> None:
        if isinstance(outcome, outcomes.Answered):
            self._finish_analysis(job.subject, report=outcome.report.to_json())
            if outcome.plan:
                self._plan(job, outcome.plan.plan)
        elif isinstance(outcome, outcomes.Unreadable | outcomes.SetAside):
            self._finish_analysis(job.subject, error=outcome.cause)

    def _finish_analysis(self, analysis_id: str, *, report: bytes | None = None, error: str | None = None) -> None:
        status = "done" if report else "failed"
        values = {"status": status, "report": report, "error": error, "awaits_read": False}
        update_each(self._connection, tables.analyses, {analysis_id: values | {"finished_at": self._context.now()}})

    def _answer_waiting(self, reads: dict[str, Outcome]) -> None:
        """Go on with the analyses that asked for their workspace to be read again."""
        waiting = select(_A.id, _A.workspace_id, _A.request).where(_A.awaits_read, _A.workspace_id.in_(reads))
        for request in self._connection.execute(waiting).all():
            outcome = reads[request.workspace_id]
            again = select(tables.jobs.c.again).where(tables.jobs.c.id == Job("read", request.workspace_id).id)
            if isinstance(outcome, outcomes.Crashed) or self._connection.scalar(again):
                continue
            if not isinstance(outcome, outcomes.StateRead):
                self._finish_analysis(request.id, error=getattr(outcome, "cause", "the object is no longer a state"))
            elif msgspec.json.decode(request.request, type=WhatIf) == WhatIf():
                report = queries.current_report(self._connection, request.workspace_id, outcome.report.to_json())
                self._finish_analysis(request.id, report=report.to_json())
            else:
                update_each(self._connection, tables.analyses, {request.id: {"awaits_read": False}})
                ledger.owe(self._connection, [Job("analysis", request.id, priority=Priority.REQUEST)])


def _skips_serials(before: Row, snapshot: dict[str, Any]) -> bool:
    return bool(before.lineage == snapshot["lineage"] and (snapshot["serial"] or 0) > (before.serial or 0) + 1)


def _apply(serial: int | None, at: float) -> str:
    return f"the apply of {moment(at):%Y-%m-%d %H:%M} UTC" + (f" (serial {serial})" if serial is not None else "")


def _apply_as_cause(snapshot: dict[str, Any], before: Row) -> Cause:
    apply = _apply(snapshot["serial"], snapshot["taken_at"])
    if not before:
        return Cause(f"Present when the workspace was first read, after {apply}.", "")
    if before.digest == snapshot["digest"]:
        return Cause(f"Found on a new reading of the state from {apply}.", "A new reading no longer finds it.")
    skipped = _skips_serials(before, snapshot)
    return Cause(
        f"Came with {apply}" + (f"; serial {before.serial} was clear." if skipped else "."), f"It ended with {apply}."
    )
