"""Short hashes that serve as ids, and that show whether something has changed."""

import hashlib


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def object_id(source: str, key: str) -> str:
    """Also the id of the workspace or plan that the object holds."""
    return digest(f"{source}\0{key}".encode())[:20]
