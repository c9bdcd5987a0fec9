"""Hashes, identifiers and decryption."""

import hashlib
import uuid
from collections.abc import Callable

from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.encodings import from_base64, to_base64, utf8_text
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.types import NUMBER, STRING
from tfknot.lang.values import Unknown, Value

_NAMESPACES = {name: getattr(uuid, f"NAMESPACE_{name.upper()}") for name in ("dns", "url", "oid", "x500")}


def _hasher(algorithm: str, spell: Callable[[bytes], str]) -> Callable[[bytes], str]:
    return lambda data: spell(hashlib.new(algorithm, data, usedforsecurity=False).digest())


HASHES = {
    **{algorithm: _hasher(algorithm, bytes.hex) for algorithm in ("md5", "sha1", "sha256", "sha512")},
    **{f"base64{algorithm}": _hasher(algorithm, to_base64) for algorithm in ("sha256", "sha512")},
}


def _of_text(digest: Callable[[bytes], str]) -> Callable[[str], str]:
    return lambda text: digest(text.encode(errors="replace"))


for _name, _digest in HASHES.items():
    builtin(_name, STRING, returns=STRING)(_of_text(_digest))


@builtin("uuid", needs="nothing")
@builtin("timestamp", needs="nothing")
@builtin("bcrypt", STRING, rest=NUMBER, needs="nothing")
def _new_each_time(*_arguments: Value) -> Value:
    return Unknown(STRING, not_null=True)


@builtin("uuidv5", STRING, STRING, returns=STRING)
def _uuidv5(namespace: str, name: str) -> str:
    try:
        return str(uuid.uuid5(_NAMESPACES.get(namespace) or uuid.UUID(namespace), name))
    except ValueError:
        raise EvaluationError("the namespace is not dns, url, oid, x500 or a UUID") from None


@builtin("rsadecrypt", STRING, STRING, returns=STRING, takes_environment=True)
def _rsadecrypt(environment: Environment, ciphertext: str, key_text: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    data = from_base64(ciphertext)
    # Checking a key takes time that grows with the cube of its length.
    environment.budget.spend(len(key_text) ** 3 // 100_000)
    load = serialization.load_ssh_private_key if "OPENSSH" in key_text else serialization.load_pem_private_key
    try:
        key = load(key_text.encode(), None)
        if not isinstance(key, rsa.RSAPrivateKey):
            raise TypeError
        return utf8_text(key.decrypt(data, padding.PKCS1v15()))
    except UnsupportedAlgorithm:
        raise NotUnderstoodError from None
    except (ValueError, TypeError):
        raise EvaluationError("the key is not an RSA key that opens the ciphertext") from None
