"""Data sources whose result follows files in the repository, and so changes while their arguments do not."""

import hashlib
import os
import posixpath

from tfknot.hcl.scanner import composed
from tfknot.lang.environment import FileAccess
from tfknot.lang.errors import OutOfReach, TooLargeToRead
from tfknot.lang.functions.encodings import to_base64
from tfknot.lang.functions.hashes import HASHES
from tfknot.lang.values import Value


def read_local_file(kind: str, configuration: dict[str, Value], files: FileAccess | None) -> dict[str, Value] | None:
    """None for any other data source, and where its file is not there, as with the output of a build."""
    path = configuration.get("filename")
    if files is None or kind not in ("local_file", "local_sensitive_file") or not isinstance(path, str):
        return None
    try:
        content = files.read(path)
    except OutOfReach:
        return None
    if content is None:
        return None
    digests = {f"content_{name}": digest(content) for name, digest in HASHES.items()}
    return {
        "id": digests["content_sha1"],
        "filename": path,
        "content": composed(content.decode(errors="replace")),
        "content_base64": to_base64(content),
        **digests,
    }


def digest_of_archive(kind: str, configuration: dict[str, Value], files: FileAccess | None) -> bytes | None:
    """Stands for an `archive_file`, whose bytes only Go's compressor can write. None where its files are not there."""
    if files is None or kind != "archive_file":
        return None
    file, folder = configuration.get("source_file"), configuration.get("source_dir")
    digest = hashlib.sha256()
    try:
        paths = [posixpath.join(folder, name) for name in sorted(files.walk(folder))] if isinstance(folder, str) else []
        for path in [file] if isinstance(file, str) else paths:
            if (content := files.read(path)) is None:
                return None
            digest.update(hashlib.sha256(path.encode()).digest() + hashlib.sha256(content).digest())
    except TooLargeToRead:
        # The change may have edited that file, so the digest must not equal the base's.
        return os.urandom(digest.digest_size)
    except OutOfReach:
        return None
    return digest.digest() if isinstance(file, str) or paths else None
