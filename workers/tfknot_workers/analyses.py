"""Analyses that someone asks for. Each function returns the id of one, or raises InputError or NotFoundError."""

import uuid
from typing import Any

import msgspec
from sqlalchemy import Connection, insert, select

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.formats.model import Artifact
from tfknot.options import Keys
from tfknot_workers.context import Context
from tfknot_workers.isolation import Operation, run_isolated
from tfknot_workers.store import ledger, tables
from tfknot_workers.store.database import Row
from tfknot_workers.store.ledger import Job, Priority
from tfknot_workers.store.views import WhatIf

AUTO = "auto"
"""In place of a workspace's id: match the plan as one from a source would be."""

_MOST_STEPS = 1000
_NO_WHAT_IF = WhatIf()
_W = tables.workspaces.c


class NotFoundError(Exception):
    pass


def of_workspace(context: Context, workspace_id: str, what_if: WhatIf = _NO_WHAT_IF, *, reread: bool = True) -> str:
    _check(what_if)
    workspace = _workspace(context, workspace_id)
    with context.database.write() as connection:
        size = connection.scalar(select(tables.objects.c.size).where(tables.objects.c.id == workspace_id))
        if size is None:
            raise NotFoundError("no workspace has this id")
        analysis_id = _insert(context, connection, what_if, workspace_id=workspace_id, awaits_read=reread)
        read = Job("read", workspace_id, workspace.source, size, Priority.REQUEST)
        ledger.owe(connection, [read if reread else Job("analysis", analysis_id, priority=Priority.REQUEST)])
    context.wake()
    return analysis_id


def of_upload(
    context: Context, data: bytes, workspace_id: str | None = None, what_if: WhatIf = _NO_WHAT_IF, proposal: str = ""
) -> str:
    """A plan that is tied to a workspace becomes one of its proposed plans, unless the caller asks a what-if of it."""
    _check(what_if)
    workspace = _workspace(context, workspace_id) if workspace_id and workspace_id != AUTO else None
    artifact = _isolated(context, "read", workspace, source=data)
    proposes = bool(workspace_id) and what_if == WhatIf(engine=what_if.engine)
    values = {"workspace_id": workspace and workspace.id, "proposal": proposal if proposes else None}
    with context.database.write() as connection:
        analysis_id = _insert(context, connection, what_if, artifact=artifact, **values)
        ledger.owe(connection, [Job("analysis", analysis_id, priority=Priority.REQUEST)])
    context.wake()
    return analysis_id


def of_log(
    context: Context,
    log: bytes | str,
    workspace_id: str | None = None,
    analysis_id: str | None = None,
    plan: bytes | None = None,
    engine: str | None = None,
) -> str:
    """Explain a failed run. The log is neither stored nor queued, so the analysis is finished on return.

    The evidence is `plan`, or the upload of `analysis_id`, and the workspace's state and kept configuration.
    """
    what_if = WhatIf(engine=engine)
    _check(what_if)
    workspace = _workspace(context, workspace_id) if workspace_id else None
    evidence: dict[str, Artifact | bytes] = {}
    if workspace:
        stored = {"state": workspace.artifact, "config": workspace.configuration}
        evidence = {name: Artifact.from_bytes(data) for name, data in stored.items() if data}
    upload = _upload(context, analysis_id) if analysis_id else None
    if the_plan := plan or (upload if upload and upload.plan else None):
        evidence = {"plan": the_plan}
    elif upload:
        evidence["state" if upload.state else "config"] = upload
    report = _isolated(context, "explain", workspace, log=log, engine=engine, **evidence)
    done = {"status": "done", "report": report, "finished_at": context.now()}
    with context.database.write() as connection:
        return _insert(context, connection, what_if, workspace_id=workspace_id or None, **done)


def _check(what_if: WhatIf) -> None:
    if what_if.engine:
        Engine.parse(what_if.engine)
    if len(what_if.replace) + len(what_if.remove) + len(what_if.update) > _MOST_STEPS:
        raise InputError(f"a what-if names at most {_MOST_STEPS:,} addresses")


def _workspace(context: Context, workspace_id: str) -> Row:
    query = select(_W.id, _W.source, _W.artifact, _W.configuration).where(
        _W.id == workspace_id, _W.deleted_at.is_(None)
    )
    with context.database.read() as connection:
        if not (row := connection.execute(query).first()):
            raise NotFoundError("no workspace has this id")
    return row


def _upload(context: Context, analysis_id: str) -> Artifact:
    columns = tables.analyses.c
    with context.database.read() as connection:
        if not (data := connection.scalar(select(columns.artifact).where(columns.id == analysis_id))):
            raise NotFoundError("no analysis of an upload has this id")
    return Artifact.from_bytes(data)


def _isolated(context: Context, operation: Operation, workspace: Row, **arguments: Any) -> bytes:
    settings = context.settings
    source = settings.source(workspace.source) if workspace else None
    passphrases = (settings.passphrase.get_secret_value(),) if settings.passphrase else ()
    arguments |= {"limits": settings.limits, "keys": Keys(passphrases=passphrases)}
    if source and (source.passphrases or source.kms):
        arguments["source_settings"] = source
    return run_isolated(operation, arguments, seconds=settings.job_timeout, memory_mib=settings.job_memory_mib)


def _insert(context: Context, connection: Connection, what_if: WhatIf, **values: Any) -> str:
    analysis_id = uuid.uuid4().hex
    row = {"id": analysis_id, "status": "pending", "created_at": context.now(), "request": msgspec.json.encode(what_if)}
    connection.execute(insert(tables.analyses), row | values)
    return analysis_id
