"""Finds the root modules on a repository's default branch, and ties them to workspaces."""

from dataclasses import dataclass

import msgspec

from tfknot_connectors.roots.outlines import RootOutline, find_roots
from tfknot_workers import db
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.repositories import RootRow
from tfknot_workers.db.ties import Tie
from tfknot_workers.jobs import describing, outcomes, predictions
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.links.recording import DependencyBlock, record_dependencies
from tfknot_workers.logs import log
from tfknot_workers.repositories.tying import WorkspaceIndex, tie_roots
from tfknot_workers.repositories.watched import Watched


@dataclass(frozen=True)
class Surveyed(JobOutcome):
    commit: str
    roots: list[RootRow]
    ties: list[Tie]
    dependencies: dict[tuple[str, str], DependencyBlock]
    """Terragrunt's, by the ids of its consumer and its producer."""


def run(batch: Batch, name: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        polled = db.repositories.get(connection, name)
        known = db.repositories.roots(connection, name)
        fleet = WorkspaceIndex(batch.settings, db.workspaces.all_names(connection))
        owners = db.ties.owners(connection)
    if not polled or not polled.ref or not (commit := polled.commit_id):
        return outcomes.NothingToDo()
    watched = Watched.named(batch.settings, name)
    watched.clone.provide({polled.ref: commit})
    with watched.tree(commit) as tree:
        before = {folder: RootOutline.from_bytes(root.outline) for folder, root in known.items()}
        outlines = find_roots(watched.site(tree), tree, watched.repository, before, watched.salt)
        matches, problems = tie_roots(fleet, watched.repository, outlines, owners)
        ties = [
            Tie(
                id=workspace.id,
                repository=name,
                folder=folder,
                placeholders=msgspec.json.encode(values).decode(),
                commit_id=commit,
                fingerprint=watched.workspace_fingerprint(tree, outlines[folder].fingerprint, folder, values),
            )
            for folder, found in matches.items()
            for workspace, values in found
        ]
    roots = [
        RootRow(
            id=describing.object_id(name, folder),
            repository=name,
            folder=folder,
            problem=problems.get(folder),
            outline=outline.to_bytes(),
        )
        for folder, outline in outlines.items()
    ]
    dependencies = {
        (consumer.workspace.id, producer.workspace.id): DependencyBlock(
            label, outlines[folder].required_outputs.get(label, ())
        )
        for folder, found in matches.items()
        for label, needed in outlines[folder].dependencies.items()
        for consumer in found
        for producer in matches.get(needed, ())
    }
    return Surveyed(commit, roots, ties, dependencies)


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if isinstance(outcome, Surveyed):
            db.repositories.save_survey(transaction.connection, job.subject, outcome.commit)
            db.repositories.replace_roots(transaction.connection, job.subject, outcome.roots)
            _record_ties(transaction, job, outcome.ties)
            units = [tie.id for tie in outcome.ties]
            transaction.follow_ups += record_dependencies(transaction.connection, units, outcome.dependencies)
        elif isinstance(outcome, outcomes.Failure) and not isinstance(outcome, outcomes.Crashed):
            log.warning("cannot read repository", repository=job.subject, cause=outcome.cause)
            db.repositories.save_failed_survey(transaction.connection, job.subject, outcome.cause)


def _record_ties(transaction: Transaction, job: Job, ties: list[Tie]) -> None:
    connection = transaction.connection
    known = db.ties.of_repository(connection, job.subject)
    changed = [tie for tie in ties if tie.id not in known or known[tie.id].fingerprint != tie.fingerprint]
    db.ties.save(connection, changed)
    for workspace_id in predictions.untie(transaction.context, connection, sorted(known.keys() - {t.id for t in ties})):
        transaction.changed(job, workspace_id)
    priority = predictions.priority_of(sum(tie.id in known for tie in changed))
    transaction.follow_ups += [
        Job("configure", tie.id, priority=priority if tie.id in known else Priority.SCAN) for tie in changed
    ]
    for branch in db.branches.of_repository(connection, job.subject).values():
        if branch.is_default:
            _predict_default_branch(connection, branch.id, known, ties)
        elif not branch.dormant:
            transaction.follow_ups.append(Job("compare", branch.id))
    # The findings of a branch that is gone have waited to see whether this commit has them.
    for workspace_id in known.keys() & db.findings.open_by_plan(connection).values():
        transaction.changed(job, workspace_id)


def _predict_default_branch(connection: db.Connection, branch_id: str, known: dict[str, Tie], ties: list[Tie]) -> None:
    """What is merged and not yet applied can still cycle, also if it was merged before tfknot first looked."""
    predicted = db.branches.predictions(connection, branch_id)
    due = []
    for tie in ties:
        before, earlier = known.get(tie.id, tie), predicted.get(tie.id)
        if earlier and before.fingerprint == tie.fingerprint:
            continue
        base = earlier.base_commit if earlier else None
        if (before.folder, before.placeholders) == (tie.folder, tie.placeholders) and tie.has_other_files(before):
            base = base or before.commit_id
        due.append(predictions.new(branch_id, tie.id, tie.fingerprint, base))
    predictions.start(connection, due)
