"""Removes the finished Slack messages that release 0.1.0 kept in the outbox, which no receiver takes any more."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_IN_THREAD = "FROM announcements WHERE receiver = :receiver AND thread = :thread"


def upgrade() -> None:
    for row in _execute("SELECT * FROM outbox ORDER BY id").mappings().all():
        event = json.loads(bytes(row["event"]))
        if event["type"] != "prerendered":
            continue
        if row["sent_at"] is not None:
            # The row is only kept to say where replies to its thread go.
            empty = {"type": "closed", "id": event["id"], "thread": event["thread"]}
            _execute("UPDATE outbox SET event = :event WHERE id = :id", id=row["id"], event=json.dumps(empty).encode())
            continue
        _execute("DELETE FROM outbox WHERE id = :id", id=row["id"])
        if event["text"].startswith("Resolved"):
            _resolve_again(json.dumps(event), receiver=row["receiver"], thread=row["thread"], at=row["created_at"])
        else:
            _alert_again(receiver=row["receiver"], thread=row["thread"])


def _execute(statement: str, **values: Any) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _alert_again(**thread: Any) -> None:
    """The thread's open findings wait to be announced, as they did before the message was written."""
    _execute(
        "UPDATE findings SET told = NULL, notice = CASE WHEN ended_at IS NOT NULL THEN NULL"
        " WHEN severity = 'info' THEN 'digest' ELSE 'alert' END"
        f" WHERE (workspace_id, scope, finding_id) IN (SELECT workspace_id, scope, finding_id {_IN_THREAD})",
        **thread,
    )
    _execute(f"DELETE {_IN_THREAD}", **thread)


def _resolve_again(message: str, **thread: Any) -> None:
    """The message links to its workspace or plan. Its findings there were open when the thread last spoke."""
    ended = _execute(
        "SELECT workspace_id, scope, finding_id, plan_id, told, opened_at FROM findings,"
        " (SELECT max(created_at) AS spoke_at FROM outbox"
        "  WHERE receiver = :receiver AND thread = :thread AND sent_at IS NOT NULL) AS sent"
        " WHERE told IS NOT NULL AND opened_at <= spoke_at AND ended_at > spoke_at AND ended_at <= :at",
        **thread,
    )
    for finding in ended.mappings().all():
        if finding["workspace_id"] in message or (finding["plan_id"] and finding["plan_id"] in message):
            _execute(
                "INSERT INTO announcements (workspace_id, scope, finding_id, receiver, thread, severity, created_at)"
                " VALUES (:workspace_id, :scope, :finding_id, :receiver, :thread, :told, :opened_at)"
                " ON CONFLICT DO NOTHING",
                **dict(finding) | thread,
            )
            _execute(
                "UPDATE findings SET notice = 'alert'"
                " WHERE workspace_id = :workspace_id AND scope = :scope AND finding_id = :finding_id",
                **dict(finding),
            )
