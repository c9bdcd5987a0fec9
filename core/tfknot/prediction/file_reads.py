"""Data sources whose result follows files in the repository, and so changes while their arguments do not."""

import hashlib
import posixpath

from tfknot.language.environment import Files
from tfknot.language.errors import OutOfReach
from tfknot.language.values import Value

_FILE_ARGUMENTS = {"archive_file": "source_file", "local_file": "filename", "local_sensitive_file": "filename"}
_FOLDER_ARGUMENTS = {"archive_file": "source_dir"}


def digest_of_files(kind: str, configuration: dict[str, Value], files: Files | None) -> bytes | None:
    """None for any other data source, and where its files are not there, as with the output of a build."""
    if files is None or kind not in _FILE_ARGUMENTS:
        return None
    file, folder = configuration.get(_FILE_ARGUMENTS[kind]), configuration.get(_FOLDER_ARGUMENTS.get(kind, ""))
    digest = hashlib.sha256()
    try:
        paths = [posixpath.join(folder, name) for name in sorted(files.walk(folder))] if isinstance(folder, str) else []
        for path in [file] if isinstance(file, str) else paths:
            if (content := files.read(path)) is None:
                return None
            digest.update(hashlib.sha256(path.encode()).digest() + hashlib.sha256(content).digest())
    except OutOfReach:
        return None
    return digest.digest() if isinstance(file, str) or paths else None
