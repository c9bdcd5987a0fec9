"""Analyses that someone asks for. Each function returns the id of one, or raises InputError or NotFoundError."""

import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model import Artifact
from tfknot.report import Report
from tfknot_workers import db, uploaded
from tfknot_workers.context import Context
from tfknot_workers.db.analyses import Request
from tfknot_workers.db.jobs import Job, Priority
from tfknot_workers.db.views import Basis, WhatIf, moment
from tfknot_workers.db.workspaces import AnyWorkspaceRow, WithState, WorkspaceName, WorkspaceRow
from tfknot_workers.errors import FieldError, in_field
from tfknot_workers.isolation import Answer, run_isolated
from tfknot_workers.jobs.batch import NO_WORKSPACE
from tfknot_workers.jobs.describing import identity
from tfknot_workers.jobs.matching import starts_from_like_state
from tfknot_workers.uploaded import File, Upload

AUTO = "auto"
"""In place of a workspace's id: match the plan as one from a source would be."""

_MOST_STEPS = 1000
_NO_WHAT_IF = WhatIf()


class NotFoundError(Exception):
    """A request names something that does not exist."""


def of_workspace(context: Context, workspace_id: str, what_if: WhatIf = _NO_WHAT_IF, *, reread: bool = True) -> str:
    _check(what_if)
    workspace = _workspace(context, workspace_id)
    watched = _basis_of(context, workspace)
    basis = Basis(configuration_at=watched.configuration_at) if reread else watched
    request = _request(context, what_if, workspace, basis, awaits_read=reread)
    with context.database.write() as connection:
        if not (listed := db.objects.get(connection, workspace_id)):
            raise NotFoundError("no workspace has this id")
        db.analyses.add(connection, request)
        read = Job("read", workspace_id, workspace.source, listed.size, Priority.REQUEST)
        db.jobs.enqueue(connection, [read if reread else Job("analysis", request.id, priority=Priority.REQUEST)])
    context.wake()
    return request.id


def of_upload(
    context: Context,
    data: bytes,
    workspace_id: str | None = None,
    what_if: WhatIf = _NO_WHAT_IF,
    proposal: str = "",
    commit: str = "",
    *,
    name: str = "",
    config: File | None = None,
    base: File | None = None,
    passphrase: str = "",
) -> str:
    """A plan that is sent for a workspace becomes one of its proposed plans, unless the caller asks a what-if of it.

    A configuration is predicted against the state that comes with it, or else against the workspace's.
    """
    _check(what_if)
    settings = context.settings
    workspace = _workspace(context, workspace_id) if workspace_id and workspace_id != AUTO else None
    place = workspace or NO_WORKSPACE
    upload = Upload(
        main=File(name, data),
        config=config,
        base=base,
        what_if=structs.asdict(what_if),
        thresholds=settings.policy(place.source, place.key).thresholds,
        source=settings.source(workspace.source) if workspace else None,
        key=workspace.key if workspace else None,
        may_read_state=settings.predict_uploads,
        provider_tables=settings.provider_tables,
    )
    reduced = _isolated(context, upload.reduce, _reader(context, workspace, passphrase))
    proposes = reduced.kind == "plan" and bool(workspace_id) and what_if == WhatIf(engine=what_if.engine)
    watched = _basis_of(context, workspace)
    artifact = Artifact.from_bytes(reduced.artifact)
    lineage, serial = identity(artifact.state)
    if proposes and (watched_state := _stored(context, workspace, WithState)):
        _check_state_of_plan(artifact, watched_state)
    if reduced.kind == "state" and reduced.report and not config and workspace:
        _check_state_in_archive(lineage, serial, watched)
    files = _names({reduced.kind: upload.main}) | _names({"configuration": config, "base": base})
    unread = watched.unread if reduced.needs_predict_uploads else reduced.unread
    if reduced.unread or reduced.needs_predict_uploads:
        lineage, serial = watched.lineage, watched.serial
    kept_at = watched.configuration_at if reduced.kind == "state" and not reduced.report else None
    basis = Basis(
        files=files,
        lineage=lineage,
        serial=serial,
        configuration_at=kept_at,
        unread=unread,
        needs_predict_uploads=reduced.needs_predict_uploads,
        commit=commit or None,
    )
    stored = {"artifact": reduced.artifact, "report": reduced.report, "proposal": proposal if proposes else None}
    request = _request(context, what_if, workspace, basis, **stored)
    if not reduced.failure:
        return _enqueue(context, request)
    with context.database.write() as connection:
        db.analyses.add(connection, request)
        db.analyses.fail(connection, [request.id], reduced.failure, context.now())
    return request.id


def of_prediction(context: Context, data: bytes, workspace_id: str | None, proposal: str, commit: str = "") -> str:
    """What `tfknot preview` sends becomes a proposed plan of the workspace that is named, or else of its state's."""
    workspace = _workspace(context, workspace_id) if workspace_id and workspace_id != AUTO else None
    artifact = _isolated(context, uploaded.checked_prediction, data, context.settings.limits)
    basis = Basis(files={"prediction": ""}, commit=commit or None)
    return _enqueue(context, _request(context, _NO_WHAT_IF, workspace, basis, artifact=artifact, proposal=proposal))


def _enqueue(context: Context, request: Request) -> str:
    with context.database.write() as connection:
        db.analyses.add(connection, request)
        db.jobs.enqueue(connection, [Job("analysis", request.id, priority=Priority.REQUEST)])
    context.wake()
    return request.id


