"""Silences."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from tfknot_service.api.common import Items, ServiceContext, json, own_path, read_json
from tfknot_service.api.openapi import described
from tfknot_service.pages.routing import found
from tfknot_workers.alerts import silences
from tfknot_workers.db import queries, views

router = APIRouter()


@router.get("/silences", **described({200: Items[views.Silence]}))
def list_silences(context: ServiceContext) -> Response:
    """The silences in force."""
    return json(Items(queries.silences(context.database, context.now())))


@router.post("/silences", **described({201: views.Silence}, body=silences.NewSilence))
async def create_silence(context: ServiceContext, request: Request) -> Response:
    """Hold back the alerts of matching findings. Any that is still open when the silence ends raises its alert then."""
    silence = await run_in_threadpool(silences.create, context, await read_json(request, silences.NewSilence))
    return json(silence, 201, {"Location": own_path(request, f"/api/v1/silences/{silence.id}")})


@router.get("/silences/{silence_id}", **described({200: views.Silence}))
def get_silence(context: ServiceContext, silence_id: str) -> Response:
    """One silence."""
    in_force = {silence.id: silence for silence in queries.silences(context.database, context.now())}
    return json(found(in_force.get(silence_id), "silence"))


@router.delete("/silences/{silence_id}", **described({204: None}))
def delete_silence(context: ServiceContext, silence_id: str) -> Response:
    """End a silence now."""
    found(silences.delete(context, silence_id), "silence")
    return Response(status_code=204)
