"""Workspaces, their history and their findings."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from msgspec import UNSET, UnsetType, defstruct, structs

from tfknot.errors import InputError
from tfknot.report import BlockSize, Report, Severity
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.api.common import Items, PagingQuery, ServiceContext, json
from tfknot_service.api.openapi import described
from tfknot_service.pages.routing import found
from tfknot_workers.db import queries, views

router = APIRouter()

LatestReport = defstruct(
    "LatestReport",
    [(field.name, field.type | UnsetType, UNSET) for field in structs.fields(Report)],
    bases=(views.WorkspaceDetail,),
    kw_only=True,
)


@router.get("/workspaces", **described({200: Items[views.WorkspaceSummary]}))
def list_workspaces(
    context: ServiceContext,
    page: PagingQuery,
    source: str | None = None,
    key: str | None = None,
    search: Annotated[str, Query(description="Words that must all be in the key or the source")] = "",
    order: Literal["key", "risk"] = "key",
    after: Annotated[str | None, Query(description="The id to go on after, in key order")] = None,
) -> Response:
    """Every state that is being watched."""
    fleet = queries.fleet(
        context.database, search=search, source=source, key=key, order=order, after=after, **page.window
    )
    last = fleet.items[: page.limit][-1].id if fleet.items and order == "key" else None
    return page.answer(fleet.items, after=last)


@router.get("/workspaces/{workspace_id}", **described({200: LatestReport}))
def get_workspace(context: ServiceContext, workspace_id: str) -> Response:
    """The report on the last readable state, merged with the workspace's own fields. `report` holds it alone."""
    workspace = found(queries.workspace(context.database, workspace_id), "workspace")
    report = structs.asdict(workspace.report) if workspace.report else {"engine": UNSET}
    return json(LatestReport(**structs.asdict(workspace) | report))


@router.get("/workspaces/{workspace_id}/history", **described({200: Items[views.Snapshot]}))
def get_history(context: ServiceContext, page: PagingQuery, workspace_id: str) -> Response:
    """The size of each recorded version of the state, oldest first. A forecast uses only the present lineage."""
    found(queries.workspace(context.database, workspace_id), "workspace")
    return page.answer(queries.history(context.database, workspace_id, **page.window))


@router.get("/workspaces/{workspace_id}/history/{snapshot_id}/blocks", **described({200: dict[str, BlockSize]}))
def get_blocks(
    context: ServiceContext, workspace_id: str, snapshot_id: Annotated[int, Path(ge=0, lt=2**63)]
) -> Response:
    """For each resource: its instances, their dependencies on other instances, and those across provider aliases."""
    found(queries.workspace(context.database, workspace_id), "workspace")
    if (sizes := queries.block_sizes(context.database, workspace_id, snapshot_id)) is None:
        raise HTTPException(404, "no snapshot has this id")
    return json(sizes)


@router.get("/findings", **described({200: Items[views.TrackedFinding]}))
def list_findings(
    context: ServiceContext,
    page: PagingQuery,
    workspace: Annotated[str | None, Query(description="A workspace's id or key")] = None,
    source: str | None = None,
    rule: str | None = None,
    severity: Severity | None = None,
    silenced: bool | None = None,
    proposed: Annotated[bool | None, Query(description="True for proposed plans' findings, false for the rest")] = None,
) -> Response:
    """Open findings, the most severe first."""
    if rule is not None and rule not in RULES_BY_ID:
        raise InputError(f"rule must be one of {', '.join(RULES_BY_ID)}")
    findings = queries.findings(
        context.database,
        id_or_key=workspace,
        source=source,
        rule=rule,
        severity=severity,
        silenced=silenced,
        proposed=proposed,
        **page.window,
    )
    return page.answer(findings)
