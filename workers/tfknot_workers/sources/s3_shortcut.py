"""Downloads from S3 by repeating boto3's last good request for another key.

boto3 spends more time on a request than tfknot does on a small state. It still makes the first one, and so decides the
endpoint, region, proxy and certificates. It also makes each one that fails here, with its retries and its errors.
"""

import hashlib
import hmac
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlsplit

from botocore.awsrequest import AWSRequest
from botocore.httpchecksum import handle_checksum_body
from botocore.response import StreamingBody
from urllib3 import HTTPConnectionPool
from urllib3.exceptions import HTTPError

_ALGORITHM = "AWS4-HMAC-SHA256"
_SIGNED = re.compile(rf"{_ALGORITHM} Credential=.+/\d{{8}}/(?P<region>[^/]+)/s3/aws4_request, SignedHeaders=([^,]+)")
_NO_BODY = hashlib.sha256().hexdigest()
_PASSING = (404, 408, 429, 500, 502, 503, 504)
_COPIED = ("x-amz-checksum-mode",)
_MADE_ANEW = ("host", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token")


@dataclass(frozen=True)
class _Example:
    """What a good request had that does not depend on its key."""

    pool: HTTPConnectionPool
    origin: str
    """What the request line has before the path, which a proxy needs."""
    folder: str
    region: str
    headers: dict[str, str]
    user_agent: str
    context: dict[str, Any]
    operation: Any


class Shortcut:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._credentials = client._get_credentials()
        self._example: _Example | None = None
        self._refused_path: str | None = None
        self._is_useless = False
        client.meta.events.register("before-parameter-build.s3.GetObject", _keep_key)
        client.meta.events.register_last("request-created.s3.GetObject", _keep_request)
        client.meta.events.register("after-call.s3.GetObject", self._learn)

    def get_object(self, key: str) -> dict[str, Any] | None:
        """The main fields of boto3's answer. After a failure, None until boto3 has succeeded again."""
        if not (example := self._example):
            return None
        path = example.folder + quote(key)
        try:
            answer = example.pool.urlopen(
                "GET",
                example.origin + path,
                headers=self._signed_headers(example, path) | {"user-agent": example.user_agent},
                retries=False,
                assert_same_host=False,
                preload_content=False,
                decode_content=False,
            )
        except HTTPError:
            self._example = None
            return None
        if answer.status == 200 and "content-length" in answer.headers and "last-modified" in answer.headers:
            return _fields(answer, example)
        answer.close()
        answer.release_conn()
        self._refused_path = None if answer.status in _PASSING else path
        self._example = None
        return None

    def _signed_headers(self, example: _Example, path: str) -> dict[str, str]:
        """Signature Version 4, for a request with no query and no body."""
        keys, now = self._credentials.get_frozen_credentials(), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = example.headers | {"x-amz-content-sha256": _NO_BODY, "x-amz-date": now}
        if keys.token:
            headers["x-amz-security-token"] = keys.token
        names = sorted(headers)
        lines = "".join(f"{name}:{headers[name]}\n" for name in names)
        request = "\n".join(("GET", path, "", lines, ";".join(names), _NO_BODY))
        scope = f"{now[:8]}/{example.region}/s3/aws4_request"
        text = "\n".join((_ALGORITHM, now, scope, hashlib.sha256(request.encode()).hexdigest()))
        signature = hmac.digest(_signing_key(keys.secret_key, scope), text.encode(), "sha256").hex()
        fields = f"Credential={keys.access_key}/{scope}, SignedHeaders={';'.join(names)}, Signature={signature}"
        return headers | {"authorization": f"{_ALGORITHM} {fields}"}

    def _learn(self, http_response: Any, model: Any, context: dict[str, Any], **_: object) -> None:
        request: AWSRequest = context.pop("tfknot_request")
        address, key = urlsplit(request.url or ""), quote(context.pop("tfknot_key"))
        signed = _SIGNED.match(request.headers.get("authorization", ""))
        if http_response.status_code != 200 or not signed or address.query or not address.path.endswith(key):
            return
        # Any other header, such as a customer's key, belongs to that object or to a kind of bucket that is not known.
        if not (names := set(signed[2].split(";"))).issubset((*_COPIED, *_MADE_ANEW)):
            return
        # A store that takes from boto3 what it refused here would get each request twice.
        self._is_useless |= address.path == self._refused_path
        if self._is_useless:
            return
        host = address.netloc.lower().removesuffix(":443" if address.scheme == "https" else ":80")
        self._example = _Example(
            pool=http_response.raw._pool,
            origin=http_response.raw.geturl().removesuffix(address.path),
            folder=address.path.removesuffix(key),
            region=signed["region"],
            headers={"host": host} | {name: request.headers[name] for name in names.intersection(_COPIED)},
            user_agent=request.headers["user-agent"],
            context=context,
            operation=model,
        )


def _keep_key(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    context["tfknot_key"] = params["Key"]


def _keep_request(request: AWSRequest, **_: object) -> None:
    request.context["tfknot_request"] = request


@lru_cache(maxsize=32)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key


def _fields(answer: Any, example: _Example) -> dict[str, Any]:
    """The body checks its length and its checksum as it is read."""
    size = int(answer.headers["content-length"])
    parts: dict[str, Any] = {"headers": answer.headers, "body": StreamingBody(answer, size), "context": {}}
    response: Any = SimpleNamespace(raw=answer)
    handle_checksum_body(response, parts, example.context, example.operation)
    return {
        "Body": parts["body"],
        "ContentLength": size,
        "LastModified": parsedate_to_datetime(answer.headers["last-modified"]),
        "VersionId": answer.headers.get("x-amz-version-id"),
    }
