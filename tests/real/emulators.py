"""The emulators of GCS, Azure Storage and AWS, and MinIO, each with a driver for the stores' contract tests."""

import os
import sys
import uuid
from pathlib import Path

import httpx2
from azure.storage.blob import ContainerClient

from tests.connectors.backends.stand_ins import AZURE_KEY, AzureLayout, GcsLayout
from tests.real.programs import program
from tests.real.servers import Process, free_port


class _Emulator(Process):
    def __init__(self, folder, command, **variables):
        """`command` ends in the option that takes the port."""
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        environment = {"PATH": os.defpath, "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", **variables}
        super().__init__(folder, [*command, port], env=environment, cwd=folder)

    def is_ready(self):
        return httpx2.get(self.url).status_code


def gcs_emulator(folder):
    arguments = ["-m", "gcp_storage_emulator", "start", "--in-memory", "--quiet", "--host", "127.0.0.1", "--port"]
    return _Emulator(folder, [sys.executable, *arguments])


def azurite(folder):
    options = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    command = [program("node"), program("azurite-blob"), *options, "--blobHost", "127.0.0.1", "--blobPort"]
    return _Emulator(folder, command, AZURITE_ACCOUNTS=f"acme:{AZURE_KEY}")


def moto(folder, **variables):
    return _Emulator(folder, [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port"], **variables)


def moto_with_addons(folder):
    """For the community modules, which attach the policies that AWS manages."""
    script = Path(__file__).parents[2] / "tools/lab/moto_with_addons.py"
    return _Emulator(folder, [sys.executable, "-P", script], MOTO_IAM_LOAD_MANAGED_POLICIES="true")


def _new_name():
    return f"states-{uuid.uuid4().hex[:8]}"


class GcsBucket(GcsLayout):
    keeps_history = False

    def __init__(self, emulator):
        self.url, self.bucket = emulator.url, _new_name()
        httpx2.post(f"{self.url}/storage/v1/b", json={"name": self.bucket}).raise_for_status()

    def put(self, key, body):
        url, parameters = f"{self.url}/upload/storage/v1/b/{self.bucket}/o", {"uploadType": "media", "name": key}
        headers = {"Content-Type": "application/octet-stream"}
        httpx2.post(url, params=parameters, content=body, headers=headers).raise_for_status()

    def lock(self, key):
        self.put(key.replace(".tfstate", ".tflock"), b"{}")

    def delete(self, key):
        httpx2.delete(f"{self.url}/storage/v1/b/{self.bucket}/o/{key.replace('/', '%2F')}").raise_for_status()


class AzureContainer(AzureLayout):
    """Written as the backend does with `snapshot = true`. Azurite has no blob versioning."""

    keeps_history = True

    def __init__(self, emulator):
        self.url, self.container = emulator.url, _new_name()
        connection = self.environment["AZURE_STORAGE_CONNECTION_STRING"]
        self.client = ContainerClient.from_connection_string(connection, self.container)
        self.client.create_container()

    def put(self, key, body):
        blob = self.client.get_blob_client(key)
        if blob.exists():
            blob.set_blob_metadata({"terraformlockid": "held"})
            blob.create_snapshot()
        blob.upload_blob(body, overwrite=True)

    def lock(self, key):
        self.client.get_blob_client(key).acquire_lease()

    def delete(self, key):
        self.client.delete_blob(key, delete_snapshots="include")


class S3Bucket:
    keeps_history = True

    def __init__(self, minio):
        self._s3, self._bucket, self.environment = minio.s3, minio.new_bucket(), minio.environment
        self.source = {"url": f"s3://{self._bucket}/team", "endpoint_url": minio.url}

    def key(self, name):
        return f"env:/{name}/team/app.tfstate"

    def backend(self, name):
        endpoints = {"s3": self.source["endpoint_url"]}
        return "s3", {"bucket": self._bucket, "key": "team/app.tfstate", "endpoints": endpoints}, name

    def put(self, key, body):
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=body)

    def lock(self, key):
        self.put(f"{key}.tflock", b"{}")

    def delete(self, key):
        self._s3.delete_object(Bucket=self._bucket, Key=key)
