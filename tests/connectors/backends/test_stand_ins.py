"""The contract against a folder and the stand-ins, and what is particular to each store."""

import base64
import json
import re
import sys
from contextlib import closing
from pathlib import Path
from types import ModuleType

import pytest

from tests.connectors.backends import stand_ins
from tests.connectors.backends.contract import Contract, checked
from tests.connectors.backends.stand_ins import TOKEN, Azure, Gcs, GitLab, HcpTerraform
from tests.workers import samples
from tests.workers.samples import healthy
from tfknot.errors import EncryptedError, InputError
from tfknot.options import MIB
from tfknot.readers.locator import locate_state
from tfknot_connectors.backends import SourceError
from tfknot_connectors.backends.fetching import fetch_state, fetch_url
from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.backends.stores import STORES, Store, settings_class, source_settings
from tfknot_workers.settings import SettingsError, load_settings

DOCS = Path(__file__).parents[3] / "docs"
pytestmark = pytest.mark.usefixtures("no_own_credentials")
EVERY_STAND_IN = pytest.mark.parametrize("store", [Gcs, Azure, HcpTerraform, GitLab], indirect=True)


@pytest.fixture
def store(request):
    with request.param() as stand_in:
        yield stand_in


@EVERY_STAND_IN
class TestStandIns(Contract):
    pass


class Folder:
    keeps_history = False

    def __init__(self, path):
        self._path, self.source, self.environment = path, {"url": str(path)}, {}

    def key(self, name):
        return f"terraform.tfstate.d/{name}/terraform.tfstate"

    def backend(self, name):
        return "local", {"workspace_dir": f"{self._path}/terraform.tfstate.d"}, name

    def put(self, key, body):
        (self._path / key).parent.mkdir(parents=True, exist_ok=True)
        (self._path / key).write_bytes(body)

    def lock(self, key):
        self.put(f"{key}.tflock", b"{}")

    def delete(self, key):
        (self._path / key).unlink()


class TestFolder(Contract):
    @pytest.fixture
    def store(self, tmp_path):
        return Folder(tmp_path / "states")


def failures(source, tmp_path):
    return "\n".join(result.text for result in checked(source, tmp_path) if result.status == "FAIL")


@EVERY_STAND_IN
def test_a_refusal_names_its_cause_and_deletes_nothing(store, watch, tmp_path):
    store.put(store.key("prod"), healthy())
    harness = watch(sources=[store.source])
    harness.run()
    for status, cause in ((401, "wrong or have expired"), (403, store.permission), (404, "does not exist")):
        store.status = status
        harness.run()
        assert harness.keys() == [store.key("prod")]
        told = failures(store.source, tmp_path)
        assert cause in told
        assert TOKEN not in told
        with closing(source_settings(store.source).open()) as source, pytest.raises(SourceError):
            source.get(store.key("prod"), MIB)


@EVERY_STAND_IN
def test_workers_are_not_told_a_sources_secrets(store):
    shared = source_settings(store.source).without_secrets()
    assert not {"token", "access_token", "access_key", "passphrases"} & shared.keys()
    assert source_settings(json.loads(json.dumps(shared))).url == store.source["url"]


@pytest.mark.parametrize("store", [HcpTerraform, GitLab], indirect=True)
def test_a_token_that_sees_no_states_is_a_failure_and_no_deletion(store, watch, tmp_path):
    store.put(store.key("prod"), healthy())
    harness = watch(sources=[store.source])
    harness.run()
    store.may_read_states = False
    harness.run()
    assert harness.keys() == [store.key("prod")]
    assert "access denied" in failures(store.source, tmp_path)
    assert "no token for" in failures(store.source | {"token": None}, tmp_path)


@pytest.mark.parametrize("store", [HcpTerraform, GitLab], indirect=True)
def test_a_workspace_that_was_never_applied_is_left_out(store, tmp_path):
    store.objects["new"] = []
    assert any("holds nothing to watch" in result.text for result in checked(store.source, tmp_path))


@pytest.mark.parametrize("store", [HcpTerraform, GitLab], indirect=True)
def test_a_general_token_is_not_sent_to_a_host_that_only_a_backend_names(store, monkeypatch):
    monkeypatch.setenv("TFE_TOKEN", TOKEN)
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    backend_type, arguments, workspace = store.backend("prod")
    arguments.pop("password", None)
    with pytest.raises(InputError, match="no token for"):
        fetch_state(locate_state(backend_type, arguments, workspace), MIB, arguments)


