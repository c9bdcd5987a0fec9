"""Finds the workspaces whose files a branch changes, and starts a prediction for each that is new or differs."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import field, structs

from tfknot_connectors.git.files import folder_of, parents
from tfknot_connectors.git.trees import changed_paths
from tfknot_connectors.roots.commits import CommitFiles
from tfknot_connectors.roots.outlines import RootOutline, edits_shared_files, find_roots
from tfknot_connectors.roots.var_files import VarFileEdits
from tfknot_workers import db
from tfknot_workers.db.assignments import RootAssignment
from tfknot_workers.db.branches import Branch
from tfknot_workers.db.jobs import Job
from tfknot_workers.jobs import predictions
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Failure, JobOutcome, NothingToDo, Postponed
from tfknot_workers.jobs.plan_statuses import status_jobs
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.jobs.unpredicted import States, Unpredicted
from tfknot_workers.repositories.watched import Watched, fetch_default_branch

_DAY = 86400


class Compared(JobOutcome):
    """The workspaces whose files a branch changes."""

    commit: str
    touched: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each workspace's change."""
    over: str | None = None
    """Why the branch proposes nothing any more."""
    unpredicted: tuple[Unpredicted, ...] = ()
    gaps: dict[str, str] = field(default_factory=dict)
    """By workspace, the part of the change that its prediction cannot see."""


