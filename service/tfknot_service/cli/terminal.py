"""A command's progress, its output streams and its failure."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

import tfknot
from tfknot import render

_QUIET_SECONDS = 0.5
# A process that is forked while this thread imports a module would wait for that import for ever.
_importing = threading.Lock()
if sys.platform == "linux":
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Gives the function that says what is going on. Bad input within the block ends the command."""
    message, done = "", threading.Event()

    def progress(text: str) -> None:
        nonlocal message
        message = render.printable(text)
        if sys.stderr.isatty() and spinner.ident is None:
            spinner.start()

    spinner = threading.Thread(target=_spin, args=(lambda: message, done), daemon=True)
    # The analysis frees next to nothing before it ends, so looking for garbage only costs time.
    gc.disable()
    try:
        try:
            yield progress
        finally:
            done.set()
            if spinner.ident is not None:
                spinner.join()
            gc.freeze()
            gc.enable()
    except tfknot.InputError as error:
        fail(error.with_advice("terminal"))


def _spin(message: Callable[[], str], done: threading.Event) -> None:
    """Only once the work has lasted a moment."""
    if done.wait(_QUIET_SECONDS):
        return
    with _importing:
        from rich.console import Console
        from rich.text import Text

        spinner = Console(stderr=True).status(Text(message()))
    with spinner as status:
        while not done.wait(0.1):
            status.update(Text(message()))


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
