"""Predicts what a branch would do to one workspace, and records it as a proposed plan."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial

from msgspec import structs

import tfknot
from tfknot.analysis.ignoring import with_ignores
from tfknot.model import OutputUse
from tfknot.report import Report, Severity
from tfknot.report.links import OutputRemovals
from tfknot_connectors.git.clones import BranchTrees
from tfknot_connectors.predicting import open_predictor
from tfknot_connectors.roots.reading import read_root
from tfknot_workers import db, scores
from tfknot_workers.db.branches import Branch, PredictionRow
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.jobs import describing, predictions
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo, Postponed
from tfknot_workers.jobs.plan_statuses import status_jobs
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import WatchedRoot


class Predicted(JobOutcome):
    """What a branch is predicted to do to one workspace."""

    analysed: AnalysedPlan
    severity: Severity | None
    unseen: str | None
    """What hides part of the change."""


def run(batch: Batch, prediction_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        prediction = db.branches.prediction(connection, prediction_id)
        branch = db.branches.get(connection, prediction.branch_id) if prediction else None
    if not (prediction and branch and (root := WatchedRoot.of(batch.context, prediction.workspace_id, branch))):
        return NothingToDo()
    if not (comparison := _comparison(root, branch, prediction)):
        return NothingToDo()
    modules, outputs, policy = root.watched.modules(), cache(root.dependency_outputs), batch.policy(root.workspace)
    with ExitStack() as stack:

        @cache
        def checkout(revision: str) -> tfknot.Checkout:
            is_merged = branch.is_default or revision == comparison.base
            trusted = None if is_merged else comparison.base
            return stack.enter_context(root.checkout(revision, modules, outputs, trusted))

        state, new, options = root.state(), checkout(comparison.new), root.predictor_options
        predictor, _ = open_predictor(state, new, partial(checkout, comparison.base), **options)
        analyze = partial(tfknot.analyze, thresholds=policy.thresholds, limits=batch.settings.limits)
        report = analyze(predictor, use_ignores=not branch.is_default)
        report = _with_pending_cycles(
            report, lambda: analyze(tfknot.Predictor(state, new, **options), use_ignores=False)
        )
        if branch.is_default and (configuration := predictor.artifact.configuration):
            # Every ignore here is merged, also one that came after the base.
            report = with_ignores(report, configuration, None, ())
        report = batch.with_consumers(modules.explained(report), OutputRemovals.of(predictor.artifact), root.workspace)
        if prediction.gap:
            report = predictions.with_unseen(report, "branch-not-seen", prediction.gap)
        plan = _plan(root, prediction, branch, predictor.artifact)
        uses = _dependency_uses(root, comparison.new)
        analysed = describing.analysed_plan(plan, predictor.artifact, report, policy.thresholds, uses)
    refusals_first = sorted(report.diagnostics, key=lambda item: item.kind != "rejected")
    unseen = next((item.message(report.engine, "page") for item in refusals_first if item.hides_change), None)
    if not unseen and "data-loss" not in policy.ignore_rules:
        unseen = next((gap.message for gap in report.blockers("critical").unseen), None)
    result = Predicted(analysed, describing.worst_severity(report, policy.ignore_rules), unseen)
    return Postponed(modules.complaint or "", result) if modules.may_work_later else result


def _with_pending_cycles(report: Report, without_base: Callable[[], Report]) -> Report:
    """A base is taken to be applied, which one that cycles cannot be. So the state alone settles a doubt about that."""
    doubted = {each.id for each in report.findings if each.rule == "cycle" and not each.reaches("critical")}
    if not (doubted and report.change):
        return report
    other = without_base()
    certain = {each.id: each for each in other.findings if each.id in doubted and each.reaches("critical")}
    if not certain:
        return report
    cycles = [structs.replace(each, introduced=False) for each in certain.values()]
    rest = [each for each in report.findings if each.id not in certain]
    shared = (item for item in report.diagnostics if item.kind == "note" or item in other.diagnostics)
    return structs.replace(report, findings=(*cycles, *rest), change=other.change).with_diagnostics(shared)


def _comparison(root: WatchedRoot, branch: Branch, prediction: PredictionRow) -> BranchTrees | None:
    clone, default, base = root.watched.clone, root.default_commit, prediction.base_commit
    if not branch.is_default:
        return clone.compare(default, branch.commit_id)
    # After a forced push a new clone lacks the old commit.
    return BranchTrees(base if base and clone.git.commit(base) else default, default)


def _plan(root: WatchedRoot, prediction: PredictionRow, branch: Branch, artifact: tfknot.Artifact) -> PlanRow:
    lineage, serial = describing.identity(artifact.state)
    return PlanRow(
        id=prediction.id,
        source=None,
        repository=branch.repository,
        key=f"{branch.proposal} at {branch.commit_id[:8]}",
        proposal=branch.proposal,
        commit_id=root.default_commit if branch.is_default else branch.commit_id,
        planned_at=root.context.now(),
        state_source=root.workspace.source,
        state_key=root.workspace.key,
        lineage=lineage,
        serial=serial,
        workspace_id=root.workspace.id,
        status="proposed",
    )


def _dependency_uses(root: WatchedRoot, revision: str) -> dict[str, OutputUse]:
    """What a Terragrunt unit would still take from each dependency that it has today."""
    watched, assignment = root.watched, root.assignment
    with root.context.database.read() as connection:
        links = [link for link in db.links.of_consumers(connection, [assignment.id]) if link.kind == "terragrunt"]
    if not links:
        return {}
    with watched.tree(revision) as tree:
        unit = read_root(watched.site(tree), assignment.folder).unit
    required = {f"dependency.{label}": names for label, names in unit.required_outputs.items()} if unit else {}
    return {link.address: OutputUse(dict.fromkeys(required.get(link.address, ()), "required")) for link in links}


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if prediction := db.branches.prediction(transaction.connection, job.subject):
            _record(transaction, job, prediction, outcome.result)
        if isinstance(outcome, Predicted):
            scores.record(transaction.connection, outcome.analysed, transaction.now)


def _record(transaction: Transaction, job: Job, prediction: PredictionRow, outcome: JobOutcome) -> None:
    connection = transaction.connection
    if isinstance(outcome, Predicted):
        db.plans.save(connection, outcome.analysed)
        prediction = structs.replace(prediction, severity=outcome.severity, error=outcome.unseen)
    elif isinstance(outcome, Failure):
        # The findings of its last commit that could be read stay open: nothing shows that they are mended.
        prediction = structs.replace(prediction, severity=None, error=outcome.cause)
        predictions.mark_outdated(connection, prediction.id, outcome.cause)
    else:
        return
    transaction.changed(job, prediction.workspace_id)
    done = not db.jobs.runs_again(connection, job)
    db.branches.save_predictions(connection, [structs.replace(prediction, done=done)])
    if branch := db.branches.get(connection, prediction.branch_id):
        transaction.follow_ups += status_jobs(transaction.settings, branch)
