"""Silences hold alerts back. A finding that still stands when its silence ends is told then."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct, structs

from tfknot.errors import InputError
from tfknot.readers.module_sources import cleaned_source
from tfknot.rules.registry import RULES_BY_ID
from tfknot_connectors.fields import matches
from tfknot_workers import db
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.db.findings import Silenceable
from tfknot_workers.db.views import Silence, TrackedFinding, moment
from tfknot_workers.errors import FieldError

_LONGEST_SECONDS = 10 * 366 * 86400
_LONGEST_TEXT = 1024


class NewSilence(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Needs an end and something to match. `workspace`, `source` and `module_source` are shell patterns."""

    reason: str
    ends_at: datetime | None = None
    duration_seconds: float | None = None
    workspace: str | None = None
    source: str | None = None
    workspace_id: str | None = None
    rule: str | None = None
    finding_id: str | None = None
    module_source: str | None = None


def holds(silence: Silence, finding: Silenceable | TrackedFinding) -> bool:
    finding_id = finding.id if isinstance(finding, TrackedFinding) else finding.finding_id
    return (
        silence.rule in (None, finding.rule)
        and silence.finding_id in (None, finding_id)
        and covers(silence, finding.workspace_id, finding.source, finding.workspace)
        and (not silence.module_source or _is_in_module(finding.module_sources, silence.module_source))
    )


def covers(silence: Silence, workspace_id: str, source: str, key: str) -> bool:
    return (
        silence.workspace_id in (None, workspace_id)
        and (silence.workspace in (key, workspace_id) or matches(key, [silence.workspace]))
        and matches(source, [silence.source])
    )


def _is_in_module(sources: Iterable[str], pattern: str) -> bool:
    """A package's source also stands for the folders in it."""
    return any(matches(source, [pattern, f"{pattern}//*"]) for source in sources)


def create(context: Context, new: NewSilence, once: str = "") -> Silence:
    """The same request with the same `once` makes one silence, however often it comes."""
    silence = draft(context, new)
    if once:
        silence = structs.replace(silence, id=uuid.uuid5(uuid.NAMESPACE_OID, repr((once, new))).hex)
    with context.database.write() as connection:
        db.silences.add(connection, silence)
        _apply(context, connection)
    return silence


def draft(context: Context, new: NewSilence) -> Silence:
    """Checked, but not in force."""
    now = context.now()
    _check(context, new)
    ends_at = _end(new, now)
    return Silence(
        id=uuid.uuid4().hex,
        workspace=new.workspace or "*",
        source=new.source or "*",
        workspace_id=new.workspace_id or None,
        rule=new.rule or None,
        finding_id=new.finding_id or None,
        module_source=cleaned_source(new.module_source or "") or None,
        reason=new.reason.strip(),
        created_at=moment(now),
        ends_at=moment(ends_at),
    )


def _check(context: Context, new: NewSilence) -> None:
    matchers = (new.workspace, new.source, new.workspace_id, new.rule, new.finding_id, new.module_source)
    if not new.reason.strip():
        raise FieldError("reason", "a silence needs a reason")
    if not any(matchers):
        raise FieldError(
            "workspace", 'say what to silence: a workspace ("*" for all), a source, a finding, a rule or a module'
        )
    for name, value in structs.asdict(new).items():
        if isinstance(value, str) and len(value) > _LONGEST_TEXT:
            raise FieldError(name, f"a silence's fields hold at most {_LONGEST_TEXT:,} characters each")
    if new.module_source and not cleaned_source(new.module_source):
        raise FieldError("module_source", "this must be a module's source, such as terraform-aws-modules/eks/aws")
    if new.rule and new.rule not in RULES_BY_ID:
        raise FieldError("rule", f"rule must be one of {', '.join(RULES_BY_ID)}")
    if new.workspace_id and not queries.workspace(context.database, new.workspace_id):
        raise InputError("no workspace has this workspace_id")


def _end(new: NewSilence, now: float) -> float:
    if new.ends_at and new.duration_seconds is None:
        ends_at = new.ends_at.replace(tzinfo=new.ends_at.tzinfo or UTC).timestamp()
    elif new.duration_seconds is not None and not new.ends_at:
        ends_at = now + new.duration_seconds
    else:
        raise InputError("a silence needs an end: give either ends_at or duration_seconds")
    if not now < ends_at <= now + _LONGEST_SECONDS:
        raise FieldError("ends_at", "a silence must end in the future, within ten years")
    return ends_at


def delete(context: Context, silence_id: str) -> bool:
    """False if there is no such silence."""
    with context.database.write() as connection:
        found = db.silences.remove(connection, silence_id)
        _apply(context, connection)
    return found


def expire(context: Context) -> None:
    with context.database.read() as connection:
        if not db.silences.any_expired(connection, context.now()):
            return
    with context.database.write() as connection:
        db.silences.remove_expired(connection, context.now())
        _apply(context, connection)


def _apply(context: Context, connection: db.Connection) -> None:
    in_force = db.silences.in_force(connection, context.now())
    findings = db.findings.silenceable(connection)
    flipped = [each for each in findings if any(holds(silence, each) for silence in in_force) != each.silenced]
    # What a silence held back counts as noticed when the silence ends.
    changes = {each.key: {"silenced": not each.silenced, "noticed_at": context.now()} for each in flipped}
    db.findings.update_each(connection, changes)
