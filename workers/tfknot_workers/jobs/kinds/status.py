"""Sets a branch's commit status, which holds no name, and its pull request's comment, on GitHub or GitLab."""

from collections.abc import Collection, Mapping

from tfknot.render.document import Document
from tfknot.render.markdown import write_markdown
from tfknot.report import OUTCOMES, Outcome
from tfknot.wording import counted
from tfknot_connectors.forges import CommitState, Status, pull_request_number
from tfknot_workers import db, digests
from tfknot_workers.db.branches import Branch, PredictionRow
from tfknot_workers.jobs import comments
from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.outcomes import Crashed, Failure, JobOutcome, NothingToDo
from tfknot_workers.jobs.transaction import Results, Transaction
from tfknot_workers.repositories.watched import Watched

_THEN_COMMENT = "\ncomment "


class Sent(JobOutcome):
    """The status that was put on a commit, and a digest of the comment."""

    status: str


def run(batch: Batch, branch_id: str) -> JobOutcome:
    with batch.context.database.read() as connection:
        branch = db.branches.get(connection, branch_id)
        predictions = list(db.branches.predictions(connection, branch_id).values())
        known = db.plans.outcomes(connection, [each.id for each in predictions])
    if not branch or not (forge := (watched := Watched.named(batch.settings, branch.repository)).forge):
        return NothingToDo()
    state, description = _verdict(branch, predictions)
    if state != "pending":
        description = f"Outcome: {_outcome(branch, predictions, known)}. {description}"
    status = Status(state, description, _link(batch.settings.base_url, branch, predictions))
    status_sent, _, comment_sent = (branch.status_sent or "").partition(_THEN_COMMENT)
    if watched.repository.commit_status:
        status_sent = forge.set_status(branch.ref, branch.commit_id, status, status_sent)
    if not (watched.repository.comment and (number := pull_request_number(branch.ref))):
        return Sent(status_sent)
    is_pending = status.state == "pending"
    # An earlier commit's report must not stay meanwhile, since it would pass for this one's.
    waiting = Document(description, [f"Commit {branch.commit_id[:8]} has no result yet."])
    text = write_markdown(waiting) if is_pending else comments.finished(batch, branch, predictions)
    if (digest := digests.digest(text.encode())) != comment_sent:
        # A new comment notifies everyone, so there is none until there is something to tell.
        forge.set_comment(number, text, may_add=not is_pending and bool(predictions or branch.error))
    return Sent(f"{status_sent}{_THEN_COMMENT}{digest}")


def _outcome(branch: Branch, predictions: Collection[PredictionRow], known: Mapping[str, Outcome | None]) -> Outcome:
    """The worst of its workspaces."""
    found: list[Outcome] = ["unknown" if branch.error else "no-change"]
    for each in predictions:
        outcome = known.get(each.id) or "unknown"
        # Where this commit could not be predicted, the plan that is stored is an earlier commit's.
        found.append("unknown" if each.error and not (outcome == "fails" and each.severity) else outcome)
    return min(found, key=OUTCOMES.index)


def _verdict(branch: Branch, predictions: Collection[PredictionRow]) -> tuple[CommitState, str]:
    total = counted(len(predictions), "workspace")
    if branch.dormant and not branch.compared:
        return (
            "pending",
            "Not predicted, as the branch is too old or unrelated to the default one: rebase it or push to it",
        )
    if branch.error and not branch.compared:
        return "error", "tfknot could not read this branch"
    if not branch.compared or not all(each.done for each in predictions):
        return "pending", "Predicting the plans"
    if critical := sum(each.severity == "critical" for each in predictions):
        return "failure", f"Critical findings in {critical:,} of {total}"
    if branch.error:
        return "error", "This may change a workspace whose plan tfknot cannot predict"
    if unseen := sum(each.error is not None for each in predictions):
        return "error", f"tfknot could not predict the whole plan in {unseen:,} of {total}"
    if warned := sum(each.severity == "warning" for each in predictions):
        return "success", f"Warnings in {warned:,} of {total}"
    return "success", f"No new findings in {total}" if predictions else "Changes no watched workspace"


def _link(base_url: str, branch: Branch, predictions: Collection[PredictionRow]) -> str:
    for severity in ("critical", "warning"):
        if worst := sorted(each.id for each in predictions if each.done and each.severity == severity):
            return f"{base_url}/plans/{worst[0]}"
    failed = branch.error or any(each.error for each in predictions)
    return f"{base_url}/sources#repositories" if failed else f"{base_url}/plans"


def record(transaction: Transaction, results: Results) -> None:
    for job, outcome in results:
        if isinstance(outcome, Sent):
            db.branches.update(transaction.connection, job.subject, status_sent=outcome.status, status_error=None)
        elif isinstance(outcome, Failure | Crashed):
            # A request that got no answer may have been taken, so what the forge shows is no longer known.
            db.branches.update(transaction.connection, job.subject, status_sent=None, status_error=outcome.cause)
