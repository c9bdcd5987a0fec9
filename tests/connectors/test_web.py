"""The HTTP client's guards, against servers on loopback."""

import gzip
import ssl
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from tests.workers.repositories.support import Server
from tests.workers.stand_ins import Answer, Endpoint
from tfknot import InputError, LimitError
from tfknot_connectors import web

SIGNED = {"Authorization": "Bearer s3cret"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "_paused_until", {})
    with Server(tmp_path) as server:
        yield server


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_token_is_not_used_again_until_retry_after_has_passed(server, monkeypatch, status, as_date):
    now = time.time()
    server.answer("/a", status=status, Retry_After=formatdate(now + 600, usegmt=True) if as_date else "600")
    with pytest.raises(InputError, match="HTTP 503" if status == 503 else "limiting the rate"):
        web.request(f"{server.url}/a", SIGNED).checked()
    with pytest.raises(InputError, match="takes no more until"):
        web.request(f"{server.url}/b", SIGNED)
    web.request(f"{server.url}/c", {"Authorization": "Bearer another"})
    monkeypatch.setattr(time, "time", lambda: now + 900)
    web.request(f"{server.url}/d", SIGNED)
    assert [path for path, _, _ in server.requests] == ["/a", "/c", "/d"]


@pytest.mark.parametrize(("text", "seconds"), [("soon", 0), ("-5", 0), ("9" * 30, 3600), (formatdate(0), 0)])
def test_an_odd_retry_after_is_harmless(text, seconds):
    assert web.retry_after({"retry-after": text}) == seconds


@pytest.mark.parametrize("status", [200, 302])
def test_the_limit_counts_unpacked_bytes_also_of_a_redirect(server, status):
    server.answer("/a", gzip.compress(bytes(100_000)), status, Content_Encoding="gzip", Location="/b")
    with pytest.raises(LimitError):
        web.request(f"{server.url}/a", {}, most=50_000)
    assert web.request(f"{server.url}/a", {}).body == bytes(100_000)


def test_an_answer_that_is_cut_short_is_an_error_that_holds_no_secret():
    with Endpoint() as endpoint, pytest.raises(InputError, match="cannot reach") as failure:
        endpoint.failures = [Answer(200, b"0123456789", cut_short=True)]
        web.request(f"{endpoint.url}/s3cret", SIGNED)
    assert "s3cret" not in str(failure.value)


def test_a_token_with_a_line_break_is_not_repeated(server):
    with pytest.raises(InputError) as failure:
        web.request(server.url, {"Authorization": "Bearer s3cret\n"})
    assert "s3cret" not in str(failure.value)


def test_netrc_adds_no_password_and_replaces_no_token(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for headers in (SIGNED, {}):
        web.request(server.url, headers)
    assert [authorization for _, authorization, _ in server.requests] == ["Bearer s3cret", ""]


def test_a_url_whose_host_is_ambiguous_is_not_asked(server, tmp_path):
    with Server(tmp_path) as other, pytest.raises(InputError, match="no user or password"):
        web.request(f"{other.url}\\@{server.host}/", SIGNED)
    assert not other.requests and not server.requests


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_certificate_authority_is_trusted_once_it_is_named(tmp_path, monkeypatch, variable):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out certificate"
    command = ["openssl", "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    server = Server(tmp_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        with pytest.raises(InputError, match="is not trusted: set SSL_CERT_FILE"):
            web.request(f"https://{server.host}/", {})
        monkeypatch.setenv(variable, str(tmp_path / "certificate"))
        assert web.request(f"https://{server.host}/", {}).status == 404


def test_it_needs_none_of_the_service():
    script = "import sys, tfknot_connectors.web; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "celery", "pydantic", "tfknot_workers.settings"} & set(loaded)
