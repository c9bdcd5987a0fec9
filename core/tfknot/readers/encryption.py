"""Opens the envelope that OpenTofu puts around an encrypted state or plan."""

import hashlib
from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from tfknot.errors import EncryptedError
from tfknot.options import Keys

# OpenTofu's default is 600,000 iterations. The file chooses the work, so all of its entries share one bound.
MOST_ITERATIONS = 10_000_000
MOST_KEY_PROVIDERS = 8

_T = TypeVar("_T")
_NONCE_SIZE, _TAG_SIZE = 12, 16
_AES_KEY_SIZES = (16, 24, 32)
_LONGEST_SALT = 1024
_LONGEST_WRAPPED_KEY = 6144
_OTHER_WAY = "or give tfknot the output of `tofu state pull` or `tofu show -json`"


class _Envelope(Struct):
    encrypted_data: bytes
    encryption_version: str
    meta: dict[str, bytes | None] | None = None


class _Derivation(Struct):
    salt: bytes
    iterations: int
    hash_function: Literal["sha256", "sha512"]
    key_length: int


class _WrappedKey(Struct):
    ciphertext_blob: bytes
    encryption_context: dict[str, str] | None = None


def decrypt(data: bytes, keys: Keys) -> bytes:
    """The plain state or plan. No message repeats anything from the file or from `keys`."""
    envelope = _decode(data, _Envelope)
    if envelope is None or len(envelope.encrypted_data) < _NONCE_SIZE + _TAG_SIZE:
        raise EncryptedError("this looks like a file that OpenTofu encrypted, but its envelope is damaged")
    if envelope.encryption_version != "v0":
        raise EncryptedError(f"OpenTofu encrypted this file in a newer format: upgrade tfknot, {_OTHER_WAY}")
    derivations, wrapped_keys = _key_providers(envelope)
    for key in _candidates(derivations, wrapped_keys, keys):
        if len(key) in _AES_KEY_SIZES and (plain := _open(envelope.encrypted_data, key)) is not None:
            return plain
    raise EncryptedError(_what_to_supply(derivations, wrapped_keys, keys))


def _decode(data: bytes, shape: type[_T]) -> _T | None:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None


def _key_providers(envelope: _Envelope) -> tuple[list[_Derivation], list[_WrappedKey]]:
    """`encrypted_metadata_alias` can give an entry any name, so its fields tell which provider wrote it."""
    entries = {name: entry for name, entry in (envelope.meta or {}).items() if entry}
    if len(entries) > MOST_KEY_PROVIDERS:
        raise EncryptedError(f"this encrypted file names more than {MOST_KEY_PROVIDERS} key providers")
    derivations = [found for entry in entries.values() if (found := _decode(entry, _Derivation))]
    if sum(derivation.iterations for derivation in derivations) > MOST_ITERATIONS:
        raise EncryptedError(f"this encrypted file asks for more than {MOST_ITERATIONS:,} PBKDF2 iterations")
    if any(d.iterations < 1 or d.key_length not in _AES_KEY_SIZES or len(d.salt) > _LONGEST_SALT for d in derivations):
        raise EncryptedError("this encrypted file has PBKDF2 settings that give no AES key")
    wrapped_keys = [
        wrapped
        for name, entry in entries.items()
        if not name.startswith("key_provider.") or name.startswith("key_provider.aws_kms.")
        if (wrapped := _decode(entry, _WrappedKey)) and 0 < len(wrapped.ciphertext_blob) <= _LONGEST_WRAPPED_KEY
    ]
    return derivations, wrapped_keys


def _candidates(derivations: list[_Derivation], wrapped_keys: list[_WrappedKey], keys: Keys) -> Iterator[bytes]:
    for passphrase in keys.passphrases:
        for derivation in derivations:
            yield _derive(passphrase.encode(errors="surrogateescape"), derivation)
    if keys.kms_decrypt is not None:
        for wrapped in wrapped_keys:
            # Its errors pass through: only the caller can tell a denial from an outage that is worth a retry.
            key = keys.kms_decrypt(wrapped.ciphertext_blob, wrapped.encryption_context or {})
            yield key
            # PBKDF2's `chain` setting takes another provider's key as the passphrase.
            yield from (_derive(key, derivation) for derivation in derivations)


def _derive(secret: bytes, settings: _Derivation) -> bytes:
    return hashlib.pbkdf2_hmac(settings.hash_function, secret, settings.salt, settings.iterations, settings.key_length)


def _open(sealed: bytes, key: bytes) -> bytes | None:
    # Imported here because it slows every start of the command line, and few files need it.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], None)
    except InvalidTag:
        return None


def _what_to_supply(derivations: list[_Derivation], wrapped_keys: list[_WrappedKey], keys: Keys) -> str:
    if wrapped_keys and keys.kms_decrypt is None:
        return f"OpenTofu encrypted this file with AWS KMS: allow tfknot kms:Decrypt on that key, {_OTHER_WAY}"
    if wrapped_keys:
        return f"the data key from AWS KMS does not open this encrypted file: check that it is whole, {_OTHER_WAY}"
    if derivations and not keys.passphrases:
        return f"OpenTofu encrypted this file with a passphrase: supply that passphrase, {_OTHER_WAY}"
    if derivations:
        return f"no passphrase that was given opens this encrypted file: supply the one that wrote it, {_OTHER_WAY}"
    return (
        "OpenTofu encrypted this file with a key provider other than pbkdf2 and aws_kms, which are the ones that "
        "tfknot reads: give it the output of `tofu state pull` or `tofu show -json`"
    )
