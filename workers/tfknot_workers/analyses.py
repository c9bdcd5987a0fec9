"""Analyses that someone asks for. Each function returns the id of one, or raises InputError or NotFoundError."""

import uuid
from typing import Any

import msgspec
from msgspec import structs

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.formats.model import Artifact
from tfknot.options import Keys
from tfknot_workers import store
from tfknot_workers.context import Context
from tfknot_workers.isolation import Operation, run_isolated
from tfknot_workers.jobs.describing import identity
from tfknot_workers.store.analyses import Request
from tfknot_workers.store.jobs import Job, Priority
from tfknot_workers.store.views import WhatIf
from tfknot_workers.store.workspaces import WithState, Workspace, WorkspaceName

AUTO = "auto"
"""In place of a workspace's id: match the plan as one from a source would be."""

_MOST_STEPS = 1000
_NO_WHAT_IF = WhatIf()


class NotFoundError(Exception):
    pass


def of_workspace(context: Context, workspace_id: str, what_if: WhatIf = _NO_WHAT_IF, *, reread: bool = True) -> str:
    _check(what_if)
    workspace = _workspace(context, workspace_id)
    request = structs.replace(_request(context, what_if, workspace), awaits_read=reread)
    with context.database.write() as connection:
        if not (listed := store.objects.by_id(connection, [workspace_id]).get(workspace_id)):
            raise NotFoundError("no workspace has this id")
        store.analyses.add(connection, request)
        read = Job("read", workspace_id, workspace.source, listed.size, Priority.REQUEST)
        store.jobs.enqueue(connection, [read if reread else Job("analysis", request.id, priority=Priority.REQUEST)])
    context.wake()
    return request.id


def of_upload(
    context: Context, data: bytes, workspace_id: str | None = None, what_if: WhatIf = _NO_WHAT_IF, proposal: str = ""
) -> str:
    """A plan that is tied to a workspace becomes one of its proposed plans, unless the caller asks a what-if of it."""
    _check(what_if)
    workspace = _workspace(context, workspace_id) if workspace_id and workspace_id != AUTO else None
    artifact = _isolated(context, "read", workspace, source=data)
    proposes = bool(workspace_id) and what_if == WhatIf(engine=what_if.engine)
    if proposes and workspace:
        _check_lineage(context, workspace, Artifact.from_bytes(artifact))
    request = _request(context, what_if, workspace)
    return _enqueue(context, structs.replace(request, artifact=artifact, proposal=proposal if proposes else None))


def of_prediction(context: Context, data: bytes, workspace_id: str | None, proposal: str) -> str:
    """What `tfknot preview` sends becomes a proposed plan of the workspace that is named, or else of its state's."""
    workspace = _workspace(context, workspace_id) if workspace_id and workspace_id != AUTO else None
    artifact = _isolated(context, "read-prediction", None, source=data)
    request = _request(context, _NO_WHAT_IF, workspace)
    return _enqueue(context, structs.replace(request, artifact=artifact, proposal=proposal))


def _enqueue(context: Context, request: Request) -> str:
    with context.database.write() as connection:
        store.analyses.add(connection, request)
        store.jobs.enqueue(connection, [Job("analysis", request.id, priority=Priority.REQUEST)])
    context.wake()
    return request.id


def _check_lineage(context: Context, workspace: WorkspaceName, upload: Artifact) -> None:
    """The engine would refuse to apply such a plan, so its findings must not alert in this workspace's name."""
    with context.database.read() as connection:
        stored = store.workspaces.get(connection, workspace.id, Workspace)
    lineage, _ = identity(upload.state)
    if upload.plan and lineage and stored and stored.lineage and lineage != stored.lineage:
        raise InputError(
            "this plan was made for another state: its lineage is not the workspace's. "
            "Name the right workspace, use workspace=auto, or leave the workspace out"
        )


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
    upload = _upload(context, analysis_id) if analysis_id else None
    evidence: dict[str, Artifact | bytes] = {**_stored_evidence(context, workspace.id)} if workspace else {}
    if the_plan := plan or (upload if upload and upload.plan else None):
        evidence = {"plan": the_plan}
    elif upload:
        evidence["state" if upload.state else "config"] = upload
    report = _isolated(context, "explain", workspace, log=log, engine=engine, **evidence)
    request = _request(context, what_if, workspace)
    with context.database.write() as connection:
        store.analyses.add(connection, request)
        store.analyses.finish(connection, request.id, report, context.now())
    return request.id


def _stored_evidence(context: Context, workspace_id: str) -> dict[str, Artifact]:
    with context.database.read() as connection:
        workspace = store.workspaces.get(connection, workspace_id, WithState)
    stored = {"state": workspace.artifact, "config": workspace.configuration} if workspace else {}
    return {name: Artifact.from_bytes(data) for name, data in stored.items() if data}


def _check(what_if: WhatIf) -> None:
    if what_if.engine:
        Engine.parse(what_if.engine)
    if len(what_if.replace) + len(what_if.remove) + len(what_if.update) > _MOST_STEPS:
        raise InputError(f"a what-if names at most {_MOST_STEPS:,} addresses")


def _workspace(context: Context, workspace_id: str) -> WorkspaceName:
    with context.database.read() as connection:
        if not (found := store.workspaces.names(connection, [workspace_id])):
            raise NotFoundError("no workspace has this id")
    return found[0]


def _upload(context: Context, analysis_id: str) -> Artifact:
    with context.database.read() as connection:
        request = store.analyses.get(connection, analysis_id)
    if not request or not request.artifact:
        raise NotFoundError("no analysis of an upload has this id")
    return Artifact.from_bytes(request.artifact)


def _isolated(context: Context, operation: Operation, workspace: WorkspaceName | None, **arguments: Any) -> bytes:
    settings = context.settings
    source = settings.source(workspace.source) if workspace else None
    passphrases = (settings.passphrase.get_secret_value(),) if settings.passphrase else ()
    arguments |= {"limits": settings.limits, "keys": Keys(passphrases=passphrases)}
    if source and (source.passphrases or source.kms):
        arguments["source_settings"] = source
    return run_isolated(operation, arguments, seconds=settings.job_timeout, memory_mib=settings.job_memory_mib)


def _request(context: Context, what_if: WhatIf, workspace: WorkspaceName | None) -> Request:
    return Request(
        id=uuid.uuid4().hex,
        created_at=context.now(),
        request=msgspec.json.encode(what_if),
        workspace_id=workspace.id if workspace else None,
    )
