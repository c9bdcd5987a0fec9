"""Finds the root modules on a repository's default branch, and assigns them to workspaces."""

import msgspec

from tfknot.readers.state.connections import RemoteRead
from tfknot_connectors.roots.outlines import RootOutline, find_roots
from tfknot_workers import db, digests
from tfknot_workers.db.assignments import RootAssignment
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.repositories import RootRow
from tfknot_workers.jobs import predictions
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo, Postponed
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.jobs.unpredicted import States
from tfknot_workers.links.recording import record_dependencies
from tfknot_workers.logs import log
from tfknot_workers.repositories.assigning import WorkspaceIndex, assign_roots
from tfknot_workers.repositories.watched import Watched


class Surveyed(JobOutcome):
    """The root modules of the default branch, and the workspaces that they are for."""

    commit: str
    roots: list[RootRow]
    assignments: list[RootAssignment]
    dependencies: dict[tuple[str, str], RemoteRead]
    """Terragrunt's, by the ids of its consumer and its producer."""


def run(batch: Batch, name: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        polled = db.repositories.get(connection, name)
        known = db.repositories.roots(connection, name)
    if not polled or not polled.ref or not (commit := polled.commit_id):
        return NothingToDo()
    watched = Watched.named(batch.settings, name)
    watched.clone.provide({polled.ref: commit})
    watched = watched.with_settings_of(commit)
    with batch.context.database.read() as connection:
        # In this order, a state that is read meanwhile is either awaited or matched.
        states = States(connection, batch.settings, watched.repository, {})
        fleet = WorkspaceIndex(batch.settings, db.workspaces.all_names(connection))
        owners = db.assignments.owners(connection)
    with watched.tree(commit) as tree:
        before = {folder: RootOutline.from_bytes(root.outline) for folder, root in known.items()}
        outlines = find_roots(watched.site(tree), tree, watched.layout, before, watched.salt)
        matches, problems = assign_roots(fleet, watched.repository, outlines, owners)
        assignments = [
            RootAssignment(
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
    unmatched = (folder for folder, found in matches.items() if not (found or outlines[folder].problem))
    not_read = {folder: why for folder in unmatched if (why := states.not_read(folder, outlines[folder]))}
    problems |= {folder: why.cause for folder, why in not_read.items()}
    roots = [
        RootRow(
            id=digests.object_id(name, folder),
            repository=name,
            folder=folder,
            problem=problems.get(folder),
            outline=outline.to_bytes(),
        )
        for folder, outline in outlines.items()
    ]
    dependencies = {
        (consumer.workspace.id, producer.workspace.id): RemoteRead.of_dependency(
            label, outlines[folder].required_outputs.get(label, ())
        )
        for folder, found in matches.items()
        for label, needed in outlines[folder].dependencies.items()
        for consumer in found
        for producer in matches.get(needed, ())
    }
    result = Surveyed(commit, roots, assignments, dependencies)
    temporary = next((each for each in not_read.values() if each.is_temporary), None)
    return Postponed(temporary.cause, result) if temporary else result


def record(transaction: Transaction, results: Results) -> None:
    for job, whole in results:
        outcome = whole.result
        if isinstance(outcome, Surveyed):
            db.repositories.update(
                transaction.connection, job.subject, surveyed_commit=outcome.commit, survey_error=None
            )
            db.repositories.replace_roots(transaction.connection, job.subject, outcome.roots)
            _record_assignments(transaction, job, outcome.assignments)
            units = [assignment.id for assignment in outcome.assignments]
            transaction.follow_ups += record_dependencies(transaction.connection, units, outcome.dependencies)
        elif isinstance(outcome, Failure):
            log.warning("cannot read repository", repository=job.subject, cause=outcome.cause)
            db.repositories.update(transaction.connection, job.subject, survey_error=outcome.cause)


def _record_assignments(transaction: Transaction, job: Job, assignments: list[RootAssignment]) -> None:
    connection = transaction.connection
    known = db.assignments.of_repository(connection, job.subject)
    changed = [each for each in assignments if each.id not in known or known[each.id].fingerprint != each.fingerprint]
    db.assignments.save(connection, changed)
    dropped = sorted(known.keys() - {each.id for each in assignments})
    for workspace_id in predictions.unassign(transaction.context, connection, dropped):
        transaction.changed(job, workspace_id)
    priority = predictions.priority_of(sum(assignment.id in known for assignment in changed))
    for each in changed:
        transaction.follow_ups.append(
            Job("configure", each.id, priority=priority if each.id in known else Priority.SCAN)
        )
    for branch in db.branches.of_repository(connection, job.subject).values():
        if branch.is_default:
            _predict_default_branch(connection, branch.id, known, assignments)
        elif not branch.dormant:
            transaction.follow_ups.append(Job("compare", branch.id))
    # The findings of a branch that is gone have waited to see whether this commit has them.
    for workspace_id in known.keys() & db.findings.open_by_plan(connection).values():
        transaction.changed(job, workspace_id)


def _predict_default_branch(
    connection: db.Connection, branch_id: str, known: dict[str, RootAssignment], assignments: list[RootAssignment]
) -> None:
    """What is merged and not yet applied can still cycle, also if it was merged before tfknot first looked."""
    predicted = db.branches.predictions(connection, branch_id)
    due = []
    for assignment in assignments:
        before, earlier = known.get(assignment.id, assignment), predicted.get(assignment.id)
        if earlier and before.fingerprint == assignment.fingerprint:
            continue
        base = earlier.base_commit if earlier else None
        is_same_root = (before.folder, before.placeholders) == (assignment.folder, assignment.placeholders)
        if is_same_root and assignment.has_other_files(before):
            base = base or before.commit_id
        due.append(predictions.new(branch_id, assignment.id, assignment.fingerprint, base))
    predictions.start(connection, due)