@pytest.mark.parametrize("store", [HcpTerraform], indirect=True)
def test_a_workspace_that_slips_between_two_pages_is_still_listed(store, monkeypatch):
    for name in "abc":
        store.put(name, healthy())
    with closing(source_settings(store.source).open()) as source:
        list(source.pages())
        page = store._page
        monkeypatch.setattr(store, "_page", lambda items, query: page(items[: stand_ins.PAGE], query))
        assert sorted(item.key for page in source.pages() for item in page) == ["a", "b", "c"]


@pytest.mark.parametrize("store", [GitLab], indirect=True)
def test_an_older_gitlab_gives_history_by_serial(store, watch, tmp_path):
    store.lists_versions = False
    for serial in (1, 2, 3):
        store.put("prod", healthy(serial))
        store.put("other", healthy(serial, "other"))
    harness = watch(sources=[store.source])
    harness.run()
    assert harness.serials("prod") == [1, 2, 3]
    assert "`project_id: 42`" in str(checked(store.source | {"project_id": None}, tmp_path))


@pytest.mark.parametrize("store", [Gcs], indirect=True)
def test_a_customer_supplied_key_opens_a_state_in_gcs(store):
    store.customer_key, other = (base64.b64encode(letter * 32).decode() for letter in (b"a", b"b"))
    store.put(key := store.key("prod"), healthy())

    def read(encryption_key):
        with closing(source_settings(store.source | {"encryption_key": encryption_key}).open()) as source:
            return source.get(key, MIB).data

    assert read(store.customer_key) == healthy()
    for wrong in (None, other):
        with pytest.raises(EncryptedError, match="encryption_key"):
            read(wrong)


@pytest.mark.parametrize(
    ("url", "key", "name"),
    [
        ("gs://a", "team/dev.tfstate", "dev"),
        ("gs://a", "team/terraform.tfstate", "default"),
        ("az://a/b", "app.tfstateenv:dev", "dev"),
        ("az://a/b", "env:/app.tfstate", "default"),
        ("tfe://a.test/b", "app-dev", "app-dev"),
    ],
)
def test_a_key_tells_its_workspaces_name(url, key, name):
    assert source_settings(url).split_workspace(key)[0] == name


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("az://account", "must name an account and a container"),
        ("tfe://app.terraform.io/acme/prod", "`include` picks workspaces"),
        ("gitlab://gitlab.com", "must name a host and a project"),
        (f"gitlab://user:{TOKEN}@gitlab.com/a/b", "must name a host and a project"),
        ("{url: 'gs://a', acess_token: x}", "did you mean access_token?"),
        ("{url: 'gs://a', sqs_queue_url: 'https://a.test'}", "sqs_queue_url: unknown setting"),
        (f"{{url: 's3://a', sse_customer_key: {TOKEN}}}", "must be 32 bytes in base64"),
        (f"{{url: 'az://a/b', endpoint_url: 'https://a.test/?sig={TOKEN}'}}", "no user, password or query"),
        (f"{{url: 's3://a', endpoint_url: 'https://me:{TOKEN}@a.test'}}", "no user, password or query"),
        ("toy://a", "toy:// needs its SDK: pip install 'tfknot[toy]'"),
    ],
)
def test_a_stores_settings_are_its_own(entry, message, monkeypatch):
    monkeypatch.setitem(STORES, "toy", Store("not_installed:Settings", extra="toy"))
    with pytest.raises(SettingsError) as raised:
        load_settings((), {"TFKNOT_SOURCES": f"[{entry!r}]" if entry[0] != "{" else f"[{entry}]"})
    assert message in str(raised.value)
    assert TOKEN not in str(raised.value)


def test_the_manual_names_each_stores_settings():
    own = {name for scheme in STORES if scheme for name in settings_class(f"{scheme}://").model_fields}
    manual = (DOCS / "stores.md").read_text()
    assert [name for name in own - SourceSettings.model_fields.keys() if f"`{name}`" not in manual] == []


def test_the_manuals_example_store_works_with_one_line_in_the_table(monkeypatch, tmp_path, watch):
    [code] = re.findall(r"## A store.*?```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)
    module = ModuleType("tfknot_connectors.backends.stores.shelf")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(code, vars(module))
    monkeypatch.setitem(STORES, "shelf", Store("shelf:ShelfSettings"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "top").mkdir()
    (tmp_path / "top/state").write_bytes(samples.network())
    (tmp_path / "top/plan").write_bytes(samples.looping_plan())
    harness = watch(sources=["shelf://top"])
    harness.run()
    assert (harness.keys(), harness.plans()["plan"].status) == (["state"], "proposed")
    assert failures("shelf://top", tmp_path) == ""
    assert fetch_url("shelf://top/state", MIB) == samples.network()
