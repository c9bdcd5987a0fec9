"""`tfknot analyze` and `tfknot explain`."""

import enum
import gc
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import tfknot
from tfknot import render
from tfknot.formats.reader import read_file, read_stream
from tfknot.formats.text import to_text
from tfknot_service.output_formats import Format

PASSPHRASE_VARIABLE = "TFKNOT_PASSPHRASE"
_LIMITS = tfknot.Limits()
_THRESHOLDS = tfknot.Thresholds()
_QUIET_SECONDS = 0.5


class FailOn(enum.StrEnum):
    warning = "warning"
    critical = "critical"


_Config = Annotated[str | None, typer.Option(metavar="DIR", help="The root module's folder, or an archive of it.")]
_Engine = Annotated[
    str | None,
    typer.Option(metavar="NAME@VERSION", help="Model this engine, such as terraform@1.10.3 or opentofu@1.11.5."),
]
_Format = Annotated[Format, typer.Option("--format", help="dot and mermaid draw the loops and chains.")]
_FailOn = Annotated[FailOn | None, typer.Option(help="Exit with 1 if a finding is this severe or worse.")]
_Passphrase = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Holds OpenTofu's encryption passphrase; {PASSPHRASE_VARIABLE} works too."),
]
_Kms = Annotated[bool, typer.Option("--kms", help="Open an OpenTofu-encrypted file through AWS KMS.")]


def analyze(
    artifact: Annotated[
        str, typer.Argument(help="A state, a plan or a folder of .tf files: a path, - or a store's URL.")
    ],
    config: _Config = None,
    engine: _Engine = None,
    replace: Annotated[
        list[str] | None, typer.Option(metavar="ADDR", help="What if this block, instance or module is replaced?")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="ADDR", help="What if it is removed?")] = None,
    update: Annotated[list[str] | None, typer.Option(metavar="ADDR", help="What if it is updated in place?")] = None,
    destroy: Annotated[bool, typer.Option("--destroy", help="What if everything is destroyed?")] = False,
    output: _Format = "text",
    fail_on: _FailOn = None,
    warning_seconds: Annotated[
        float, typer.Option(min=0, help="slow-plan warns from here.")
    ] = _THRESHOLDS.warning_seconds,
    critical_seconds: Annotated[
        float, typer.Option(min=0, help="slow-plan is critical from here.")
    ] = _THRESHOLDS.critical_seconds,
    passphrase_file: _Passphrase = None,
    kms: _Kms = False,
) -> None:
    """Report on a state, a plan or a configuration."""
    with _working() as progress:
        chosen = tfknot.Engine.parse(engine) if engine else None
        load = _loader(progress, _keys(passphrase_file, kms), chosen)
        _check_names(artifact, config)
        source, configuration = load(artifact), None if config is None else load(config)
        progress("Building the graphs")
        report = tfknot.analyze(
            source,
            config=configuration,
            engine=chosen,
            replace=replace or (),
            remove=remove or (),
            update=update or (),
            destroy=destroy,
            thresholds=tfknot.Thresholds(warning_seconds=warning_seconds, critical_seconds=critical_seconds),
        )
    _finish(report, output, fail_on)


def explain(
    log: Annotated[str, typer.Argument(help="The failed run's output: a path, or - to paste it.")],
    plan: Annotated[str | None, typer.Option(metavar="FILE", help="The plan that the run wrote.")] = None,
    state: Annotated[str | None, typer.Option(metavar="FILE", help="The state, where there is no plan.")] = None,
    config: _Config = None,
    engine: _Engine = None,
    output: _Format = "text",
    fail_on: _FailOn = None,
    passphrase_file: _Passphrase = None,
    kms: _Kms = False,
) -> None:
    """Explain an Error: Cycle from the run's log."""
    with _working() as progress:
        chosen = tfknot.Engine.parse(engine) if engine else None
        load = _loader(progress, _keys(passphrase_file, kms), chosen)
        _check_names(log, plan, state, config)
        text = _bytes(log)
        loaded = [None if name is None else load(name) for name in (plan, state, config)]
        progress("Building the graphs")
        report = tfknot.explain(text, plan=loaded[0], state=loaded[1], config=loaded[2], engine=chosen)
    _finish(report, output, fail_on)


