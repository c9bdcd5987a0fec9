"""What every store must do. A test module subclasses `Contract` and gives it the fixture `store`, a driver with:

- `source`, its settings, and `environment`, the variables that reach it with no settings;
- `key(name)` and `backend(name)`: a workspace's key, and the type, arguments and workspace of its backend block;
- `put(key, body)`, `lock(key)`, `delete(key)` and `keeps_history`.
"""

import io
import json
import os
import socket
import zipfile
from contextlib import closing

import msgspec
import pytest
from typer.testing import CliRunner

from tests.workers import samples
from tests.workers.samples import healthy
from tfknot.errors import LimitError
from tfknot.options import MIB
from tfknot.readers.locator import locate_state
from tfknot.readers.plan.schema import PlanMessage
from tfknot_connectors.backends import GoneError
from tfknot_connectors.backends.fetching import MissingError, fetch_state
from tfknot_connectors.backends.stores import source_settings
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_service.checks import run_checks
from tfknot_service.cli import app
from tfknot_workers.settings import Settings

_CREDENTIAL_VARIABLES = (
    "GOOGLE_",
    "STORAGE_EMULATOR",
    "ARM_",
    "AZURE_STORAGE_",
    "AZURE_CLIENT_",
    "TF_",
    "TFE_",
    "GITLAB_",
    "CI_",
)


@pytest.fixture
def no_own_credentials(aws_environment, monkeypatch, tmp_path):
    """Keeps the developer's accounts out, and every client on the loopback address."""
    for name in [name for name in os.environ if name.startswith(_CREDENTIAL_VARIABLES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"a client set out for {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


def with_backend(plan, backend_type, arguments, workspace):
    with zipfile.ZipFile(io.BytesIO(plan)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    message = PlanMessage.FromString(entries["tfplan"])
    message.backend.type, message.backend.workspace = backend_type, workspace
    message.backend.config.msgpack = msgspec.msgpack.encode(arguments)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, content in (entries | {"tfplan": message.SerializeToString()}).items():
            archive.writestr(name, content)
    return result.getvalue()


def checked(source, tmp_path):
    return list(run_checks(Settings(data_dir=tmp_path, sources=[source])))


@pytest.mark.usefixtures("no_own_credentials")
class Contract:
    @pytest.fixture
    def source(self, store):
        with closing(source_settings(store.source).open()) as source:
            yield source

    @pytest.fixture
    def reachable(self, no_own_credentials, store, monkeypatch):
        for name, value in store.environment.items():
            monkeypatch.setenv(name, value)

    def test_workspaces_come_change_and_go(self, store, watch):
        keys = [store.key(name) for name in ("dev", "prod", "test")]
        for key in keys:
            store.put(key, healthy(lineage=key))
        harness = watch(sources=[store.source])
        harness.run()
        assert harness.keys() == keys
        harness.poll()
        assert not harness.runner.run_batch()
        store.put(keys[0], healthy(2, keys[0]))
        store.delete(keys[1])
        harness.run()
        assert (harness.keys(), sorted(harness.serials(keys[0]))) == ([keys[0], keys[2]], [1, 2])

    def test_history_is_read_from_before_the_first_poll_and_between_polls(self, store, watch):
        key, harness = store.key("prod"), watch(sources=[store.source])
        for serials in ((1, 2, 3), (4, 5)):
            for serial in serials:
                store.put(key, healthy(serial))
                store.put(store.key("prod2"), healthy(serial + 10, "other"))
            harness.run()
        assert harness.serials(key) == ([1, 2, 3, 4, 5] if store.keeps_history else [3, 5])

    def test_a_lock_is_listed_beside_its_state(self, store, source):
        store.put(key := store.key("prod"), healthy())
        store.lock(key)
        assert sorted(item.key for page in source.pages() for item in page) == [key, f"{key}.tflock"]

    def test_a_large_state_arrives_whole_unless_it_is_past_the_limit(self, store, source):
        store.put(key := store.key("prod"), body := healthy() + b" " * 5 * MIB)
        assert source.get(key, len(body)).data == body
        with pytest.raises(LimitError):
            source.get(key, MIB)
        with pytest.raises(GoneError):
            source.get(store.key("missing"), MIB)

    def test_a_damaged_state_is_named_and_stops_no_other(self, store, watch):
        store.put(store.key("dev"), healthy()[:-9])
        store.put(store.key("prod"), healthy())
        harness = watch(sources=[store.source])
        harness.run()
        assert [bool(harness.workspace(store.key(name)).error) for name in ("dev", "prod")] == [True, False]

    def test_a_plan_goes_to_its_workspace_and_not_to_a_copy(self, store, watch, tmp_path):
        for name in ("copy", "prod"):
            store.put(store.key(name), samples.network())
        (plans := tmp_path / "plans").mkdir()
        (plans / "a.tfplan").write_bytes(with_backend(samples.looping_plan(), *store.backend("prod")))
        harness = watch(sources=[store.source, str(plans)])
        harness.run()
        plan = harness.plans()["a.tfplan"]
        if store.backend("prod")[0] == "local":
            assert plan.reason == "2 workspaces could be its own: choose one with plan_keys on its source"
        else:
            assert (plan.status, plan.workspace_id) == ("proposed", harness.workspace(store.key("prod")).id)

    def test_check_passes(self, store, tmp_path):
        for serial in (1, 2):
            store.put(store.key("prod"), healthy(serial))
        results = checked(store.source, tmp_path)
        assert [result for result in results if result.status == "FAIL"] == []
        assert ("older versions can be read" in [result.text for result in results]) == store.keeps_history

    @pytest.mark.usefixtures("reachable")
    def test_a_backend_block_leads_to_its_state(self, store):
        store.put(key := store.key("prod"), healthy())
        backend_type, arguments, workspace = store.backend("prod")
        locator = locate_state(backend_type, arguments, workspace)
        assert fetch_state(locator, MIB, arguments) == healthy()
        assert Settings(sources=[store.source | {"name": "main"}]).places_of(locator) == [("main", key)]
        with pytest.raises(MissingError):
            fetch_state(locate_state(*store.backend("missing")), MIB, arguments)

    @pytest.mark.usefixtures("reachable")
    def test_analyze_takes_a_url(self, store):
        store.put(key := store.key("prod"), healthy())
        result = CliRunner().invoke(app, ["analyze", f"{source_settings(store.source).root}/{key}", "--format", "json"])
        assert result.exit_code == 0, result.stderr
        assert json.loads(result.stdout)["graph"]["instances"] == 7

    @pytest.mark.usefixtures("reachable")
    def test_preview_finds_the_state_by_itself(self, store, tmp_path):
        store.put(store.key("prod"), samples.network(group=False))
        backend_type, arguments, workspace = store.backend("prod")
        (root := tmp_path / "root").mkdir()
        (root / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {backend_type: arguments}}}))
        (root / "main.tf").write_text(samples.VPC_SOURCE)
        runner = WorkspaceRunner(LocalRepository(root, os.environ))
        with runner.opened(runner.selected()) as opened:
            locator, state = opened.states.fetch(workspace)
        assert (locator, state) == (locate_state(backend_type, arguments, workspace), samples.network(group=False))
