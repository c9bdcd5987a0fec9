"""Loopback stand-ins for S3 (with STS) and Slack that can be told to fail."""

import hashlib
import json
import re
import threading
import time
import uuid
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

# In the form that a Teams workflow gives, on a host that cannot exist.
TEAMS = (
    "https://default1.2.environment.api.powerplatform.test:443/powerautomate/automations/direct/workflows/2f1c9a"
    "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cret"
)


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()
    cut_short: bool = False


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.stand_in.method = self.command
        answer = self.server.stand_in.answer(unquote(url.path), dict(parse_qsl(url.query, True)), self.headers, body)
        if answer:
            self.send_response(answer.status)
            for name, value in (*answer.headers, ("Content-Length", len(answer.body)), ("Connection", "close")):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(answer.body[: len(answer.body) // 2] if answer.cut_short else answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = _serve  # noqa: N815 (http.server's names)

    def log_message(self, *_):
        pass


class _StandIn:
    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        # Clients that are killed, or stop reading early, are part of the tests.
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def slack_objections(message):
    """The limits that Slack documents for a message and for the blocks that tfknot uses."""
    if not 0 < len(message["text"]) <= 4000:
        yield f"a text of {len(message['text'])} characters"
    if len(message.get("blocks", ())) > 50:
        yield f"{len(message['blocks'])} blocks"
    for block in message.get("blocks", ()):
        texts = {"section": lambda b: [b["text"]], "context": lambda b: b["elements"]}[block["type"]](block)
        if not 0 < len(texts) <= 10:
            yield f"a context of {len(texts)} elements"
        for text in texts:
            if not 0 < len(text["text"]) <= 3000:
                yield f"a block's text of {len(text['text'])} characters"


class Endpoint(_StandIn):
    """Keeps the path, headers and body of what it accepts."""

    def __init__(self):
        self.requests = []
        self.failures = []

    def answer(self, path, _query, headers, body):
        self.requests.append((path, headers, body))
        return self.failures.pop(0) if self.failures else Answer(202)

    @property
    def documents(self):
        return [json.loads(body) for _, _, body in self.requests]


class Slack(_StandIn):
    """A webhook at any path but /api/, and the Web API there."""

    def __init__(self):
        self.messages = []
        self.attempts = []
        self.failures = []
        """Answers to give first, one for each request."""
        self.down = False
        self.longest_message = 11_000
        self.delay = 0
        """Seconds between taking a request and answering it."""

    def answer(self, path, _query, headers, body):
        self.attempts.append(time.time())
        answer = self._take(path, headers, body)
        time.sleep(self.delay)
        return answer

    def _take(self, path, headers, body):
        if self.down:
            return None
        if self.failures:
            return self.failures.pop(0)
        message = json.loads(body or b"{}")
        if path == "/api/auth.test":
            return (
                self.api(ok=True) if "xoxb-" in headers["authorization"] else self.api(ok=False, error="invalid_auth")
            )
        if not message:
            return Answer(400, b"no_text")
        too_long = "blocks" in message and len(json.dumps(message, ensure_ascii=False)) > self.longest_message
        if too_long or any(slack_objections(message)):
            code = "msg_blocks_too_long" if too_long else "invalid_blocks"
            return self.api(ok=False, error=code) if path.startswith("/api/") else Answer(400, code.encode())
        ts = f"1700000000.{len(self.messages):06}"
        self.messages.append(message | {"path": path, "ts": ts})
        return self.api(ok=True, ts=ts, channel="C1") if path.startswith("/api/") else Answer(200, b"ok")

    @staticmethod
    def api(**fields):
        return Answer(200, json.dumps(fields).encode(), (("Content-Type", "application/json"),))

    def texts(self, containing=""):
        return [message["text"] for message in self.messages if containing in message["text"]]


class _Version(NamedTuple):
    id: str
    body: bytes | None
    at: float

    def xml(self, key):
        etag = hashlib.sha256(self.body).hexdigest()
        return (
            f"<Key>{escape(key)}</Key><ETag>&quot;{etag}&quot;</ETag><Size>{len(self.body)}</Size>"
            f"<LastModified>{_iso(int(self.at))}</LastModified>"
        )


def _iso(at):
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def s3_error(status, code, message=""):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


DENIED = s3_error(403, "AccessDenied")
THROTTLED = s3_error(503, "SlowDown")


class Request(NamedTuple):
    kind: str
    """list, versions, get or assume."""
    key: str
    """The key or the prefix."""
    query: dict
    access_key: str


class S3(_StandIn):
    """One bucket, under any name."""

    def __init__(self, versioned=True):
        self.versioned = versioned
        self.page_size = 1000
        self.objects = {}
        self.requests = []
        self.interfere = lambda request, answer: None
        """May return an answer in place of the true one."""
        self.role_seconds = 3600

    def put(self, key, body, at=None):
        earlier = self.objects.get(key, []) if self.versioned else []
        self.objects = self.objects | {key: [_Version(uuid.uuid4().hex, body, at or time.time()), *earlier]}

    def delete(self, key):
        self.put(key, None)

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]

    def answer(self, path, query, headers, body):
        key = path.split("/", 2)[2] if path.count("/") > 1 else ""
        kind = "assume" if body else "get" if key else "versions" if "versions" in query else "list"
        query |= dict(parse_qsl(body.decode()))
        access_key = re.search("Credential=([^/]+)", headers["authorization"])[1]
        request = Request(kind, key or query.get("prefix", ""), query, access_key)
        self.requests.append(request)
        answer = getattr(self, f"_{kind}")(request)
        return self.interfere(request, answer) or answer

    def _get(self, request):
        wanted = request.query.get("versionId")
        version = next((each for each in self.objects.get(request.key, []) if wanted in (None, each.id)), None)
        if not version or version.body is None:
            return s3_error(404, "NoSuchKey")
        headers = [("Last-Modified", formatdate(version.at, usegmt=True))]
        return Answer(200, version.body, (*headers, *[("x-amz-version-id", version.id)] * self.versioned))

    def _under(self, prefix):
        return sorted((key, versions) for key, versions in self.objects.items() if key.startswith(prefix))

    def _list(self, request):
        after = request.query.get("continuation-token", "")
        live = [(key, versions[0]) for key, versions in self._under(request.key) if versions[0].body is not None]
        rest = [(key, version) for key, version in live if key > after]
        xml = "".join(f"<Contents>{version.xml(key)}</Contents>" for key, version in rest[: self.page_size])
        if len(rest) > self.page_size:
            token = escape(rest[self.page_size - 1][0])
            xml += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
        return Answer(200, f"<ListBucketResult>{xml}</ListBucketResult>".encode())

    def _versions(self, request):
        xml = "".join(
            f"<Version>{version.xml(key)}<VersionId>{version.id}</VersionId></Version>"
            for key, versions in self._under(request.key)
            for version in versions
            if version.body is not None
        )
        return Answer(200, f"<ListVersionsResult>{xml}</ListVersionsResult>".encode())

    def _assume(self, _request):
        credentials = (
            f"<AccessKeyId>ROLE{len(self.seen('assume'))}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
            f"<SessionToken>t</SessionToken><Expiration>{_iso(time.time() + self.role_seconds)}</Expiration>"
        )
        result = f"<AssumeRoleResult><Credentials>{credentials}</Credentials></AssumeRoleResult>"
        return Answer(200, f"<AssumeRoleResponse>{result}</AssumeRoleResponse>".encode())
