"""Starts and ends the predictions of branches, as commits and states come and go."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from tfknot_workers import store
from tfknot_workers.context import Context
from tfknot_workers.jobs import describing
from tfknot_workers.jobs.settling import Change, settle
from tfknot_workers.jobs.transaction import Transaction
from tfknot_workers.links.recording import record_dependencies
from tfknot_workers.logs import log
from tfknot_workers.store.branches import Prediction
from tfknot_workers.store.jobs import Job, Priority
from tfknot_workers.store.statements import in_chunks
from tfknot_workers.store.workspaces import Reading, WithConfiguration

_MANY = 10
_NO_MESSAGE = ""
"""The ending of findings that tfknot only stops watching. Nothing shows that they are resolved."""


def new(branch_id: str, workspace_id: str, fingerprint: str, base_commit: str | None = None) -> Prediction:
    return Prediction(
        id=describing.object_id(branch_id, workspace_id),
        branch_id=branch_id,
        workspace_id=workspace_id,
        fingerprint=fingerprint,
        base_commit=base_commit,
    )


def priority_of(workspaces: int) -> Priority:
    """A commit to a module that many use must not delay the news of a single apply or pull request."""
    return Priority.SCAN if workspaces >= _MANY else Priority.CHANGE


def start(connection: store.Connection, predictions: Iterable[Prediction]) -> None:
    due = [structs.replace(each, done=False) for each in predictions]
    store.branches.save_predictions(connection, due)
    store.jobs.enqueue(connection, [Job("predict", each.id, priority=priority_of(len(due))) for each in due])


def end(context: Context, connection: store.Connection, predictions: Iterable[Prediction], because: str) -> set[str]:
    """Returns the workspaces that have to be settled."""
    owners: set[str] = set()
    for ids in in_chunks([each.id for each in predictions]):
        store.branches.remove_predictions(connection, ids)
        store.jobs.cancel(connection, ids)
        owners |= store.plans.end_predictions(connection, ids, because, context.now())
    return owners


def remove_branches(context: Context, connection: store.Connection, branch_ids: Sequence[str], because: str) -> None:
    for branch_id in branch_ids:
        owners = end(context, connection, store.branches.predictions(connection, branch_id).values(), because)
        store.branches.remove(connection, branch_id)
        store.jobs.cancel(connection, [branch_id])
        settle(context, connection, dict.fromkeys(owners, Change()))


def untie(context: Context, connection: store.Connection, workspace_ids: Sequence[str]) -> set[str]:
    """Take from these workspaces all that they got from a repository. Returns those that have to be settled."""
    store.ties.remove(connection, workspace_ids)
    store.jobs.enqueue(connection, record_dependencies(connection, workspace_ids, {}))
    owners: set[str] = set()
    for ids in in_chunks(workspace_ids):
        owners |= end(context, connection, store.branches.predictions_for(connection, ids), _NO_MESSAGE)
        for workspace in store.workspaces.by_id(connection, ids, WithConfiguration).values():
            if workspace.is_configured_from_git:
                store.workspaces.save_configuration(connection, workspace.id, None)
                store.jobs.enqueue(connection, [Job("reassess", workspace.id, workspace.source)])
    return owners


def after_new_states(transaction: Transaction, readings: Sequence[Reading]) -> None:
    """Every branch is predicted again, the default one too: the apply may have been of something else."""
    context, connection = transaction.context, transaction.connection
    ties = store.ties.by_id(connection, [reading.id for reading in readings]) if context.settings.repositories else {}
    if not ties:
        return
    # A new lineage starts with no configuration.
    transaction.follow_ups += [Job("configure", each.id) for each in readings if each.id in ties and not each.kept]
    with_findings = store.findings.open_by_plan(connection)
    # What was merged counts as applied, unless its findings have to be looked for in the same way again.
    due = [
        structs.replace(each, base_commit=None) if each.done and each.id not in with_findings else each
        for each in store.branches.predictions_for(connection, ties)
    ]
    start(connection, due)


def retire_repositories(context: Context) -> None:
    """Drop those that left the settings. The wait lets a rolling upgrade finish first."""
    settings = context.settings
    configured = [repository.name for repository in settings.repositories]
    with context.database.read() as connection:
        retired = store.repositories.abandoned(connection, configured, context.now() - 3 * settings.poll_interval)
        retired = [name for name in retired if store.lease.for_repository(name) not in store.lease.in_use(connection)]
    for name in retired:
        log.info("repository is no longer configured", repository=name)
        with context.database.write() as connection:
            owners = untie(context, connection, list(store.ties.of_repository(connection, name)))
            remove_branches(context, connection, list(store.branches.of_repository(connection, name)), _NO_MESSAGE)
            settle(context, connection, dict.fromkeys(owners, Change()))
            store.repositories.remove(connection, name)
