"""Replies that HashiCorp's description of its API allows, and the tokens of the engines' own settings."""

import json
from contextlib import closing

import pytest

import tfknot
from tests.connectors.backends.stand_ins import TOKEN, HcpTerraform
from tests.workers.samples import healthy
from tests.workers.stand_ins import Answer, Endpoint
from tfknot.errors import InputError
from tfknot.options import MIB
from tfknot.readers.locator import locate_state
from tfknot_connectors.backends import SourceError
from tfknot_connectors.backends.fetching import fetch_state
from tfknot_connectors.backends.stores import source_settings
from tfknot_connectors.logins import login_tokens
from tfknot_connectors.preview.repository import LocalRepository

pytestmark = pytest.mark.usefixtures("no_own_credentials")


@pytest.fixture
def store():
    with HcpTerraform() as stand_in:
        stand_in.put("app-prod", healthy())
        yield stand_in


@pytest.fixture
def source(store):
    with closing(source_settings(store.source).open()) as opened:
        yield opened


def block(host, token):
    return f'plugin_cache_dir = "${{HOME}}/cache"\ncredentials "{host}" {{\n  token = "{token}"\n}}\n'


def test_one_workspace_that_cannot_be_understood_fails_alone(store, source):
    store.put("odd", healthy())
    store.attributes = {"odd": {"updated-at": 7}, "app-prod": {"permissions": None, "execution-mode": "a new one"}}
    assert sorted(item.key for page in source.pages() for item in page) == ["app-prod", "odd"]
    assert source.get("app-prod", MIB).data == healthy()
    with pytest.raises(SourceError, match="does not answer as HCP Terraform does"):
        source.get("odd", MIB)


@pytest.mark.parametrize(
    "status", ["pending", "discarded", "backing_data_soft_deleted", "backing_data_permanently_deleted"]
)
def test_a_version_without_data_is_left_out_of_history_and_is_no_deleted_state(store, source, status):
    store.put("app-prod", healthy(2))
    store.attributes = {1: {"status": status}}
    assert [version.id for version in source.versions("app-prod")] == ["sv-2-app-prod"]
    store.attributes = {2: {"status": status, "hosted-state-download-url": None}}
    with pytest.raises(SourceError, match="still being saved, or its data was deleted"):
        source.get("app-prod", MIB)


def test_a_state_that_is_hidden_by_a_404_is_denied_and_not_gone(store, source):
    store.may_read_states, store.attributes = False, {"app-prod": {"permissions": None}}
    with pytest.raises(SourceError, match="Read state versions"):
        source.get("app-prod", MIB)


def test_the_storage_service_gets_no_token(store, source):
    with Endpoint() as storage:
        store.storage, storage.failures = storage.url, [Answer(200, healthy())]
        assert source.get("app-prod", MIB).data == healthy()
        assert [headers["authorization"] for _, headers, _ in storage.requests] == [None]


def test_a_throttled_request_is_repeated(store, source, monkeypatch):
    throttled, answer = [Answer(429, headers=(("x-ratelimit-reset", "0.1"),))], store.route
    monkeypatch.setattr(store, "route", lambda *request: throttled.pop() if throttled else answer(*request))
    assert source.get("app-prod", MIB).data == healthy()
    assert throttled == []


def test_a_backend_is_read_with_the_token_in_terraformrc(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TFE_ADDRESS", store.url)
    (tmp_path / ".terraformrc").write_text(block(store.host, TOKEN))
    backend_type, arguments, workspace = store.backend("prod")
    assert fetch_state(locate_state(backend_type, arguments, workspace), MIB, arguments) == healthy()


def test_tokens_come_in_the_engines_order(tmp_path):
    environment = {"HOME": str(tmp_path)}
    (tmp_path / ".terraformrc").write_text(block("My-Host.test:443", "rc") + block("other.test", "other"))
    assert login_tokens(environment) == {"my-host.test": "rc", "other.test": "other"}
    (tmp_path / ".terraform.d").mkdir()
    (tmp_path / ".terraform.d/a.tfrc").write_text("damaged {")
    saved = {"credentials": {"my-host.test": {"token": "login"}}}
    (tmp_path / ".terraform.d/credentials.tfrc.json").write_text(json.dumps(saved))
    assert login_tokens(environment) == {"my-host.test": "login", "other.test": "other"}
    (tmp_path / "named").write_text(block("my-host.test", "named"))
    environment["TF_CLI_CONFIG_FILE"] = str(tmp_path / "named")
    assert login_tokens(environment) == {"my-host.test": "named"}
    assert login_tokens(environment | {"TF_TOKEN_my__host_test": "variable"}) == {"my-host.test": "variable"}


def test_a_registry_gets_the_same_token_and_git_does_not(tmp_path):
    (tmp_path / ".terraformrc").write_text(block("git.test", TOKEN))
    hosts = LocalRepository(tmp_path, {"HOME": str(tmp_path)}, ["git.test"])._hosts
    assert hosts.headers("https://git.test/api/modules") == {"Authorization": f"Bearer {TOKEN}"}
    assert not hosts.remote("https://git.test/acme/network.git").credentials.token


def test_the_out_file_of_a_remote_run_is_called_a_bookmark():
    with pytest.raises(InputError, match="only a bookmark of a run in HCP Terraform"):
        tfknot.read(b'{"remote_plan_format":1,"run_id":"run-1","hostname":"tfe.test"}')
