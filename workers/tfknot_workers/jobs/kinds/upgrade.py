"""Predicts what an upgrade would do to one workspace, as its default branch has it."""

from contextlib import ExitStack
from functools import cache, partial

import tfknot
from tfknot.planning.upgrading import may_concern
from tfknot.report import Report
from tfknot_connectors.errors import MissingFolderError
from tfknot_connectors.modules.upgrading import UnitUpgrader, without_source_folder
from tfknot_workers import db
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import WatchedRoot


class UpgradePredicted(JobOutcome):
    """The report of one workspace with the new version."""

    report: Report


def run(batch: Batch, result_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        result = db.upgrades.result(connection, result_id)
        row = db.upgrades.get(connection, result.upgrade_id) if result else None
    if not (result and row and (root := WatchedRoot.of(batch.context, result.workspace_id))):
        return NothingToDo()
    modules = root.watched.modules()
    unit = UnitUpgrader(modules, [row.upgrade])
    with ExitStack() as stack:
        checkout = partial(root.checkout, root.default_commit, outputs=cache(root.dependency_outputs))
        try:
            new = stack.enter_context(checkout(unit))
        except MissingFolderError as error:
            if not unit.has_upgraded:
                raise
            return UpgradePredicted(without_source_folder(error))
        base = stack.enter_context(checkout(modules)) if unit.has_upgraded else None
        predictor = tfknot.Predictor(root.state(), new, base=base, **root.predictor_options)
        if not (unit.has_upgraded or may_concern(row.upgrade, predictor.inputs.artifact)):
            return NothingToDo()
        report = tfknot.analyze(predictor, upgrades=[row.upgrade], thresholds=batch.policy(root.workspace).thresholds)
        return UpgradePredicted(modules.explained(report))


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        finish = partial(db.upgrades.update_result, transaction.connection, job.subject)
        if isinstance(outcome, UpgradePredicted) and (change := outcome.report.change):
            finish(outcome=change.outcome, cause=_cause(outcome.report), report=outcome.report.to_json())
        elif isinstance(outcome, NothingToDo):
            db.upgrades.remove_result(transaction.connection, job.subject)
        elif isinstance(outcome, Failure):
            # One source that is away must not keep the whole run pending. A later try overwrites this.
            finish(outcome="unknown", cause=outcome.cause, report=None)


def _cause(report: Report) -> str | None:
    blockers = report.blockers("warning")
    failures = [finding.summary for finding in report.findings if finding.fails_change]
    unseen = [item.message(report.engine, "page") for item in report.diagnostics if item.hides_change]
    return next(iter([*failures, *unseen, *(finding.summary for finding in blockers.findings)]), None)
