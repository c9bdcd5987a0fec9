"""Writes the one comment of a pull request from its stored predictions, which hold no value."""

from collections.abc import Collection

from msgspec import structs

from tfknot.render.workspaces import as_markdown
from tfknot.report import Report
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot_workers import db
from tfknot_workers.db.branches import Branch, PredictionRow
from tfknot_workers.jobs.batch import Batch


def finished(batch: Batch, branch: Branch, predictions: Collection[PredictionRow]) -> str:
    results = []
    with batch.context.database.read() as connection:
        ids = [each.workspace_id for each in predictions]
        assignments = db.assignments.by_id(connection, ids)
        workspaces = {each.id: each for each in db.workspaces.names(connection, ids)}
        for prediction in predictions if branch.compared else ():
            assignment, workspace = assignments.get(prediction.workspace_id), workspaces.get(prediction.workspace_id)
            if not (assignment and workspace):
                continue
            if report := _current_report(connection, prediction):
                report = batch.without_ignored_rules(report, workspace)
            name, error = assignment.values["workspace"], None if report else prediction.error
            results.append(WorkspaceResult.of(assignment.folder, name, report, error=error, state=workspace.key))
    if branch.error:
        results.append(WorkspaceResult.of("this change", "default", None, error=branch.error))
    note = f"This is for commit {branch.commit_id[:8]}."
    return as_markdown(structs.replace(WorkspacesReport.of(results), notes=(note,)))


def _current_report(connection: db.Connection, prediction: PredictionRow) -> Report | None:
    """A prediction that fails leaves the report of an earlier commit in place, which does not know of that error."""
    if not db.plans.get(connection, prediction.id):
        return None
    report = db.plans.report(connection, prediction.id)
    told = {item.message(report.engine, "page") for item in report.diagnostics}
    return report if prediction.error is None or prediction.error in told else None
