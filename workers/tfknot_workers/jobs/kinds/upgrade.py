"""Predicts what an upgrade would do to one workspace, as its default branch has it."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial

import tfknot
from tfknot.planning.upgrading import may_concern
from tfknot.report import Report
from tfknot_connectors.modules.upgrading import UnitUpgrader
from tfknot_workers import db
from tfknot_workers.jobs import outcomes
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.kinds.predict import dependency_outputs
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import Watched


@dataclass(frozen=True)
class UpgradePredicted(JobOutcome):
    """The report of one workspace with the new version."""

    report: Report


def run(batch: Batch, result_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        if not (result := db.upgrades.result(connection, result_id)):
            return outcomes.NothingToDo()
        row = db.upgrades.get(connection, result.upgrade_id)
        assignment = db.assignments.by_id(connection, [result.workspace_id]).get(result.workspace_id)
        polled = db.repositories.get(connection, assignment.repository) if assignment else None
        workspace = next(iter(db.workspaces.names(connection, [result.workspace_id])), None)
    if not (row and assignment and workspace and polled and polled.ref and polled.surveyed_commit):
        return outcomes.NothingToDo()
    watched = Watched.named(batch.settings, assignment.repository)
    watched.clone.provide({polled.ref: polled.surveyed_commit})
    modules, outputs = watched.modules(), cache(partial(dependency_outputs, batch, assignment))
    source, limits, unit = (
        batch.context.source(workspace.source),
        batch.settings.limits,
        UnitUpgrader(modules, [row.upgrade]),
    )
    with ExitStack() as stack:
        checkout = partial(watched.checkout, polled.surveyed_commit, assignment, outputs=outputs)
        new = stack.enter_context(checkout(unit))
        predictor = tfknot.Predictor(
            source.get(workspace.key, limits.size).data,
            new,
            base=stack.enter_context(checkout(modules)) if unit.has_upgraded else None,
            workspace=assignment.values["workspace"],
            limits=limits,
            keys=source.keys,
            provider_tables=batch.settings.provider_tables,
        )
        if not (unit.has_upgraded or may_concern(row.upgrade, predictor.inputs.artifact)):
            return outcomes.NothingToDo()
        thresholds = batch.settings.policy(workspace.source, workspace.key).thresholds
        return UpgradePredicted(
            modules.explained(tfknot.analyze(predictor, upgrades=[row.upgrade], thresholds=thresholds))
        )


def record(transaction: Transaction, results: Results) -> None:
    connection = transaction.connection
    for job, outcome in results:
        if isinstance(outcome, UpgradePredicted) and (change := outcome.report.change):
            db.upgrades.finish(
                connection, job.subject, change.outcome, _cause(outcome.report), outcome.report.to_json()
            )
        elif isinstance(outcome, outcomes.NothingToDo):
            db.upgrades.remove_result(connection, job.subject)
        elif isinstance(outcome, outcomes.Failure) and not isinstance(outcome, outcomes.Crashed):
            # One source that is away must not keep the whole run pending. A later try overwrites this.
            db.upgrades.finish(connection, job.subject, "unknown", outcome.cause, None)


def _cause(report: Report) -> str | None:
    blockers = report.blockers("warning")
    failures = [finding.summary for finding in report.findings if finding.fails_change]
    unseen = [item.message(report.engine, "page") for item in report.diagnostics if item.hides_change]
    return next(iter([*failures, *unseen, *(finding.summary for finding in blockers.findings)]), None)
