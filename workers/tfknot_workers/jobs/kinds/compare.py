"""Finds the workspaces whose files a branch changes, and starts a prediction for each that is new or differs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from tfknot.errors import InputError
from tfknot_workers import store
from tfknot_workers.jobs import outcomes, predictions
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.kinds import status
from tfknot_workers.jobs.outcomes import Outcome
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.git.trees import Tree, changed_paths
from tfknot_workers.repositories.roots.outlines import Outline, fingerprint
from tfknot_workers.repositories.roots.reach import reach_of_files
from tfknot_workers.repositories.roots.reading import read_root
from tfknot_workers.repositories.watched import Watched
from tfknot_workers.store.branches import Branch
from tfknot_workers.store.jobs import Job
from tfknot_workers.store.repositories import Root
from tfknot_workers.store.ties import Tie

_DAY = 86400


@dataclass(frozen=True)
class Compared(Outcome):
    commit: str
    touched: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each workspace's change."""
    over: str | None = None
    """Why the branch proposes nothing any more."""


def run(batch: Batch, branch_id: str) -> Outcome:
    with batch.context.database.read() as connection:
        branch = store.branches.get(connection, branch_id)
        polled = store.repositories.get(connection, branch.repository) if branch else None
        # The first survey enqueues this job again.
        if not branch or not polled or not polled.ref or not (default := polled.surveyed_commit):
            return outcomes.NothingToDo()
        roots = store.repositories.roots(connection, branch.repository)
        ties = list(store.ties.of_repository(connection, branch.repository).values())
    watched, head, days = Watched.named(batch.settings, polled.name), branch.commit_id, batch.settings.plan_max_age_days
    watched.clone.provide({polled.ref: default, branch.ref: head})
    if batch.context.now() - watched.clone.committed_at(head) > days * _DAY:
        return Compared(head, over=f"The branch has had no commit for {days:g} days.")
    if not (comparison := watched.clone.compare(default, head)):
        return Compared(head, over="The branch shares no history with the default branch.")
    if not (changed := changed_paths(watched.clone.git, *comparison)):
        return Compared(head, over="The branch is merged.")
    with watched.tree(comparison.new) as tree:
        return Compared(head, dict(_touched(watched, tree, changed, roots, ties)))


def _touched(
    watched: Watched, tree: Tree, changed: Sequence[str], roots: Mapping[str, Root], ties: Sequence[Tie]
) -> Iterator[tuple[str, str]]:
    by_folder: dict[str, str | None] = {}
    for tie in ties:
        if tie.folder not in by_folder:
            by_folder[tie.folder] = _changed_root(watched, tree, changed, roots[tie.folder])
        var_files = reach_of_files(tree, watched.var_files(tie.folder, tie.values)).files
        # A root module that a branch deletes or moves is planned by nobody.
        if (by_folder[tie.folder] or not var_files.isdisjoint(changed)) and tree.names(tie.folder):
            both_sides = f"{tie.fingerprint}{by_folder[tie.folder]}"
            yield tie.id, watched.workspace_fingerprint(tree, both_sides, tie.folder, tie.values)


def _changed_root(watched: Watched, tree: Tree, changed: Sequence[str], root: Root) -> str | None:
    """Its fingerprint on the branch, if the branch touches it."""
    reach = Outline.from_bytes(root.outline).reach
    if not any(map(reach.covers, changed)):
        return None
    try:
        paths = read_root(watched.site(tree), root.folder).reach.paths(tree)
    except InputError:
        # The prediction says what is wrong with it.
        paths = [*reach.paths(tree), *changed]
    return fingerprint(tree, paths)


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if not (branch := store.branches.get(transaction.connection, job.subject)):
            continue
        if isinstance(outcome, Compared) and outcome.commit == branch.commit_id:
            _record_predictions(transaction, job, branch, outcome)
            branch = structs.replace(branch, compared=True, dormant=outcome.over is not None, error=None)
        elif isinstance(outcome, outcomes.Failure) and not isinstance(outcome, outcomes.Crashed):
            branch = structs.replace(branch, error=outcome.cause)
        store.branches.save(transaction.connection, [branch])
        status.renew(transaction, branch)


def _record_predictions(transaction: Transaction, job: Job, branch: Branch, outcome: Compared) -> None:
    known = store.branches.predictions(transaction.connection, branch.id)
    due = [
        predictions.new(branch.id, workspace_id, fingerprint)
        for workspace_id, fingerprint in outcome.touched.items()
        if workspace_id not in known or known[workspace_id].fingerprint != fingerprint
    ]
    predictions.start(transaction.connection, due)
    ended = [each for each in known.values() if each.workspace_id not in outcome.touched]
    because = outcome.over or "The branch no longer changes this workspace."
    for workspace_id in predictions.end(transaction.context, transaction.connection, ended, because):
        transaction.changed(job, workspace_id)
