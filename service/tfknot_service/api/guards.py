"""The token, and the limits that hold for every route."""

import math
import time
from collections import OrderedDict
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tfknot.options import MIB
from tfknot_service.api.problems import is_for_people, refusal
from tfknot_service.pages import session
from tfknot_workers.settings import Settings
from tfknot_workers.settings.serving import is_loopback

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_MOST_CLIENTS = 10_000


def require_token(request: Request) -> None:
    if request.app.state.context.settings.api_token:
        if not session.bears_token(request):
            raise HTTPException(401, "send the API token as `Authorization: Bearer`", {"WWW-Authenticate": "Bearer"})
    elif request.method != "GET" and session.is_from_another_site(request):
        raise HTTPException(403, "this request came from another site's page")


class _Rate:
    """A token bucket for each client address, holding one minute's worth."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._clients: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def wait(self, client: str) -> float:
        """Take a token and return 0, or return the seconds until there is one."""
        if not self._per_minute:
            return 0
        now = time.monotonic()
        tokens, at = self._clients.pop(client, (self._per_minute, now))
        tokens = min(self._per_minute, tokens + (now - at) * self._per_minute / 60)
        self._clients[client] = (tokens - (tokens >= 1), now)
        if len(self._clients) > _MOST_CLIENTS:
            self._clients.popitem(last=False)
        return max(0, 1 - tokens) * 60 / self._per_minute


class Guards:
    """Middleware that applies the path prefix, and the limits on size and rate."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._requests = _Rate(settings.requests_per_minute)
        self._posts = _Rate(settings.analyses_per_minute)
        self._too_large = f"the body is over the limit of {settings.max_upload_bytes / MIB:g} MiB (max_upload_mib)"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["root_path"] = self._settings.path_prefix
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if answer := self._refusal(scope):
            await answer(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            nonlocal received
            if self._declares_too_much(scope):
                raise HTTPException(413, self._too_large)
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._settings.max_upload_bytes:
                raise HTTPException(413, self._too_large)
            return message

        await self._app(scope, counted, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if scope["path"] in _OPEN_PATHS or scope["path"].removeprefix(self._settings.path_prefix) in _OPEN_PATHS:
            return None
        request = Request(scope)
        headers, client = request.headers, (scope.get("client") or ("",))[0]
        if not self._is_our_name(headers.get("host", "")):
            return refusal(request, 421, "with no API token, tfknot answers only as localhost or at its public_url")
        if wait := self._requests.wait(client) or (scope["method"] == "POST" and self._posts.wait(client)):
            return refusal(request, 429, "too many requests from this address", {"Retry-After": str(math.ceil(wait))})
        # A form is refused when its page starts to read it, so that the page can show it again.
        if self._declares_too_much(scope) and not is_for_people(request):
            return refusal(request, 413, self._too_large)
        return None

    def _declares_too_much(self, scope: Scope) -> bool:
        length = Request(scope).headers.get("content-length", "")
        return length.isdecimal() and int(length) > self._settings.max_upload_bytes

    def _is_our_name(self, host: str) -> bool:
        """Without this, a web page could point its own name at the loopback address and read everything."""
        if self._settings.api_token or self._settings.allow_unauthenticated:
            return True
        try:
            name = urlsplit(f"//{host}").hostname or "localhost"
        except ValueError:
            return False
        return is_loopback(name) or name == urlsplit(self._settings.base_url).hostname
