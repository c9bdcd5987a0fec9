"""tfknot's one HTTP client.

Answers are limited in size and time, a token goes only to the host that it is for, and no error holds a URL or a
server's own words. A server that asks for a pause gets no request from this process until the pause is over.
"""

import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB
from tfknot_connectors.errors import RemoteError

T = TypeVar("T")
Headers = Mapping[str, str]
Admit = Callable[[str], Headers]
"""Gives the headers for a URL, or raises if that URL must not be asked. Only with one are redirects followed: plain
headers are meant for one URL, so a redirect is then returned as it is."""

_MOST_REDIRECTS = 5
_LONGEST_PAUSE = 3600
# URL parsers disagree about anything else, so the host that was checked might not be the one that is reached.
_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?([/?#].*)?")

# When each pause ends, by host and by Authorization header, since a rate limit belongs to one token.
_paused_until: dict[tuple[str, str], float] = {}


class HttpResponse(NamedTuple):
    """The answer to one request, with its whole body."""

    url: str
    status: int
    headers: Headers
    body: bytes

    def checked(self) -> "HttpResponse":
        host = host_of(self.url)
        if self.status == 429 or (self.status == 403 and retry_after(self.headers)):
            raise RemoteError(f"{host} is limiting the rate of requests (HTTP {self.status})")
        if self.status in (401, 403):
            raise RemoteError(f"{host} refused the token, or needs one (HTTP {self.status})")
        if self.status >= 300:
            raise RemoteError(f"{host} answered with HTTP {self.status}")
        return self

    def json(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.checked().body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise RemoteError(f"{host_of(self.url)} did not answer with the JSON that its protocol has") from None


class _Adapter(HTTPAdapter):
    """Trusts the system's certificate authorities and SSL_CERT_FILE, besides the list that requests brings."""

    @cached_property
    def _system_trust(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, ({**pool, "ssl_context": self._system_trust} if host["scheme"] == "https" else pool)


class HttpClient(requests.Session):
    """Keeps its connections open between requests. For a single one, `request` is enough."""

    def __init__(self, retry: Retry | int = 0) -> None:
        super().__init__()
        self.headers["User-Agent"] = "tfknot"
        # Otherwise requests would put a password from ~/.netrc in the place of the token.
        self.auth = lambda prepared: prepared
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter(max_retries=retry))

    def get_redirect_target(self, resp: requests.Response) -> None:
        """requests would read a redirect's body with no limit, so `opened` follows redirects itself."""

    @contextmanager
    def opened(
        self, url: str, headers: Headers | Admit, body: bytes | None = None, seconds: float = 30, method: str = "POST"
    ) -> Iterator[requests.Response]:
        """A GET, or `method` with `body`. A failure to read the answer within the block is a RemoteError too."""
        # The other redirects would turn a POST into a GET.
        redirects = (301, 302, 303, 307, 308) if body is None else (307, 308)
        for _ in range(_MOST_REDIRECTS):
            sent = headers(url) if callable(headers) else headers
            with self._exchange("GET" if body is None else method, url, sent, body, seconds) as response:
                if not (callable(headers) and response.status_code in redirects):
                    yield response
                    return
            url = relative_to(url, response.headers.get("Location", ""))
        raise RemoteError(f"{host_of(url)} redirects more than {_MOST_REDIRECTS} times")

    @contextmanager
    def _exchange(
        self, method: str, url: str, headers: Headers, body: bytes | None, seconds: float
    ) -> Iterator[requests.Response]:
        if not _PLAIN_URL.fullmatch(url):
            raise InputError("a URL must start with https:// or http:// and a host, with no user or password")
        check_not_paused(url, headers)
        try:
            try:
                response = self.request(method, url, data=body, headers=dict(headers), timeout=seconds, stream=True)
            except (OSError, ValueError) as error:
                raise _unreachable(url, error) from None
            with response:
                if response.status_code in (403, 429, 503):
                    pause(url, headers, retry_after(response.headers))
                yield response
        except (HTTPError, requests.RequestException) as error:
            raise _unreachable(url, error) from None


def request(
    url: str,
    headers: Headers | Admit,
    body: bytes | None = None,
    *,
    most: int = 16 * MIB,
    seconds: float = 30,
    method: str = "POST",
) -> HttpResponse:
    """The whole answer to a GET, or to `method` with `body`."""
    deadline, content = time.monotonic() + seconds, bytearray()
    with HttpClient() as client, client.opened(url, headers, body, seconds, method) as response:
        host = host_of(response.url)
        while chunk := response.raw.read1(MIB, decode_content=True):
            content += chunk
            if len(content) > most:
                raise LimitError(f"{host} sent more than the limit of {most / MIB:,g} MiB")
            if time.monotonic() > deadline:
                raise RemoteError(f"{host} took more than {seconds:g} s to answer")
    return HttpResponse(response.url, response.status_code, response.headers, bytes(content))


def stream_of(response: requests.Response) -> tuple[Callable[[int | None], bytes], int | None]:
    """What reads its body, and the body's size if that is known."""
    size = None if "Content-Encoding" in response.headers else response.raw.length_remaining
    return lambda count: response.raw.read(count, decode_content=True), size


def retry_after(headers: Mapping[str, Any]) -> float:
    """The seconds that a Retry-After header asks for, which it gives as a number or as a date. 0 without one."""
    text = next((str(value).strip() for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError, OverflowError):
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
        return min(max(seconds, 0), _LONGEST_PAUSE)
    return 0


def pause(url: str, headers: Headers, seconds: float) -> None:
    """Send no request with this token to this host for a while."""
    if seconds > 0:
        _paused_until[host_of(url), headers.get("Authorization", "")] = time.time() + min(seconds, _LONGEST_PAUSE)


def check_not_paused(url: str, headers: Headers) -> None:
    if (until := _paused_until.get((host_of(url), headers.get("Authorization", "")), 0)) > time.time():
        end = time.strftime("%H:%M:%S UTC", time.gmtime(until))
        raise RemoteError(f"{host_of(url)} is limiting the rate of requests, and takes no more until {end}")


def host_of(url: str) -> str:
    """With the port, and without a user or password."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    except ValueError:
        raise InputError("a URL is malformed") from None


def is_same_origin(url: str, other: str) -> bool:
    return (url.partition(":")[0], host_of(url)) == (other.partition(":")[0], host_of(other))


def relative_to(url: str, reference: str) -> str:
    try:
        return urljoin(url, reference)
    except ValueError:
        raise RemoteError(f"{host_of(url)} answered with a malformed URL") from None


def _unreachable(url: str, error: Exception) -> RemoteError:
    """Only the operating system's words are repeated, since those of requests quote the URL and the headers."""
    cause: BaseException | None = error
    while cause and not getattr(cause, "strerror", None):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return RemoteError(f"the certificate of {host_of(url)} is not trusted: set SSL_CERT_FILE")
    return RemoteError(f"cannot reach {host_of(url)}: {getattr(cause, 'strerror', None) or type(error).__name__}")
