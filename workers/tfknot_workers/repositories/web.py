"""HTTP for registries, forges and `preview --send`: bounded, and a token goes only to the host that it is for."""

import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from email.message import Message
from http.client import HTTPException
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB
from tfknot_workers.repositories.errors import RemoteError

T = TypeVar("T")

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class Answer(NamedTuple):
    url: str
    status: int
    headers: Message
    body: bytes

    def checked(self) -> "Answer":
        if self.status in (401, 403):
            raise RemoteError(f"{host_of(self.url)} refused the token, or needs one (HTTP {self.status})")
        if self.status >= 300:
            raise RemoteError(f"{host_of(self.url)} answered with HTTP {self.status}")
        return self

    def json(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.checked().body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise RemoteError(f"{host_of(self.url)} did not answer with the JSON that its protocol has") from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def host_of(url: str) -> str:
    """With the port, and without a user or password."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    except ValueError:
        raise InputError("a URL is malformed") from None


def request(
    url: str, headers: Mapping[str, str], body: bytes | None = None, *, most: int = 16 * MIB, seconds: float = 30
) -> Answer:
    """A GET, or a POST of `body`. A redirect is returned as it is."""
    if not url.startswith(("https://", "http://")):
        raise InputError("a URL must start with https:// or http://")
    host, deadline = host_of(url), time.monotonic() + seconds
    try:
        asked = urllib.request.Request(url, body, {"User-Agent": "tfknot", **headers})
        try:
            response = urllib.request.build_opener(_NoRedirects).open(asked, timeout=seconds)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            content = bytearray()
            while chunk := response.read1(MIB):
                content += chunk
                if len(content) > most or time.monotonic() > deadline:
                    break
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, ssl.SSLCertVerificationError):
            raise RemoteError(f"the certificate of {host} is not trusted: set SSL_CERT_FILE") from None
        cause = getattr(reason, "strerror", None) or type(reason).__name__
        raise RemoteError(f"cannot reach {host}: {cause}") from None
    if len(content) > most:
        raise LimitError(f"{host} sent more than the limit of {most / MIB:,g} MiB")
    if time.monotonic() > deadline:
        raise RemoteError(f"{host} took more than {seconds:g} s to answer")
    return Answer(url, response.status, response.headers, bytes(content))


def download(
    url: str, admit: Callable[[str], Mapping[str, str]], *, most: int = 16 * MIB, seconds: float = 30
) -> Answer:
    """Follows redirects. For each URL, `admit` gives the headers or raises."""
    for _ in range(_MOST_REDIRECTS):
        answer = request(url, admit(url), most=most, seconds=seconds)
        if answer.status not in _REDIRECTS:
            return answer
        url = relative_to(url, answer.headers.get("Location", ""))
    raise RemoteError(f"{host_of(url)} redirects more than {_MOST_REDIRECTS} times")


def relative_to(url: str, reference: str) -> str:
    try:
        return urljoin(url, reference)
    except ValueError:
        raise RemoteError(f"{host_of(url)} answered with a malformed URL") from None
