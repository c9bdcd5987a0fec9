import socket
from pathlib import Path

import pytest

from tests.workers.samples import KEY, healthy
from tests.workers.stand_ins import DENIED, Answer, s3_error
from tfknot_service.checks import run_checks
from tfknot_workers.settings import Settings

ENCRYPTED = Path(__file__).parents[1] / "cases/encrypted/terraform.tfstate"


@pytest.fixture
def failures(tmp_path):
    def failures(**settings):
        results = run_checks(Settings(**{"data_dir": tmp_path / "data"} | settings))
        return "\n".join(result.text for result in results if result.status == "FAIL")

    return failures


def test_a_sound_installation_passes_and_nothing_is_posted_or_created(failures, s3, slack, tmp_path):
    s3.put(KEY, healthy())
    bot = {"slack_bot_token": "xoxb-1", "slack_api_url": f"{slack.url}/api", "routes": [{"channel": "#a"}]}
    assert failures(sources=["s3://states"], slack_webhook_url=slack.url, **bot) == ""
    assert (len(slack.attempts), slack.messages, (tmp_path / "data").exists()) == (2, [], False)


@pytest.mark.parametrize(
    ("kind", "answer", "advice"),
    [
        ("list", DENIED, "allow s3:ListBucket on arn:aws:s3:::states"),
        ("get", DENIED, f"allow s3:GetObject on arn:aws:s3:::states/{KEY}"),
        ("versions", DENIED, "allow s3:ListBucketVersions on"),
        ("old", DENIED, "allow s3:GetObjectVersion on"),
        ("get", s3_error(403, "AccessDenied", "not authorized to perform: kms:Decrypt"), "allow kms:Decrypt"),
        ("list", s3_error(404, "NoSuchBucket"), "the bucket does not exist"),
        ("assume", DENIED, "check sts:AssumeRole"),
    ],
)
def test_the_missing_permission_is_named(failures, s3, kind, answer, advice):
    s3.put(KEY, healthy())
    s3.interfere = lambda request, _: kind == ("old" if "versionId" in request.query else request.kind) and answer
    assert advice in failures(sources=[{"url": "s3://states", "role_arn": "arn:aws:iam::123456789012:role/reader"}])


def test_missing_credentials_and_profiles_are_named(failures, s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "no AWS credentials" in failures(sources=["s3://states"])
    assert "(nobody) could not be found" in failures(sources=[{"url": "s3://states", "profile": "nobody"}])


def test_an_endpoint_without_a_scheme_is_named(failures, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url.removeprefix("http://"))
    assert "AWS_ENDPOINT_URL is not valid" in failures(sources=["s3://states"])


def test_an_encrypted_state_asks_for_its_passphrase(failures, s3):
    s3.put(KEY, ENCRYPTED.read_bytes())
    assert "passphrases" in failures(sources=["s3://states"])


def test_wrong_settings_are_named_without_their_secrets(failures, slack, tmp_path):
    slack.failures = [Answer(404, b"no_service")]
    (tmp_path / "file").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"user:s3cret@127.0.0.1:{closed.getsockname()[1]}"
        told = failures(
            sources=[str(tmp_path / "missing")],
            listen="0.0.0.0:9787",
            database_url=f"postgresql://{place}/tfknot",
            broker_url=f"redis://{place}",
            slack_webhook_url=f"{slack.url}/s3cret",
            routes=[{"channel": "#a"}],
        )
    for advice in ("missing", "API_TOKEN", "DATABASE_URL", "BROKER_URL", "webhook is mistyped", "SLACK_BOT_TOKEN"):
        assert advice in told
    assert "s3cret" not in told
    assert "TFKNOT_DATA_DIR" in failures(data_dir=tmp_path / "file/data")
