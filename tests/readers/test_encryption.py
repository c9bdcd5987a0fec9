import base64
import hashlib
import json
import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tfknot.errors import EncryptedError
from tfknot.options import Keys
from tfknot.readers.encryption import MOST_ITERATIONS, decrypt

CASE = Path(__file__).parents[1] / "cases" / "encrypted"
PASSPHRASE = (CASE / "passphrase.txt").read_text().strip()
DATA_KEY = b"k" * 32


def encoded(data):
    return base64.b64encode(data).decode()


def envelope(key, meta, **fields):
    nonce = os.urandom(12)
    document = {
        "meta": {name: encoded(json.dumps(entry).encode()) for name, entry in meta.items()},
        "encrypted_data": encoded(nonce + AESGCM(key).encrypt(nonce, b"plain", None)),
        "encryption_version": "v0",
    }
    return json.dumps(document | fields).encode()


def derivation(**changes):
    return {"salt": encoded(b"salt"), "iterations": 10, "hash_function": "sha256", "key_length": 16} | changes


def derived(secret):
    return hashlib.pbkdf2_hmac("sha256", secret, b"salt", 10, 16)


@pytest.mark.parametrize(
    ("sealed", "plain"), [("terraform.tfstate", "decrypted.tfstate"), ("plan.tfplan", "decrypted.tfplan")]
)
def test_a_passphrase_opens_what_opentofu_wrote(sealed, plain):
    assert decrypt((CASE / sealed).read_bytes(), Keys(passphrases=(PASSPHRASE,))) == (CASE / plain).read_bytes()


def test_each_passphrase_is_tried_whatever_the_metadata_is_called():
    sealed = envelope(derived("neü".encode()), {"an-alias": derivation()})
    assert decrypt(sealed, Keys(passphrases=("old", "neü"))) == b"plain"


def test_without_a_key_the_message_says_what_to_supply():
    with pytest.raises(EncryptedError, match="supply that passphrase"):
        decrypt((CASE / "terraform.tfstate").read_bytes(), Keys())
    with pytest.raises(EncryptedError, match="kms:Decrypt"):
        decrypt(envelope(DATA_KEY, {"key_provider.aws_kms.main": {"ciphertext_blob": encoded(b"blob")}}), Keys())
    with pytest.raises(EncryptedError, match="other than pbkdf2 and aws_kms"):
        decrypt(envelope(DATA_KEY, {"key_provider.gcp_kms.main": {"ciphertext": encoded(b"blob")}}), Keys())


def test_a_wrong_passphrase_is_not_repeated():
    with pytest.raises(EncryptedError, match="no passphrase that was given") as refusal:
        decrypt(envelope(derived(b"right"), {"key_provider.pbkdf2.main": derivation()}), Keys(passphrases=("CANARY",)))
    assert "CANARY" not in str(refusal.value)


@pytest.mark.parametrize("context", [{}, {"team": "shop"}])
def test_kms_gets_the_wrapped_key_and_its_context(context):
    entry = {"ciphertext_blob": encoded(b"blob")} | ({"encryption_context": context} if context else {})
    keys = Keys(kms_decrypt=lambda *asked: DATA_KEY if asked == (b"blob", context) else b"")
    assert decrypt(envelope(DATA_KEY, {"key_provider.aws_kms.main": entry}), keys) == b"plain"


def test_a_key_from_kms_can_be_chained_into_pbkdf2():
    meta = {"key_provider.aws_kms.a": {"ciphertext_blob": encoded(b"blob")}, "key_provider.pbkdf2.b": derivation()}
    assert decrypt(envelope(derived(DATA_KEY), meta), Keys(kms_decrypt=lambda *_: DATA_KEY)) == b"plain"


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        ({"a": derivation(iterations=10**12)}, "iterations"),
        ({name: derivation(iterations=MOST_ITERATIONS) for name in "ab"}, "iterations"),
        ({"a": derivation(iterations=10**12), "b": derivation(iterations=-(10**12))}, "no AES key"),
        ({"a": derivation(key_length=10**9)}, "no AES key"),
        ({str(number): derivation() for number in range(9)}, "key providers"),
    ],
)
def test_a_file_cannot_ask_for_unbounded_work(meta, cause):
    with pytest.raises(EncryptedError, match=cause):
        decrypt(envelope(DATA_KEY, meta), Keys(passphrases=("any",)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"encrypted_data": "CANARY!"}, "damaged"),
        ({"encrypted_data": encoded(b"short")}, "damaged"),
        ({"encryption_version": "CANARY"}, "newer format"),
    ],
)
def test_a_broken_envelope_is_refused_with_its_cause(fields, cause):
    with pytest.raises(EncryptedError, match=cause) as refusal:
        decrypt(envelope(DATA_KEY, {}, **fields), Keys())
    assert "CANARY" not in str(refusal.value)
