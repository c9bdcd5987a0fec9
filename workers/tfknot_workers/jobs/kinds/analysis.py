"""Answers an analysis that someone asked for: of an upload, or a what-if of a workspace."""

from msgspec import structs

from tfknot.analysis.comparison import compared_with
from tfknot.errors import InputError
from tfknot.model import Artifact
from tfknot.report import Report
from tfknot.report.links import OutputRemovals
from tfknot_workers import db
from tfknot_workers.db import queries
from tfknot_workers.db.analyses import Request
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.db.views import WhatIf
from tfknot_workers.db.workspaces import WithState, WorkspaceRow
from tfknot_workers.jobs import describing, proposals
from tfknot_workers.jobs.batch import NO_WORKSPACE, Batch
from tfknot_workers.jobs.kinds.read import StateRead
from tfknot_workers.jobs.outcomes import Crashed, Failure, JobOutcome, NothingToDo, SetAside, Unreadable
from tfknot_workers.jobs.transaction import Results, Transaction


class Answered(JobOutcome):
    """The report that answers a requested analysis."""

    report: Report
    proposed_plan: AnalysedPlan | None


def run(batch: Batch, analysis_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        request = db.analyses.get(connection, analysis_id)
    if not request:
        return NothingToDo()
    upload = Artifact.from_bytes(request.artifact) if request.artifact else None
    workspace = batch.stored_state(request.workspace_id) if request.workspace_id else None
    proposed_plan = None
    if upload and upload.plan and request.proposal is not None:
        plan = _uploaded_plan(request, upload, workspace)
        report, proposed_plan = batch.analyse_plan(upload, plan, workspace, request.what_if)
    elif upload and request.report:
        report = batch.with_consumers(
            Report.from_json(request.report), OutputRemovals.of(upload), workspace or NO_WORKSPACE
        )
    else:
        report = _analyse(batch, upload, workspace, request.what_if)
    report = batch.without_ignored_rules(report, workspace or NO_WORKSPACE)
    # What a base has shown to stand is surer than the workspace's findings.
    if workspace and not any(finding.introduced is False for finding in report.findings):
        pre_existing = queries.findings(batch.context.database, workspace_id=workspace.id, proposed=False)
        report = compared_with(report, pre_existing)
    return Answered(report, proposed_plan)


def _analyse(batch: Batch, upload: Artifact | None, workspace: WithState | None, what_if: WhatIf) -> Report:
    if not workspace:
        if not upload:
            raise InputError("the workspace has no readable state")
        return batch.analyse(upload, NO_WORKSPACE, what_if=what_if)
    if upload and (upload.plan or upload.state):
        return batch.analyse(upload, workspace, None if upload.plan else workspace.kept, what_if=what_if)
    state = Artifact.from_bytes(workspace.artifact)
    return batch.analyse(state, workspace, workspace.kept, what_if=what_if, proposed=upload)


def _uploaded_plan(request: Request, artifact: Artifact, workspace: WorkspaceRow | None) -> PlanRow:
    key, proposal = f"upload {request.id[:8]}", request.proposal or ""
    plan = PlanRow(id=request.id, source=None, key=key, proposal=proposal, planned_at=request.created_at)
    plan = describing.with_origin(structs.replace(plan, commit_id=request.commit), artifact, None)
    if not workspace:
        return plan
    # The caller's word outweighs the plan's backend, but not its lineage.
    plan = structs.replace(plan, bucket=None, state_source=workspace.source, state_key=workspace.key)
    return plan if workspace.lineage else structs.replace(plan, lineage=None, serial=None)


def record(transaction: Transaction, results: Results) -> None:
    connection, now = transaction.connection, transaction.now
    for job, outcome in results:
        if isinstance(outcome, Answered):
            db.analyses.finish(connection, job.subject, outcome.report, now)
            if outcome.proposed_plan:
                proposals.record(transaction, job, outcome.proposed_plan)
        elif isinstance(outcome, Unreadable | SetAside):
            db.analyses.fail(connection, [job.subject], outcome.cause, now)


def resume_after_reads(transaction: Transaction, reads: Results) -> None:
    """Go on with the analyses that asked for their workspace to be read again. Its findings must be up to date."""
    connection, now = transaction.connection, transaction.now
    by_workspace = {job.subject: (job, outcome) for job, outcome in reads}
    for request in db.analyses.awaiting_read(connection, by_workspace):
        job, outcome = by_workspace[request.workspace_id or ""]
        if isinstance(outcome, Crashed) or db.jobs.runs_again(connection, job):
            continue
        if not isinstance(outcome, StateRead):
            cause = outcome.cause if isinstance(outcome, Failure) else "the object is no longer a state"
            db.analyses.fail(connection, [request.id], cause, now)
        elif request.what_if == WhatIf():
            report = queries.current_report(connection, job.subject, outcome.report.to_json())
            db.analyses.finish(connection, request.id, report, now)
        else:
            db.analyses.update(connection, request.id, awaits_read=False)
            db.jobs.enqueue(connection, [Job("analysis", request.id, priority=Priority.REQUEST)])
