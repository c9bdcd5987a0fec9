"""The sign-in cookie, and the test that a form came from one of our own pages."""

import hmac
import time
from urllib.parse import urlsplit

from fastapi import Request, Response

from tfknot_workers.settings import Settings

COOKIE = "tfknot_session"
LIFETIME_SECONDS = 7 * 86400


def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.context.settings
    return settings


def _token(request: Request) -> str:
    token = _settings(request).api_token
    return token.get_secret_value() if token else ""


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def _cookie(token: str, ends_at: str) -> str:
    """Signed with the token, so every replica accepts it, none stores it, and a new token ends every session."""
    return f"{ends_at}.{hmac.new(token.encode(), f'tfknot session until {ends_at}'.encode(), 'sha256').hexdigest()}"


def is_token(request: Request, text: str) -> bool:
    return _same(text.strip(), _token(request))


def bears_token(request: Request) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and is_token(request, token)


def is_signed_in(request: Request) -> bool:
    if not (token := _token(request)) or bears_token(request):
        return True
    # A browser sends one cookie for each path that fits, and `request.cookies` would keep only the last.
    pairs = (pair.strip().partition("=") for header in request.headers.getlist("cookie") for pair in header.split(";"))
    return any(_is_valid(value, token) for name, _, value in pairs if name == COOKIE)


def _is_valid(cookie: str, token: str) -> bool:
    ends_at = cookie.partition(".")[0]
    return _same(cookie, _cookie(token, ends_at)) and int(ends_at) > time.time()


def begin(request: Request, response: Response) -> None:
    value = _cookie(_token(request), str(int(time.time()) + LIFETIME_SECONDS))
    _set(request, response, _settings(request).path_prefix or "/", value, LIFETIME_SECONDS)


def end(request: Request, response: Response) -> None:
    """Also a session from before the path prefix was set, which would keep the browser signed in."""
    for path in {_settings(request).path_prefix or "/", "/"}:
        _set(request, response, path, "", 0)


def _set(request: Request, response: Response, path: str, value: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, the browser's Origin still names the scheme that it used.
    secure = request.headers.get("origin", str(request.url)).startswith("https://")
    # Lax rather than Strict, so that a link from Slack or Grafana opens signed in.
    response.set_cookie(COOKIE, value, max_age=seconds, path=path, secure=secure, httponly=True, samesite="lax")


def is_from_another_site(request: Request) -> bool:
    """Browsers set these headers on every POST and no page can forge them, so this holds with no token too."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        ours = (request.headers.get("host"), urlsplit(_settings(request).base_url).netloc)
        return origin.partition("://")[2] not in ours
    return False
