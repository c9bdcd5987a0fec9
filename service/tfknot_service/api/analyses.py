"""Analyses on request: of a workspace, of an upload, and of a failed run's log."""

import posixpath
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

import anyio
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tfknot.render import FORMATS, ReportSite
from tfknot_service import uploads
from tfknot_service.api.common import ServiceContext, json, own_path, read_json
from tfknot_service.api.openapi import described
from tfknot_service.output_formats import Format
from tfknot_service.pages.routing import found
from tfknot_workers import analyses
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.db.views import Analysis, WhatIf

WaitQuery = Annotated[
    float, Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the result, at most 600")
]
Addresses = Annotated[list[str], Query(default_factory=list, description="An address to simulate it for; repeatable")]
EngineQuery = Annotated[str | None, Query(description="Such as opentofu@1.11; by default the file's own")]
FolderQuery = Annotated[
    str, Query(max_length=1024, description="For sarif: the root module's folder in its repository")
]
CommitQuery = Annotated[
    str,
    Query(
        pattern="^([0-9a-f]{40}|[0-9a-f]{64})?$",
        description="The full id of the commit that was planned",
    ),
]

_LONGEST_WAIT = 600
_STARTED = {202: Analysis, 200: Analysis}

router = APIRouter()


@router.post("/workspaces/{workspace_id}/analyses", **described(_STARTED, body=WhatIf, optional=True))
async def analyse_workspace(
    context: ServiceContext, request: Request, workspace_id: str, wait: WaitQuery = 0
) -> Response:
    """Read the workspace's state again now. The body may name a change to simulate, which alters nothing."""
    what_if = await read_json(request, WhatIf)
    analysis_id = await run_in_threadpool(analyses.of_workspace, context, workspace_id, what_if)
    return await _answer(context, request, analysis_id, wait)


@router.post("/analyses", **described(_STARTED, body=bytes))
async def analyse_upload(
    context: ServiceContext,
    request: Request,
    replace: Addresses,
    remove: Addresses,
    update: Addresses,
    destroy: bool = False,
    engine: EngineQuery = None,
    workspace: Annotated[str | None, Query(description="A workspace's id, or `auto` for a binary plan")] = None,
    proposal: Annotated[str, Query(max_length=100, description="The plan's pull request")] = "",
    commit: CommitQuery = "",
    wait: WaitQuery = 0,
) -> Response:
    """Analyse the body: a state, a plan or an archive of a configuration, up to max_upload_mib (256 MiB by default).

    With `workspace`, the findings of a plan raise alerts until it is applied or withdrawn, and a configuration is
    checked against the workspace's state.
    """
    what_if = WhatIf(replace=tuple(replace), remove=tuple(remove), update=tuple(update), destroy=destroy, engine=engine)
    started = await _upload(
        request, lambda body: analyses.of_upload(context, body, workspace, what_if, proposal, commit)
    )
    return await _answer(context, request, started, wait)


@router.post("/predictions", **described(_STARTED, body=bytes))
async def propose_prediction(
    context: ServiceContext,
    request: Request,
    workspace: Annotated[str | None, Query(description="A workspace's id; by default its state decides")] = None,
    proposal: Annotated[str, Query(max_length=100, description="The prediction's pull request")] = "",
    commit: CommitQuery = "",
    wait: WaitQuery = 0,
) -> Response:
    """Take the body, which `tfknot preview --send` writes, as a proposed plan. Its id is that of the analysis."""
    started = await _upload(request, lambda body: analyses.of_prediction(context, body, workspace, proposal, commit))
    return await _answer(context, request, started, wait)


@router.post("/explanations", **described({200: Analysis}, body=bytes))
async def explain(
    context: ServiceContext,
    request: Request,
    workspace: Annotated[str | None, Query(description="Use this workspace's state and configuration")] = None,
    analysis: Annotated[str | None, Query(description="Use the plan that was uploaded for this analysis")] = None,
    engine: EngineQuery = None,
) -> Response:
    """Explain the `Error: Cycle` in the body, a failed run's log. The log is not kept."""
    started = await _upload(request, lambda body: analyses.of_log(context, body, workspace, analysis, engine=engine))
    return await _answer(context, request, started, _LONGEST_WAIT)


@router.get("/analyses/{analysis_id}", **described({200: Analysis}))
async def get_analysis(context: ServiceContext, analysis_id: str, wait: WaitQuery = 0) -> Response:
    """An analysis. It is kept for a week."""
    return json(await _await_end(context, analysis_id, wait))


@router.get("/analyses/{analysis_id}/report", **described({200: None}))
def get_report(
    context: ServiceContext, analysis_id: str, format: Format = "json", folder: FolderQuery = "."
) -> Response:
    """A finished analysis's report alone, as the command line prints it."""
    analysis = found(queries.analysis(context.database, analysis_id), "analysis")
    if not analysis.report:
        raise HTTPException(409, f"the analysis failed: {analysis.error}" if analysis.error else "it is still pending")
    text = FORMATS[format].written(analysis.report, ReportSite(posixpath.normpath(folder), context.settings.base_url))
    return Response(text, media_type=FORMATS[format].media_type, headers={"X-Content-Type-Options": "nosniff"})


async def _upload(request: Request, start: Callable[[bytes], str]) -> str:
    """Returns the id of the analysis that `start` makes of the body, which is gone before the caller waits."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, as with `curl --data-binary @FILE`")

    async def receive(chunks: AsyncIterator[bytes]) -> bytes:
        # request.body() would keep the bytes for as long as the caller waits.
        return b"".join([chunk async for chunk in chunks])

    async with uploads.held(request, receive) as body:
        return await run_in_threadpool(start, body)


async def _answer(context: Context, request: Request, analysis_id: str, wait: float) -> Response:
    analysis = await _await_end(context, analysis_id, wait)
    location = own_path(request, f"/api/v1/analyses/{analysis_id}")
    return json(analysis, 200 if wait and analysis.status != "pending" else 202, {"Location": location})


async def _await_end(context: Context, analysis_id: str, wait: float) -> Analysis:
    started = time.monotonic()
    while True:
        analysis = found(await run_in_threadpool(queries.analysis, context.database, analysis_id), "analysis")
        waited = time.monotonic() - started
        if analysis.status != "pending" or waited >= min(wait, _LONGEST_WAIT):
            return analysis
        await anyio.sleep(min(0.5, 0.02 + waited / 5))