def _check_state_of_plan(plan: Artifact, workspace: WithState) -> None:
    """A plan of another state must not alert in this workspace's name, nor end its findings."""
    lineage, _ = identity(plan.state)
    if lineage and workspace.lineage:
        is_its_own = lineage == workspace.lineage
        why = "its lineage is not the workspace's. Name the right workspace, or leave it out"
    else:
        is_its_own = starts_from_like_state(plan, Artifact.from_bytes(workspace.artifact).state)
        why = (
            "it starts from other resources than the workspace had at the last poll. "
            "Name the right workspace, send the binary plan, or leave the workspace out"
        )
    if not is_its_own:
        raise FieldError("workspace", f"this plan was made for another state: {why}")


def _check_state_in_archive(lineage: str | None, serial: int | None, watched: Basis) -> None:
    """A state that was left in the folder must not stand in for the workspace's."""
    if watched.lineage and (lineage != watched.lineage or (serial or 0) < (watched.serial or 0)):
        raise InputError("the archive holds a state that is not this workspace's latest: pack the folder without it")


def of_log(
    context: Context,
    log: bytes | str,
    workspace_id: str | None = None,
    analysis_id: str | None = None,
    *,
    plan: File | None = None,
    state: File | None = None,
    config: File | None = None,
    engine: str | None = None,
    passphrase: str = "",
) -> str:
    """Explain a failed run. The log is neither stored nor queued, so the analysis is finished on return.

    The evidence is the files, or the upload of `analysis_id`. The workspace gives the state and the configuration
    that those lack.
    """
    what_if = WhatIf(engine=engine)
    _check(what_if)
    if plan and (state or config):
        raise FieldError(
            "plan", "a plan already holds the state and the configuration: send the plan alone, or leave it out"
        )
    workspace = _workspace(context, workspace_id) if workspace_id else None
    sent: dict[str, Artifact | bytes] = {
        role: file.data for role, file in (("plan", plan), ("state", state), ("config", config)) if file
    }
    if analysis_id:
        with context.database.read() as connection:
            earlier = db.analyses.get(connection, analysis_id)
        if not earlier or not earlier.artifact:
            raise NotFoundError("no analysis of an upload has this id")
        upload = Artifact.from_bytes(earlier.artifact)
        sent.setdefault("plan" if upload.plan else "state" if upload.state else "config", upload)
    row = None if "plan" in sent else _stored(context, workspace, WithState)
    kept = {"state": row.artifact, "config": row.configuration} if row else {}
    stored = {role: Artifact.from_bytes(data) for role, data in kept.items() if data}
    report = _isolated(context, _reader(context, workspace, passphrase).explain, log, engine, stored | sent)

    used, watched = stored.keys() - sent.keys(), _basis_of(context, workspace)
    basis = structs.replace(
        watched if "state" in used else Basis(),
        files={"log": ""} | _names({"plan": plan, "state": state, "configuration": config}),
        configuration_at=watched.configuration_at if "config" in used else None,
    )
    request = _request(context, what_if, workspace, basis)
    with context.database.write() as connection:
        db.analyses.add(connection, request)
        db.analyses.finish(connection, request.id, Report.from_json(report), context.now())
    return request.id


def cycle_errors(context: Context, log: str) -> str:
    """Only the `Error: Cycle` lines, which name nodes. The rest of a log can hold values."""
    return _isolated(context, uploaded.cycle_errors, log[-context.settings.limits.log_size :])


def _names(files: Mapping[str, File | None]) -> dict[str, str]:
    return {role: file.name for role, file in files.items() if file}


def _basis_of(context: Context, workspace: WorkspaceName | None) -> Basis:
    """What the workspace has stored now."""
    if not (stored := _stored(context, workspace, WorkspaceRow)):
        return Basis()
    kept_at = None if stored.is_configured_from_git else moment(stored.configuration_at)
    return Basis(lineage=stored.lineage, serial=stored.serial, configuration_at=kept_at, unread=stored.error)


def _stored(context: Context, workspace: WorkspaceName | None, record: type[AnyWorkspaceRow]) -> AnyWorkspaceRow | None:
    with context.database.read() as connection:
        return db.workspaces.get(connection, workspace.id, record) if workspace else None


def _check(what_if: WhatIf) -> None:
    if what_if.engine:
        with in_field("engine"):
            Engine.parse(what_if.engine)
    if len(what_if.replace) + len(what_if.remove) + len(what_if.update) > _MOST_STEPS:
        raise InputError(f"a what-if names at most {_MOST_STEPS:,} addresses")


def _workspace(context: Context, workspace_id: str) -> WorkspaceName:
    with context.database.read() as connection:
        if not (found := db.workspaces.names(connection, [workspace_id])):
            raise NotFoundError("no workspace has this id")
    return found[0]


def _isolated(context: Context, call: Callable[..., Answer], *arguments: object) -> Answer:
    settings = context.settings
    return run_isolated(partial(call, *arguments), seconds=settings.job_timeout, memory_mib=settings.job_memory_mib)


def _reader(context: Context, workspace: WorkspaceName | None, passphrase: str) -> uploaded.Reader:
    settings = context.settings
    source = settings.source(workspace.source) if workspace else None
    has_own_keys = bool(source and (source.passphrases or source.kms))
    default = settings.passphrase.get_secret_value() if settings.passphrase and not has_own_keys else ""
    return uploaded.Reader(
        settings.limits, tuple(filter(None, (passphrase, default))), source if has_own_keys else None
    )


def _request(context: Context, what_if: WhatIf, workspace: WorkspaceName | None, basis: Basis, **more: Any) -> Request:
    asked, based_on = msgspec.json.encode(what_if), msgspec.json.encode(basis).decode()
    workspace_id = workspace.id if workspace else None
    return Request(
        id=uuid.uuid4().hex, created_at=context.now(), request=asked, basis=based_on, workspace_id=workspace_id, **more
    )