def _check_names(*names: str | None) -> None:
    # An unset variable in a CI script must not turn a check off unnoticed.
    if "" in names:
        raise tfknot.InputError("a file's name is empty")
    if names.count("-") > 1:
        raise tfknot.InputError("only one input can come from standard input")


def _keys(passphrase_file: Path | None, kms: bool) -> tfknot.Keys:
    passphrases = [os.environ.get(PASSPHRASE_VARIABLE, "")]
    if passphrase_file:
        passphrases.append(to_text(read_file(passphrase_file, _LIMITS)).rstrip("\r\n"))
    return tfknot.Keys(passphrases=tuple(filter(None, passphrases)), kms_decrypt=_kms_decrypt if kms else None)


def _kms_decrypt(wrapped: bytes, context: dict[str, str]) -> bytes:
    from tfknot_workers.settings import source_settings
    from tfknot_workers.sources import SourceError
    from tfknot_workers.sources.keys import keys_for

    # A source with no settings of its own uses boto3's chain; its location plays no part.
    decrypt = keys_for(source_settings({"url": ".", "kms": True})).kms_decrypt
    assert decrypt is not None
    try:
        return decrypt(wrapped, context)
    except SourceError as error:
        raise tfknot.InputError(str(error)) from None


def _bytes(name: str) -> bytes:
    if name == "-":
        if sys.stdin is None:
            raise tfknot.InputError("standard input is closed")
        if sys.stdin.isatty():
            typer.echo("Paste, then press Enter and Ctrl-D. A terminal cuts long lines: pipe those in.", err=True)
            # Reading in pieces would need a second Ctrl-D.
            return sys.stdin.buffer.read()
        return read_stream(sys.stdin.buffer, _LIMITS)
    if re.match(r"[a-z][a-z0-9+]+://", name):
        from tfknot_workers.sources.fetching import fetch_url

        return fetch_url(name, _LIMITS.size)
    return read_file(Path(name), _LIMITS)


def _loader(
    progress: Callable[[str], None], keys: tfknot.Keys, engine: tfknot.Engine | None
) -> Callable[[str], tfknot.Artifact]:
    def load(name: str) -> tfknot.Artifact:
        label = "standard input" if name == "-" else name
        if name != "-":
            progress(f"Reading {name}")
        source = Path(name) if name != "-" and os.path.exists(name) else _bytes(name)  # noqa: PTH110 - Path.exists raises on a long name
        try:
            return tfknot.read(source, keys=keys, engine=engine)
        except tfknot.EncryptedError as error:
            raise tfknot.InputError(f"{label}: {error} (see --passphrase-file and --kms)") from None
        except tfknot.InputError as error:
            raise tfknot.InputError(f"{label}: {error}") from None

    return load


class _Spinner:
    """Shows what is going on, on a terminal only, and only once the work has lasted a moment."""

    def __init__(self) -> None:
        self._message = ""
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __call__(self, message: str) -> None:
        self._message = render.printable(message)
        if sys.stderr.isatty() and self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        self._done.set()
        if self._thread.ident is not None:
            self._thread.join()

    def _show(self) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(self._message)) as status:
            while not self._done.wait(0.1):
                status.update(Text(self._message))


@contextmanager
def _working() -> Iterator[Callable[[str], None]]:
    spinner = _Spinner()
    # The analysis frees next to nothing before it ends, so looking for garbage only costs time.
    gc.disable()
    try:
        try:
            yield spinner
        finally:
            spinner.stop()
            gc.freeze()
            gc.enable()
    except tfknot.InputError as error:
        _fail(str(error))


def _fail(cause: str) -> NoReturn:
    typer.echo(f"tfknot: {render.printable(cause)}", err=True)
    raise typer.Exit(2) from None


def _finish(report: tfknot.Report, output: Format, fail_on: FailOn | None) -> None:
    try:
        typer.echo(_written(report, output).encode(), nl=False)
    except OSError as error:
        # Python would otherwise try again as it exits, and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may stop early; the findings still decide the exit status.
        if not isinstance(error, BrokenPipeError):
            _fail(f"cannot write the report: {error.strerror}")
    if fail_on and any(finding.reaches(fail_on.value) for finding in report.findings):
        raise typer.Exit(1)


def _written(report: tfknot.Report, output: Format) -> str:
    if output == "text" and sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 140)
        return render.as_text(report, colour=not os.environ.get("NO_COLOR"), width=width)
    return render.FORMATS[output].write(report)
