"""`tfknot learn`, the one command that starts a provider. What it needs is imported on use."""

import gc
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import tfknot
from tfknot import render
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli.options import Many
from tfknot_service.cli.terminal import fail, tell, working, write


def learn(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module in which init has run.")] = Path(),
    provider: Annotated[Many, Option(metavar="SOURCE", help="Only this provider, even if tfknot knows it.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the results here, and not to the cache.")] = None,
) -> None:
    """Measure the providers that tfknot does not know. It finds out which arguments force a replacement."""
    if not find_spec("grpc"):
        fail("learn needs grpcio to talk to providers: pip install 'tfknot[learn]'")
    from tfknot_connectors.learning.learn import chosen_packages, covering_version, learn_package

    tables, has_failed = out or learnt_tables(os.environ), False
    with working():
        packages = chosen_packages(folder, os.environ.get("TF_DATA_DIR") or ".terraform", provider or ())
    for package in packages:
        name = f"{package.source} {package.version}"
        with working() as progress:
            # Unlike an analysis, this can run for minutes and leaves garbage all the while.
            gc.enable()
            try:
                if not provider and (version := covering_version(package, tables)):
                    result = f"covered by the table for {version}"
                else:
                    result = learn_package(package, tables, progress)
            except tfknot.InputError as error:
                tell(f"{name}: {error}")
                has_failed = True
                continue
        write(render.printable(f"{name}: {result}") + "\n")
    if has_failed:
        raise typer.Exit(2)
