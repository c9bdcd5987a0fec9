"""Posts a prediction to the service."""

import gzip
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tfknot.errors import InputError
from tfknot.model import Artifact, Gap, Module, Prediction
from tfknot_connectors import web

_WAIT_SECONDS = 30


class _Analysis(Struct):
    id: str
    status: str
    error: str | None = None


class _Plan(Struct):
    status: str
    reason: str | None = None


class _Problem(Struct):
    detail: str = ""


def with_gaps(artifact: Artifact) -> Artifact:
    """A service that is still at 0.2.0 reads no diagnostics, and would otherwise pass what was not seen."""
    plan, configuration = artifact.plan, artifact.configuration
    assert plan and plan.prediction and configuration

    def gaps(part: Module | Prediction) -> tuple[Gap, ...]:
        return tuple(item.as_gap(artifact.engine) for item in part.diagnostics if item.kind != "note")

    modules = {path: replace(module, gaps=gaps(module)) for path, module in configuration.modules.items()}
    plan = replace(plan, prediction=replace(plan.prediction, gaps=gaps(plan.prediction)))
    return replace(artifact, plan=plan, configuration=replace(configuration, modules=modules))


def send(artifact: Artifact, url: str, token: str, proposal: str, workspace_id: str, commit: str = "") -> str:
    """Returns the address of its page. Raises InputError unless it became a proposed plan, or may yet."""
    url = url.rstrip("/")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    given = {name: value for name, value in (("workspace", workspace_id), ("commit", commit)) if value}
    query = urlencode({"proposal": proposal, "wait": _WAIT_SECONDS} | given)
    body = gzip.compress(msgspec.json.encode(with_gaps(artifact)), compresslevel=1)
    answer = web.request(
        f"{url}/api/v1/predictions?{query}",
        headers | {"Content-Type": "application/gzip"},
        body,
        most=256 * 2**20,
        seconds=10 * _WAIT_SECONDS,
    )
    if answer.status == 401:
        raise InputError("the service refused the token, or needs one: set TFKNOT_API_TOKEN")
    if answer.status >= 400 and "json" in answer.headers.get("Content-Type", ""):
        detail = answer._replace(status=200).json(_Problem).detail
        raise InputError(f"the service refused it with HTTP {answer.status}: {detail[:500]}")
    analysis = answer.json(_Analysis)
    if analysis.error:
        raise InputError(f"the service could not analyse it: {analysis.error}")
    if analysis.status == "pending":
        return f"{url}/analyses/{analysis.id}"
    plan = web.request(f"{url}/api/v1/plans/{analysis.id}", headers, most=256 * 2**20).json(_Plan)
    if plan.status != "proposed":
        raise InputError(f"the service stored the plan as {plan.status}, so it raises no alert: {plan.reason}")
    return f"{url}/plans/{analysis.id}"
