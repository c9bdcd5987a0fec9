"""`preview` asks the server that the backend names, as whom it names, or refuses by the setting's name."""

import base64
import os
import ssl
import subprocess
import zlib
from contextlib import closing
from urllib.parse import parse_qs

import pytest
from azure import identity

from tests.connectors.backends.stand_ins import TOKEN, Gcs, GitLab, as_json
from tests.workers.repositories.support import Repository
from tests.workers.stand_ins import S3, Answer, Endpoint
from tfknot.errors import InputError
from tfknot.options import MIB
from tfknot_connectors.backends import SourceError
from tfknot_connectors.backends.azure_identity import identity_of
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.fetching import fetch_url
from tfknot_connectors.backends.stores import source_settings
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner

pytestmark = pytest.mark.usefixtures("no_own_credentials")
STATE = b'{"version": 4}'
ROLE = "arn:aws:iam::123456789012:role/reader"
IN_S3 = 'bucket = "states"\nkey = "app"\n'
IN_AZURE = 'storage_account_name = "acme"\ncontainer_name = "states"\nkey = "app"\naccess_key = "a2V5"\n'
GOOD = Answer(200, STATE, (("Last-Modified", "Thu, 01 Jan 1970 00:01:00 GMT"),))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def state_of(repository, backend_config=()):
    runner = WorkspaceRunner(repository, backend_config=backend_config)
    with runner.opened(runner.selected()) as opened:
        return opened.states.fetch("default")[1]


@pytest.fixture
def read(root):
    def read(backend_type, settings, *backend_config):
        (root / "main.tf").write_text(f'terraform {{\nbackend "{backend_type}" {{\n{settings}\n}}\n}}\n')
        return state_of(LocalRepository(root, os.environ), backend_config)

    return read


