import base64
import json
import os
from pathlib import Path

import boto3
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from moto import mock_aws

from tests.workers.samples import KEY, healthy
from tfknot_workers import analyses
from tfknot_workers.db import queries

CASE = Path(__file__).parents[1] / "cases/encrypted"


def test_an_encrypted_state_is_reported_and_then_read_once_its_source_has_the_passphrase(watch):
    harness = watch()
    harness.write("state", (CASE / "terraform.tfstate").read_bytes())
    assert "encrypted" in harness.workspace("state").error
    for passphrase, status in (("wrong", "unreadable"), ((CASE / "passphrase.txt").read_text().strip(), "ok")):
        harness.restart(sources=[{"name": "main", "url": str(harness.folder), "passphrases": passphrase}])
        harness.run()
        assert harness.workspace("state").status == status

    analysis = analyses.of_upload(harness.context, (CASE / "plan.tfplan").read_bytes(), harness.workspace("state").id)
    harness.work()
    assert "changes" in queries.analysis(harness.database, analysis).report.evidence


def test_a_source_with_kms_opens_a_state_whose_key_kms_wrapped(watch, aws_environment):
    with mock_aws():
        kms = boto3.Session().client("kms")
        key = kms.generate_data_key(KeyId=kms.create_key()["KeyMetadata"]["KeyId"], KeySpec="AES_256")
        meta, nonce = json.dumps({"ciphertext_blob": base64.b64encode(key["CiphertextBlob"]).decode()}), os.urandom(12)
        envelope = {
            "meta": {"key_provider.aws_kms.main": base64.b64encode(meta.encode()).decode()},
            "encrypted_data": base64.b64encode(
                nonce + AESGCM(key["Plaintext"]).encrypt(nonce, healthy(), None)
            ).decode(),
            "encryption_version": "v0",
        }
        harness = watch()
        harness.write(KEY, json.dumps(envelope).encode())
        assert "KMS" in harness.workspace(KEY).error
        harness.restart(sources=[{"name": "main", "url": str(harness.folder), "kms": True}])
        harness.run()
        assert harness.workspace(KEY).instances == 7
