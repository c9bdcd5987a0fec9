"""Progress, output and exit status of a command."""

import gc
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import typer

import tfknot
from tfknot import render
from tfknot_service.cli.options import AnalysisOptions
from tfknot_service.cli.surroundings import site_of

_QUIET_SECONDS = 0.5
# A process that is forked while this thread imports a module would wait for that import for ever.
_importing = threading.Lock()
if sys.platform == "linux":
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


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
        with _importing:
            from rich.console import Console
            from rich.text import Text

            spinner = Console(stderr=True).status(Text(self._message))
        with spinner as status:
            while not self._done.wait(0.1):
                status.update(Text(self._message))


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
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
        fail(error.with_advice("terminal"))


def tell(text: str) -> None:
    typer.echo(f"tfknot: {render.printable(text)}", err=True)


def fail(cause: str) -> NoReturn:
    tell(cause)
    raise typer.Exit(2) from None


def write(text: str) -> None:
    try:
        typer.echo(text.encode(), nl=False)
    except OSError as error:
        # Python would otherwise try again as it exits, and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may stop early; the findings still decide the exit status.
        if not isinstance(error, BrokenPipeError):
            fail(f"cannot write the report: {error.strerror}")


def finish(report: tfknot.Report, options: AnalysisOptions, folder: Path | None) -> None:
    """`folder` is the root module's."""
    if options.output == "text":
        colour, width = text_style()
        write(render.as_text(report, colour=colour, width=width, verbose=options.verbose))
    elif options.output == "markdown":
        write(render.as_markdown(report, verbose=options.verbose))
    else:
        write(render.FORMATS[options.output].written(report, site_of(folder)))
    check([("", report)], options)


def check(reports: Sequence[tuple[str, tfknot.Report | str]], options: AnalysisOptions) -> None:
    """Exits with 1 if a finding reaches `--fail-on`, or else with 2 if something was not seen.

    Each report comes with the words that say which workspace it is of. A text says why there is no report.
    """
    if not (severity := options.fail_on):
        return
    if any(not isinstance(report, str) and report.fails(severity) for _, report in reports):
        raise typer.Exit(1)
    for where, report in () if options.allow_gaps else reports:
        if causes := [report] if isinstance(report, str) else [gap.message for gap in report.blockers(severity).unseen]:
            cause = causes[0].removesuffix(".")
            fail(f"the check could not see the whole change. {where}{cause}. With --allow-gaps it passes anyway.")


def text_style() -> tuple[bool, int]:
    """Whether to use colour, and the width."""
    if not sys.stdout.isatty():
        return False, 120
    return not os.environ.get("NO_COLOR"), min(shutil.get_terminal_size().columns, 140)
