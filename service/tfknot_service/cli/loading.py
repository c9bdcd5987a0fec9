"""Opens the inputs that a command names: paths, URLs and standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import typer

import tfknot
from tfknot.readers.reader import OpenedInput, open_input, open_proposed, read_file, read_stream
from tfknot.text import to_text
from tfknot_connectors.predicting import unit_may_be_unseen
from tfknot_service.cli.options import PASSPHRASE_VARIABLE, ReportOptions

LIMITS = tfknot.Limits()
_TERRAGRUNT_FILES = ("terragrunt.hcl", "terragrunt.stack.hcl")
# Where the local backend, and the S3 backend by default, keep a workspace other than the default one.
_WORKSPACE_IN_PATH = re.compile(r"(?:^|/)(?:terraform\.tfstate\.d|env:)/([^/]+)/")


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
        raise tfknot.InputError("a file's name is empty: is a variable in your script unset?")
    if names.count("-") > 1:
        raise tfknot.InputError("only one input can come from standard input")


def keys_from(options: ReportOptions) -> tfknot.Keys:
    passphrases = [os.environ.get(PASSPHRASE_VARIABLE, "")]
    if options.passphrase_file:
        passphrases.append(to_text(read_file(options.passphrase_file, LIMITS)).rstrip("\r\n"))
    return tfknot.Keys(passphrases=tuple(filter(None, passphrases)), kms_decrypt=_kms_decrypt if options.kms else None)


def _kms_decrypt(wrapped: bytes, context: dict[str, str]) -> bytes:
    from tfknot_connectors.backends import SourceError
    from tfknot_connectors.backends.aws import AwsAccess, AwsClient, kms_decrypt

    try:
        return kms_decrypt(AwsClient(AwsAccess(), "kms"), wrapped, context)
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


def _is_unit(folder: Path) -> bool:
    """The copy in which Terragrunt runs the engine has the unit's file too, but is laid out already."""
    is_copy = ".terragrunt-cache" in folder.resolve().parts
    return not is_copy and any((folder / name).is_file() for name in _TERRAGRUNT_FILES)


def _staged_unit(folder: Path, copies: ExitStack, engine: tfknot.Engine | None) -> tfknot.Checkout:
    from tfknot_connectors.preview.repository import LocalRepository
    from tfknot_connectors.preview.runner import WorkspaceRunner
    from tfknot_connectors.root_settings import RootLayout

    runner = WorkspaceRunner(LocalRepository(folder, os.environ), reads_dependencies=False)
    runner.repository.layout = RootLayout()
    with unit_may_be_unseen(engine):
        return copies.enter_context(runner.opened(runner.selected())).new()


@dataclass(frozen=True, repr=False)
class InputLoader:
    """Opens an input by the name that the command line gives."""

    progress: Callable[[str], None]
    keys: tfknot.Keys = tfknot.Keys()  # noqa: RUF009 - immutable
    engine: tfknot.Engine | None = None
    copies: ExitStack | None = None
    """With this, which removes them at its end, a Terragrunt unit is read from a copy laid out for the engine."""

    def __call__(
        self, name: str, lender: OpenedInput | None = None, *, as_configuration: bool = False, is_proposed: bool = False
    ) -> OpenedInput:
        label = label_of(name)
        if name != "-":
            self.progress(f"Reading {label}")
        is_on_disk = name != "-" and os.path.exists(name)  # noqa: PTH110 - Path.exists raises on a long name
        copies = self.copies if is_on_disk and _is_unit(Path(name)) else None
        copy = _staged_unit(Path(name), copies, self.engine) if copies else None
        source = copy or (checkout_at(name) if is_on_disk else bytes_of(name))
        with naming(label):
            read = open_proposed if is_proposed else open_input
            opened = read(source, keys=self.keys, engine=self.engine, lender=lender, as_configuration=as_configuration)
        # A patch to the copy would be of no use.
        return replace(opened, folder=None) if copy else opened


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Puts the name of an input before its errors."""
    try:
        yield
    except tfknot.EncryptedError as error:
        raise tfknot.InputError(f"{label}: {error} (see --passphrase-file and --kms)") from None
    except tfknot.InputError as error:
        raise tfknot.InputError(f"{label}: {error}", code=error.code) from None
