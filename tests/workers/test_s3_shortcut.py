"""Downloads after the first skip boto3, and must be the requests that it would have made."""

import base64
import zlib
from contextlib import closing
from urllib.parse import quote

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.workers.stand_ins import DENIED, Answer, Endpoint
from tfknot_workers.settings import source_settings
from tfknot_workers.sources.base import DeniedError, SourceError

BODY = b'{"version": 4}'
CHECKSUM = base64.b64encode(zlib.crc32(BODY).to_bytes(4)).decode()
GOOD = Answer(200, BODY, (("Last-Modified", "Thu, 01 Jan 1970 00:01:00 GMT"), ("x-amz-checksum-crc32", CHECKSUM)))


@pytest.fixture
def server(aws_environment, monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret", "SESSION_TOKEN": "token"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(server):
    settings = source_settings({"url": "s3://states", "endpoint_url": server.url, "region": "eu-west-1"})
    with closing(settings.open()) as source:
        server.failures = [GOOD]
        source.get("first one", 100)
        yield source


def made_by_boto3(server):
    return ["amz-sdk-invocation-id" in headers for _, headers, _ in server.requests]


def test_the_signature_is_botocores_own(server, bucket):
    key = "env:/a b/ü+~%41?#&=//x.tfstate"
    server.failures = [GOOD._replace(headers=(*GOOD.headers, ("x-amz-version-id", "v2")))]
    content = bucket.get(key, 100)
    assert (content.data, content.modified_at, content.version_id) == (BODY, 60, "v2")
    assert made_by_boto3(server) == [True, False]

    path, headers, _ = server.requests[-1]
    signed = {name: value for name, value in headers.items() if name.startswith("x-amz-")}
    request = AWSRequest("GET", server.url + quote(f"/states/{key}"), signed)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials("key", "secret", "token"), "s3", "eu-west-1")
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert (path, headers["x-amz-security-token"]) == (f"/states/{key}", "token")
    assert headers["authorization"].endswith(f"Signature={signature}")


def test_after_a_failure_boto3_makes_each_request_until_one_succeeds(server, bucket):
    server.failures = [DENIED, DENIED, DENIED, GOOD, GOOD, None, GOOD]
    for _ in range(2):
        with pytest.raises(DeniedError, match="allow s3:GetObject"):
            bucket.get("a", 100)
    assert [bucket.get("b", 100).data for _ in range(3)] == [BODY] * 3
    assert made_by_boto3(server) == [True, False, True, True, True, False, False, True]


def test_a_store_that_takes_only_boto3s_requests_gets_only_those(server, bucket):
    server.failures = [DENIED, GOOD, GOOD, GOOD]
    assert [bucket.get(key, 100).data for key in "abc"] == [BODY] * 3
    assert made_by_boto3(server) == [True, False, True, True, True]


@pytest.mark.parametrize("answer", [GOOD._replace(body=BODY.upper()), GOOD._replace(cut_short=True)])
def test_a_body_that_was_altered_or_cut_is_refused(server, bucket, answer):
    server.failures = [answer]
    with pytest.raises(SourceError):
        bucket.get("a", 100)
    assert made_by_boto3(server) == [True, False]