@pytest.fixture
def elsewhere(monkeypatch):
    """Where every request to AWS goes if a setting is dropped."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Endpoint() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server
        assert server.requests == []


@pytest.fixture
def bucket(elsewhere):
    with S3() as server:
        server.put("app", STATE)
        yield server


@pytest.fixture
def sts():
    with Endpoint() as server:
        yield server


def granted(action, access_key):
    keys = f"<AccessKeyId>{access_key}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
    return from_sts(action, f"<Credentials>{keys}<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>")


def from_sts(action, result):
    return Answer(200, f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>".encode())


def askers(bucket):
    return [request.access_key for request in bucket.requests]


@pytest.mark.parametrize("variable", ["AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL_S3"])
def test_a_variable_names_the_server(read, bucket, monkeypatch, variable):
    monkeypatch.setenv(variable, bucket.url)
    assert read("s3", IN_S3) == fetch_url("s3://states/app", MIB) == STATE


@pytest.mark.parametrize("setting", ['endpoint = "URL"', 'endpoints = { s3 = "URL" }'])
def test_the_block_outranks_the_variables(read, bucket, elsewhere, monkeypatch, setting):
    monkeypatch.setenv("AWS_S3_ENDPOINT", elsewhere.url)
    assert read("s3", IN_S3 + setting.replace("URL", bucket.url)) == STATE


def test_an_object_in_backend_config_is_an_expression(read, bucket):
    assert read("s3", IN_S3, f'endpoints={{s3="{bucket.url}"}}') == STATE


def test_an_endpoint_with_no_scheme_is_reached_by_https(read, bucket, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    host = bucket.url.removeprefix("http://")
    with pytest.raises(InputError, match=f"https://{host}/states/app"):
        read("s3", IN_S3 + f'endpoint = "{host}"')


@pytest.mark.parametrize("name", ["endpoint", "endpoints", "profile", "assume_role", "region"])
def test_a_value_that_is_not_known_is_named_and_nothing_is_sent(read, elsewhere, name):
    with pytest.raises(InputError, match=f"the backend's {name} is not known"):
        read("s3", IN_S3 + f"{name} = var.given_to_init")


def test_a_value_that_plays_no_part_need_not_be_known(read, bucket):
    assert read("s3", IN_S3 + f'endpoint = "{bucket.url}"\ndynamodb_table = var.locks') == STATE


def test_a_web_identity_leads_to_a_second_role(read, root, bucket, sts):
    (root / "token").write_text("the-jobs-token\n")
    sts.failures = [granted("AssumeRoleWithWebIdentity", "FIRST"), granted("AssumeRole", "SECOND")]
    settings = f"""endpoints = {{ s3 = "{bucket.url}", sts = "{sts.url}" }}
        sts_region = "eu-north-1"
        assume_role_with_web_identity = {{ role_arn = "{ROLE}", web_identity_token_file = "token" }}
        assume_role = {{ role_arn = "{ROLE}2", session_name = "ci", source_identity = "me", tags = {{ env = "a" }} }}"""
    assert read("s3", IN_S3 + settings) == STATE
    first, second = (parse_qs(body.decode()) for _, _, body in sts.requests)
    assert (first["RoleArn"], first["WebIdentityToken"]) == ([ROLE], ["the-jobs-token"])
    assert [second[name] for name in ("RoleSessionName", "SourceIdentity", "Tags.member.1.Key")] == [
        ["ci"],
        ["me"],
        ["env"],
    ]
    signed = sts.requests[1][1]["authorization"]
    assert "Credential=FIRST/" in signed and "/eu-north-1/sts/" in signed
    assert askers(bucket) == ["SECOND"]


def test_a_profile_in_the_backends_own_files_assumes_its_role_at_the_backends_sts(read, root, bucket, sts, monkeypatch):
    (root / "keys").write_text("[base]\naws_access_key_id = FILED\naws_secret_access_key = s\n")
    (root / "profiles").write_text(f"[profile ci]\nrole_arn = {ROLE}\nsource_profile = base\n")
    monkeypatch.setenv("AWS_STS_ENDPOINT", sts.url)
    sts.failures = [granted("AssumeRole", "ASSUMED")]
    files = 'shared_credentials_files = ["missing", "keys"]\nshared_config_files = ["profiles"]\n'
    assert read("s3", IN_S3 + files + f'profile = "ci"\nendpoint = "{bucket.url}"') == STATE
    assert "Credential=FILED/" in sts.requests[0][1]["authorization"]
    assert askers(bucket) == ["ASSUMED"]


@pytest.mark.parametrize(
    ("files", "cause"), [('["a", "b"]', "only one of the backend's shared_config_files"), ('["b"]', "runs no")]
)
def test_shared_files_that_cannot_be_followed_are_refused(read, root, elsewhere, files, cause):
    (root / "a").write_text("")
    (root / "b").write_text("[default]\ncredential_process = true\n")
    with pytest.raises(InputError, match=cause):
        read("s3", IN_S3 + f"shared_config_files = {files}")


@pytest.mark.parametrize("setting", ['allowed_account_ids = ["1"]', 'forbidden_account_ids = ["2"]'])
def test_an_account_that_the_backend_rules_out_reads_nothing(read, elsewhere, sts, setting):
    sts.failures = [from_sts("GetCallerIdentity", "<Account>2</Account>")]
    with pytest.raises(InputError, match=setting.partition(" ")[0]):
        read("s3", IN_S3 + f'sts_endpoint = "{sts.url}"\n{setting}')


def test_the_backends_proxy_is_used_but_for_no_proxy(read, bucket, monkeypatch):
    monkeypatch.delenv("NO_PROXY")
    monkeypatch.delenv("no_proxy")
    with Endpoint() as proxy:
        proxy.failures = [GOOD]
        settings = IN_S3 + f'endpoint = "{bucket.url}"\nhttp_proxy = "{proxy.url}"\n'
        assert read("s3", settings) == STATE
        assert (len(proxy.requests), len(bucket.requests)) == (1, 0)
        assert read("s3", settings + 'no_proxy = "127.0.0.0/8"') == STATE
        assert (len(proxy.requests), len(bucket.requests)) == (1, 1)


@pytest.mark.parametrize("setting", ['custom_ca_bundle = "ca.pem"', "insecure = true"])
@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_private_certificate_is_trusted_only_as_the_backend_says(read, root, elsewhere, monkeypatch, setting):
    monkeypatch.setattr("time.sleep", lambda _: None)
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", "key.pem", "-out", "ca.pem"], cwd=root, check=True, capture_output=True
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(root / "ca.pem", root / "key.pem")
    with S3() as bucket:
        bucket._server.socket = tls.wrap_socket(bucket._server.socket, server_side=True)
        bucket.put("app", STATE)
        settings = IN_S3 + f'endpoint = "{bucket.url.replace("http:", "https:")}"\n'
        with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
            read("s3", settings)
        assert read("s3", settings + setting) == STATE


def test_a_new_root_module_reaches_only_a_server_that_the_base_uses(tmp_path, bucket, elsewhere):
    def backend_at(server):
        return f'terraform {{\nbackend "s3" {{\n{IN_S3}endpoint = "{server.url}"\n}}\n}}\n'

    def state_of_new_root(server):
        checkout.write({"new/main.tf": backend_at(server)})
        repository = LocalRepository(checkout.path / "new", os.environ)
        repository.find_base("main", tmp_path)
        return state_of(repository)

    checkout = Repository(tmp_path / "infra", {"old/main.tf": backend_at(bucket)})
    assert state_of_new_root(bucket) == STATE
    with pytest.raises(InputError, match="sets endpoint to a server that no backend of the base uses"):
        state_of_new_root(elsewhere)


@pytest.mark.parametrize("spoiled", [{"body": STATE.upper()}, {"cut_short": True}])
def test_a_body_that_was_altered_or_cut_is_refused(elsewhere, spoiled):
    checksum = ("x-amz-checksum-crc32", base64.b64encode(zlib.crc32(STATE).to_bytes(4)).decode())
    with Endpoint() as server:
        server.failures = [GOOD._replace(headers=(*GOOD.headers, checksum), **spoiled)]
        source = source_settings({"url": "s3://states", "endpoint_url": server.url}).open()
        with closing(source), pytest.raises(SourceError):
            source.get("app", MIB)


@pytest.mark.parametrize("variable", ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"])
def test_gcs_takes_its_server_from_a_variable_and_its_key_from_a_file(read, root, monkeypatch, variable):
    with Gcs() as store:
        store.customer_key = base64.b64encode(b"a" * 32).decode()
        (root / "key").write_text(store.customer_key)
        store.put("default.tfstate", STATE)
        monkeypatch.setenv(variable, f"{store.url}/storage/v1/b")
        assert read("gcs", f'bucket = "states"\naccess_token = "{TOKEN}"\nencryption_key = "key"') == STATE


def test_an_emulator_of_gcs_gets_no_token(read, monkeypatch):
    with Endpoint() as emulator:
        emulator.failures = [Answer(403)] * 9
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", emulator.url)
        monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN)
        with pytest.raises(InputError):
            read("gcs", 'bucket = "states"')
        assert {headers["authorization"] for _, headers, _ in emulator.requests} == {None}


@pytest.mark.parametrize(
    ("backend_type", "settings", "setting"),
    [
        ("gcs", 'bucket = "states"\naccess_token = "t"\n', 'universe_domain = "cloud.test"'),
        ("azurerm", IN_AZURE, 'metadata_host = "stack.test"'),
        ("azurerm", IN_AZURE, 'environment = "german"'),
        ("azurerm", IN_AZURE, "lookup_blob_endpoint = true"),
    ],
)
def test_a_cloud_that_tfknot_cannot_find_is_refused_by_name(read, backend_type, settings, setting):
    with pytest.raises(InputError, match=f"cannot follow the backend's {setting.partition(' ')[0]}"):
        read(backend_type, settings + setting)


def test_azure_signs_in_as_the_block_says_and_in_its_own_cloud(read, root, monkeypatch):
    def sign_in(*arguments, authority):
        raise RuntimeError(*arguments, authority)

    monkeypatch.setattr(identity, "ClientSecretCredential", sign_in)
    monkeypatch.setattr(identity, "DefaultAzureCredential", sign_in)
    monkeypatch.setenv("ARM_TENANT_ID", "tenant")
    monkeypatch.setenv("ARM_CLIENT_ID", "another")
    (root / "secret").write_text("filed\n")
    settings = 'environment = "USGovernment"\nclient_id = "own"\nclient_secret_file_path = "secret"'
    with pytest.raises(RuntimeError) as raised:
        read("azurerm", IN_AZURE.replace('access_key = "a2V5"\n', settings))
    assert raised.value.args == ("tenant", "own", "filed", "login.microsoftonline.us")


def test_azure_takes_the_jobs_oidc_token(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password not-the-token")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setattr(identity, "ClientAssertionCredential", lambda _tenant, _client, read, authority: read())
    with Endpoint() as job:
        job.failures = [as_json({"value": "assertion"})]
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", job.url)
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "bearer")
        assert identity_of(BackendSettings({"tenant_id": "t", "client_id": "c", "use_oidc": True}), None) == "assertion"
        assert job.requests[0][1]["authorization"] == "Bearer bearer"


def test_the_http_backend_takes_a_password_in_its_address_and_names_what_it_does_not_use(read, monkeypatch):
    with GitLab() as store:
        store.put("app", STATE)
        monkeypatch.setenv("TF_HTTP_ADDRESS", f"http://me:{TOKEN}@{store.host}/api/v4/projects/42/terraform/state/app")
        assert read("http", "address = null") == STATE
        store.status = 401
        with pytest.raises(InputError, match="does not use the backend's headers"):
            read("http", 'headers = { X-Team = "a" }')
