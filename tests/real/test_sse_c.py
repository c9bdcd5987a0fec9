"""States under a customer's key (SSE-C), which MinIO, like S3, serves only over TLS."""

import base64
import subprocess

import pytest

from tests.connectors.backends.contract import checked
from tests.real.servers import MinIO
from tests.workers.samples import healthy
from tfknot.errors import InputError
from tfknot.options import MIB
from tfknot_connectors.backends.fetching import fetch_url

KEY, OTHER_KEY = (base64.b64encode(letter * 32).decode() for letter in (b"a", b"b"))


@pytest.fixture
def database_url():
    """SQLite."""


@pytest.fixture
def bucket(aws_environment, tmp_path, monkeypatch):
    (certificates := tmp_path / "certificates").mkdir(parents=True)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=minio -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", "private.key", "-out", "public.crt"]
    subprocess.run([*request.split(), *files], cwd=certificates, check=True, capture_output=True)
    for name in ("AWS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, str(certificates / "public.crt"))
    with MinIO(tmp_path, certificates=certificates) as minio:
        monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
        name, encrypted = minio.new_bucket(), {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": b"a" * 32}
        minio.s3.put_object(Bucket=name, Key="plain.tfstate", Body=healthy())
        for serial in (1, 2):
            minio.s3.put_object(Bucket=name, Key="secret.tfstate", Body=healthy(serial, "secret"), **encrypted)
        yield f"s3://{name}"


def test_a_state_says_that_it_needs_its_key_and_opens_with_it(bucket, watch, tmp_path, monkeypatch):
    harness = watch(sources=[bucket])
    harness.run()
    assert (
        "(SSE-C), and no key was given: set the source's sse_customer_key" in harness.workspace("secret.tfstate").error
    )
    assert "the key that was given does not fit" in str(
        checked({"url": bucket, "sse_customer_key": OTHER_KEY}, tmp_path)
    )

    harness.restart(sources=[{"url": bucket, "sse_customer_key": [OTHER_KEY, KEY]}])
    harness.run()
    assert (harness.serials("secret.tfstate"), harness.serials("plain.tfstate")) == ([1, 2], [1])

    with pytest.raises(InputError, match="AWS_SSE_CUSTOMER_KEY"):
        fetch_url(f"{bucket}/secret.tfstate", MIB)
    monkeypatch.setenv("AWS_SSE_CUSTOMER_KEY", KEY)
    assert fetch_url(f"{bucket}/secret.tfstate", MIB) == healthy(2, "secret")
