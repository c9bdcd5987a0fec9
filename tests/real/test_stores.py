"""The stores' contract against MinIO and the emulators, and the real engine's own backends."""

import os
import subprocess
from contextlib import closing

import pytest

import tfknot
from tests.connectors.backends.contract import Contract, no_own_credentials
from tests.real import emulators
from tests.real.programs import engine_program
from tfknot.options import MIB
from tfknot_connectors.backends.stores import source_settings

__all__ = ["no_own_credentials"]
pytestmark = pytest.mark.usefixtures("no_own_credentials")


@pytest.fixture
def database_url():
    """SQLite."""


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    with emulators.gcs_emulator(tmp_path_factory.mktemp("gcs")) as emulator:
        yield emulator


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with emulators.azurite(tmp_path_factory.mktemp("azurite")) as emulator:
        yield emulator


class TestMinIO(Contract):
    @pytest.fixture
    def store(self, minio):
        return emulators.S3Bucket(minio)


class TestGcs(Contract):
    @pytest.fixture
    def store(self, gcs):
        return emulators.GcsBucket(gcs)


class TestAzurite(Contract):
    @pytest.fixture
    def store(self, azurite):
        container = emulators.AzureContainer(azurite)
        with container.client:
            yield container


def test_a_plan_of_the_real_gcs_backend_names_the_state_that_it_wrote(gcs, tmp_path):
    store = emulators.GcsBucket(gcs)
    _, arguments, _ = store.backend("prod")
    block = "\n".join(f'{name} = "{value}"' for name, value in arguments.items())
    (tmp_path / "main.tf").write_text(
        f'terraform {{\nbackend "gcs" {{\n{block}\n}}\n}}\nresource "terraform_data" "a" {{}}'
    )
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "CHECKPOINT_DISABLE": "1"}
    for command in ("init", "workspace new prod", "apply -auto-approve", "plan -out=a.tfplan"):
        engine = [engine_program("terraform@1.10.3"), *command.split()]
        done = subprocess.run(engine, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
    plan = tfknot.read(tmp_path / "a.tfplan")
    settings = source_settings(store.source)
    with closing(settings.open()) as source:
        state = tfknot.read(source.get(settings.key_of(plan.plan.locator), MIB).data).state
    assert (state.lineage, len(state.objects)) == (plan.state.lineage, 1)
    assert arguments["access_token"] not in repr(plan)
