"""Opens the inputs that a command names: paths, URLs and standard input."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import typer

import tfknot
from tfknot.readers.reader import OpenedInput, open_input, open_proposed, read_file, read_stream
from tfknot.text import to_text
from tfknot_service.cli.options import PASSPHRASE_VARIABLE

LIMITS = tfknot.Limits()
_TERRAGRUNT_FILES = ("terragrunt.hcl", "terragrunt.stack.hcl")
# Where the local backend, and the S3 backend by default, keep a workspace other than the default one.
_WORKSPACE_IN_PATH = re.compile(r"(?:^|/)(?:terraform\.tfstate\.d|env:)/([^/]+)/")


class InputLoader(Protocol):
    """Opens an input by the name that the command line gives."""

    def __call__(
        self, name: str, lender: OpenedInput | None = None, *, as_configuration: bool = False, is_proposed: bool = False
    ) -> OpenedInput: ...


def workspace_of(state: str) -> str | None:
    return match[1] if (match := _WORKSPACE_IN_PATH.search(state)) else None


def label_of(name: str) -> str:
    """A URL is shown without its user and its query, which can hold a token."""
    if name == "-":
        return "standard input"
    return re.sub(r"://[^/]*@", "://", name.partition("?")[0]) if "://" in name else name


def check_names(*names: str | None) -> None:
    # An unset variable in a CI script must not turn a check off unnoticed.
    if "" in names:
        raise tfknot.InputError("a file's name is empty")
    if names.count("-") > 1:
        raise tfknot.InputError("only one input can come from standard input")


def keys_from(passphrase_file: Path | None, kms: bool) -> tfknot.Keys:
    passphrases = [os.environ.get(PASSPHRASE_VARIABLE, "")]
    if passphrase_file:
        passphrases.append(to_text(read_file(passphrase_file, LIMITS)).rstrip("\r\n"))
    return tfknot.Keys(passphrases=tuple(filter(None, passphrases)), kms_decrypt=_kms_decrypt if kms else None)


def _kms_decrypt(wrapped: bytes, context: dict[str, str]) -> bytes:
    from tfknot_connectors.backends import SourceError
    from tfknot_connectors.backends.stores import source_settings

    # A source with no settings of its own uses boto3's chain; its location plays no part.
    decrypt = source_settings({"url": ".", "kms": True}).decryption_keys().kms_decrypt
    assert decrypt is not None
    try:
        return decrypt(wrapped, context)
    except SourceError as error:
        raise tfknot.InputError(str(error)) from None


def bytes_of(name: str) -> bytes:
    if name == "-":
        if sys.stdin is None:
            raise tfknot.InputError("standard input is closed")
        if sys.stdin.isatty():
            typer.echo("Paste, then press Enter and Ctrl-D. A terminal cuts long lines: pipe those in.", err=True)
            # Reading in pieces would need a second Ctrl-D.
            return sys.stdin.buffer.read()
        return read_stream(sys.stdin.buffer, LIMITS)
    if re.match(r"[a-z][a-z0-9+]+://", name):
        from tfknot_connectors.backends.fetching import fetch_url

        return fetch_url(name, LIMITS.size)
    return read_file(Path(name), LIMITS)


def checkout_at(name: str) -> tfknot.Checkout:
    return tfknot.Checkout(Path(name), data_folder=os.environ.get("TF_DATA_DIR"))


def _is_terragrunts(folder: Path) -> bool:
    """The copy in which Terragrunt runs the engine has the unit's file too, but is laid out already."""
    is_copy = ".terragrunt-cache" in folder.resolve().parts
    return not is_copy and any((folder / name).is_file() for name in _TERRAGRUNT_FILES)


def _staged_unit(folder: Path, keys: tfknot.Keys, copies: ExitStack) -> tfknot.Checkout:
    from tfknot_connectors.preview.local import LocalRoot
    from tfknot_connectors.preview.surroundings import user_modules

    modules = user_modules((), os.environ)
    return copies.enter_context(LocalRoot(folder, os.environ, keys, modules, reads_dependencies=False)).new()


def loader(
    progress: Callable[[str], None], keys: tfknot.Keys, engine: tfknot.Engine | None, copies: ExitStack | None = None
) -> InputLoader:
    """With `copies`, which removes them at its end, a Terragrunt unit is read from a copy laid out for the engine."""

    def load(
        name: str, lender: OpenedInput | None = None, *, as_configuration: bool = False, is_proposed: bool = False
    ) -> OpenedInput:
        label = label_of(name)
        if name != "-":
            progress(f"Reading {label}")
        is_on_disk = name != "-" and os.path.exists(name)  # noqa: PTH110 - Path.exists raises on a long name
        source = checkout_at(name) if is_on_disk else bytes_of(name)
        is_unit = is_on_disk and _is_terragrunts(Path(name))
        if copies and is_unit:
            source = _staged_unit(Path(name), keys, copies)
        try:
            read = open_proposed if is_proposed else open_input
            opened = read(source, keys=keys, engine=engine, lender=lender, as_configuration=as_configuration)
            # A patch to the copy would be of no use.
            return replace(opened, folder=None) if copies and is_unit else opened
        except tfknot.EncryptedError as error:
            raise tfknot.InputError(f"{label}: {error} (see --passphrase-file and --kms)") from None
        except tfknot.InputError as error:
            raise tfknot.InputError(f"{label}: {error}", code=error.code) from None

    return load
