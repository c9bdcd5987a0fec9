"""Data sources whose result follows files in the repository, and so changes while their arguments do not."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import product

from tfknot.errors import LimitError
from tfknot.hcl.scanner import composed
from tfknot.lang.environment import FileAccess
from tfknot.lang.errors import OutOfReach, TooLargeToRead
from tfknot.lang.functions.encodings import to_base64
from tfknot.lang.functions.hashes import HASHES
from tfknot.lang.values import Value

_PATH_ARGUMENTS = {
    "archive_file": ("source_file", "source_dir"),
    "external": ("program", "query", "working_dir"),
    "helm_template": ("chart",),
    "jsonnet_file": ("source",),
    "local_command": ("command", "arguments", "working_directory"),
    "local_file": ("filename",),
    "local_sensitive_file": ("filename",),
    "kubectl_filename_list": ("pattern",),
    "kubectl_path_documents": ("pattern",),
    "kustomization_build": ("path",),
    "kustomization_overlay": ("resources", "components"),
    "sops_file": ("source_file",),
}
NEED_THEIR_PATH = ("archive_file", "local_file", "local_sensitive_file")
"""They read the one path that they are given, and fail without it."""
MISSING = b""
"""The digest of a path where nothing is."""
_WORD = re.compile(r"[\w./-]+")
_LONGEST_SCRIPT = 20_000
_PATTERN = re.compile(r"(^|/)[^/]*[*?].*", re.DOTALL)
"""The part of a glob that follows its folder."""
_NOT_INPUT = re.compile(r"(^|/)(\.terraform|\.git|__pycache__/)|\.(tf|tofu|tfvars|tfstate|tfplan)(\.|$)")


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


def digests_of_inputs(kind: str, configuration: dict[str, Value], files: FileAccess | None) -> dict[str, bytes]:
    """By path, each file and folder of the repository that the data source may read."""
    if files is None or kind not in _PATH_ARGUMENTS:
        return {}
    texts = list(strings_in(tuple(configuration.get(name) for name in _PATH_ARGUMENTS[kind])))
    if kind in NEED_THEIR_PATH:
        left_out = tuple(f"{name}/" for name in strings_in(configuration.get("excludes")))
        return _digests(texts, files, lambda name: not f"{name}/".startswith(left_out))
    start = configuration.get("working_dir") or configuration.get("working_directory")
    start = start if isinstance(start, str) else ""
    # A shell command has its paths among other words.
    named = {posixpath.normpath(posixpath.join(start, word)) for text in texts for word in (text, *_words(text))}
    paths = {_PATTERN.sub("", path) or "." for path in named}
    # A program is often told where the root module is only so that it can find the other paths that it is given.
    roots = paths & {".", files.root}
    others = [path for path in paths - roots if ".terraform" not in path.split("/")]
    found = _digests(others, files, _may_be_input)
    if any(found.get(posixpath.normpath(text)) for text in strings_in(configuration.get("query"))):
        return found
    scripts = [path for path, digest in found.items() if digest and kind in ("external", "local_command")]
    opened = {path for script in scripts for path in _named_in(script, start, files)}
    return found | _digests(roots | opened, files, _may_be_input)


def _words(text: str) -> set[str]:
    return {word for word in _WORD.findall(text) if word.strip("./")}


def _named_in(script: str, working_folder: str, files: FileAccess) -> Iterator[str]:
    """The paths that a program may open by itself, from where it runs or from where it is."""
    with suppress(OutOfReach, TooLargeToRead):
        text = (files.read(script) or b"")[:_LONGEST_SCRIPT].decode(errors="replace")
        for word, folder in product(_words(text), {working_folder, posixpath.dirname(script)}):
            # What a variable holds, as in "$HERE/version", is taken for one of these folders.
            for path in {word.lstrip("/"), word.partition("/")[2]} - {""}:
                yield posixpath.normpath(posixpath.join(folder, path))


def strings_in(value: object) -> Iterator[str]:
    """The strings in a value, and in any JSON that it holds."""
    if isinstance(value, (dict, tuple, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            yield from strings_in(json.loads(value))
    elif isinstance(value, str) and value:
        yield value


def _may_be_input(name: str) -> bool:
    return not _NOT_INPUT.search(name)


def _digests(paths: Iterable[str], files: FileAccess, counts: Callable[[str], bool]) -> dict[str, bytes]:
    return {path: digest for path in paths if (digest := digest_of(path, files, counts)) is not None}


def digest_of(path: str, files: FileAccess, counts: Callable[[str], bool] = bool) -> bytes | None:
    """Of a file, or of the files below a folder. None where the path is out of reach."""
    digest = hashlib.sha256()
    try:
        below = [posixpath.join(path, name) for name in sorted(files.walk(path)) if counts(name)]
        for each in below or [path]:
            if (content := files.read(each)) is None:
                return MISSING
            digest.update(hashlib.sha256(each.encode()).digest() + hashlib.sha256(content).digest())
    except (TooLargeToRead, LimitError):
        # The change may have edited that file, so the digest must not equal the base's.
        return os.urandom(digest.digest_size)
    except OutOfReach:
        return None
    return digest.digest()
