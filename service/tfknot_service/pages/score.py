"""How predictions agree with real plans."""

from fastapi import Response

from tfknot_service.pages.routing import Page, signed_in_router
from tfknot_workers import scores

router = signed_in_router()


@router.get("/score")
def score(view: Page) -> Response:
    return view.render("score.html", score=scores.latest(view.database))