def run(batch: Batch, branch_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        branch = db.branches.get(connection, branch_id)
    # The first survey enqueues this job again.
    if not (branch and (fetched := fetch_default_branch(batch.context, branch.repository, branch))):
        return NothingToDo()
    with batch.context.database.read() as connection:
        roots = db.repositories.roots(connection, branch.repository)
        assignments = list(db.assignments.of_repository(connection, branch.repository).values())
    (watched, default), head, days = fetched, branch.commit_id, batch.settings.plan_max_age_days
    if batch.context.now() - watched.clone.committed_at(head) > days * _DAY:
        return _set_aside(head, f"The branch has had no commit for {days:g} days.")
    if not (comparison := watched.clone.compare(default, head)):
        return _set_aside(head, "The branch shares no history with the default branch.")
    if not (changed := changed_paths(watched.clone.git, *comparison)):
        return Compared(head, over="The branch is merged.")
    watched = watched.with_settings_of(default)
    on_default = {folder: RootOutline.from_bytes(root.outline) for folder, root in roots.items()}
    with watched.tree(comparison.base) as base, watched.tree(comparison.new) as tree:
        changed += sorted(tree.generated_differently(base))
        edited = _edited_roots(watched, tree, changed, on_default)
        touched = dict(_touched(watched, tree, changed, edited, on_default, assignments))
        outlines = on_default | edited
        reaches = {folder: each.reach for folder, each in outlines.items()}
        var_files = VarFileEdits(base, watched.site(tree), changed, reaches, watched.layout)
        unread = var_files.unread([(each.folder, each.values) for each in assignments])
        unpredicted = [Unpredicted(cause, workspaces=(assignments[at].id,)) for at, cause in unread]
    # A stack whose units are not known is among the outlines itself.
    known = {folder for folder, outline in outlines.items() if outline.reach.modules}
    stacks = tree.not_generated(watched.layout.watches_folder) if edits_shared_files(changed, known) else {}
    # A folder that a computed source may name was predicted as that module.
    guessed = {folder for each in edited.values() for folder in each.reach.guessed if folder in edited}
    modules = {folder for folder in guessed if not edited[folder].has_backend} - {each.folder for each in assignments}
    if (folders := sorted((edited.keys() - modules) | var_files.roots)) or stacks:
        with batch.context.database.read() as connection:
            states = States(connection, batch.settings, watched.repository, on_default)
        unpredicted += (each for folder in folders for each in states.unpredicted(folder, outlines[folder]))
        tied = {folder for each in assignments for folder in (each.folder, *parents(each.folder))}
        for folder, problem in stacks.items():
            cause = f"it may change {folder}, which tfknot cannot generate: {problem}"
            unpredicted += [Unpredicted(cause)] if folder in tied else states.of_unknown_root(cause)
    # A workspace that is predicted gets the cause in its own report, which then has no verdict but `unknown`.
    gaps = {workspace: each.cause for each in reversed(unpredicted) for workspace in each.workspaces}
    unpredicted = [each for each in unpredicted if not each.workspaces or not touched.keys() >= set(each.workspaces)]
    result = Compared(head, touched, unpredicted=tuple(unpredicted), gaps=gaps)
    temporary = next((each for each in unpredicted if each.is_temporary), None)
    return Postponed(temporary.cause, result) if temporary else result


def _set_aside(commit: str, because: str) -> Compared:
    return Compared(commit, over=because, unpredicted=(Unpredicted(because, is_error=False),))


def _edited_roots(
    watched: Watched, tree: CommitFiles, changed: Sequence[str], on_default: Mapping[str, RootOutline]
) -> dict[str, RootOutline]:
    """The root modules whose files the branch changes, as it has them. New ones too."""
    covering = {folder for folder, outline in on_default.items() if any(map(outline.reach.covers, changed))}
    unsure = {folder for folder, outline in on_default.items() if outline.problem or outline.reach.is_open}
    among = covering | unsure | set(map(folder_of, changed))
    found = find_roots(watched.site(tree), tree, watched.layout, on_default, watched.salt, among)
    return {
        folder: each for folder, each in found.items() if folder in covering or any(map(each.reach.covers, changed))
    }


def _touched(
    watched: Watched,
    tree: CommitFiles,
    changed: Sequence[str],
    edited: Mapping[str, RootOutline],
    on_default: Mapping[str, RootOutline],
    assignments: Sequence[RootAssignment],
) -> Iterator[tuple[str, str]]:
    by_folder = {
        folder: _root_fingerprint(tree, changed, edited.get(folder), on_default[folder])
        for folder in {assignment.folder for assignment in assignments}
    }
    for assignment in assignments:
        folder, values = assignment.folder, assignment.values
        by_variables = watched.read_for_variables(tree, folder, values)
        # A root module that a branch deletes is planned by nobody.
        if (by_folder[folder] or any(map(by_variables.covers, changed))) and tree.names(folder):
            both_sides = f"{assignment.fingerprint}{by_folder[folder]}"
            yield assignment.id, watched.workspace_fingerprint(tree, both_sides, folder, values)


def _root_fingerprint(
    tree: CommitFiles, changed: Sequence[str], edited: RootOutline | None, on_default: RootOutline
) -> str | None:
    """On the branch, if the branch touches the root module."""
    if edited and not edited.problem:
        return edited.fingerprint
    # The prediction says what is wrong with one that cannot be read.
    is_touched = any(map(on_default.reach.covers, changed))
    return tree.fingerprint([*on_default.reach.paths(tree), *changed]) if is_touched else None


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if not (branch := db.branches.get(transaction.connection, job.subject)):
            continue
        result = outcome.result
        if isinstance(result, Compared) and result.commit == branch.commit_id:
            _record_predictions(transaction, job, branch, result)
            error = next((each.cause for each in result.unpredicted if each.is_error), None)
            is_done = bool(error) or not result.unpredicted
            branch = structs.replace(branch, compared=is_done, dormant=result.over is not None, error=error)
        elif isinstance(result, Failure):
            branch = structs.replace(branch, compared=False, error=result.cause)
            for each in db.branches.predictions(transaction.connection, branch.id).values():
                predictions.mark_outdated(transaction.connection, each.id, result.cause)
                # The next comparison then predicts it again, even if its files are the same.
                db.branches.save_predictions(transaction.connection, [structs.replace(each, fingerprint="")])
        db.branches.save(transaction.connection, [branch])
        transaction.follow_ups += status_jobs(transaction.settings, branch)


def _record_predictions(transaction: Transaction, job: Job, branch: Branch, outcome: Compared) -> None:
    known = db.branches.predictions(transaction.connection, branch.id)
    due = []
    for workspace_id, fingerprint in outcome.touched.items():
        before, gap = known.get(workspace_id), outcome.gaps.get(workspace_id)
        if before is None or (before.fingerprint, before.gap) != (fingerprint, gap):
            due.append(structs.replace(predictions.new(branch.id, workspace_id, fingerprint), gap=gap))
    predictions.start(transaction.connection, due)
    ended = [each for each in known.values() if each.workspace_id not in outcome.touched]
    because = outcome.over or "The branch no longer changes this workspace."
    for workspace_id in predictions.end(transaction.context, transaction.connection, ended, because):
        transaction.changed(job, workspace_id)
