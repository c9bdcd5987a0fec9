"""How predictions agree with real plans."""

from fastapi import APIRouter, Response

from tfknot_service.api.common import ServiceContext, json
from tfknot_service.api.openapi import described
from tfknot_workers import scores

router = APIRouter()


@router.get("/score", **described({200: scores.Score}))
def get_score(context: ServiceContext) -> Response:
    """How the latest predictions agreed with the real plans of the same commit and state, with the misses by type."""
    return json(scores.latest(context.database))
