"""`serve`, `worker` and `check`. Each imports in its body, so that `analyze` starts without the service's libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tfknot_service.cli.options import Sources


@contextmanager
def _settings_errors() -> Iterator[None]:
    from tfknot_workers.settings import SettingsError

    try:
        yield
    except SettingsError as error:
        for line in str(error).splitlines():
            typer.echo(f"tfknot: {line}", err=True)
        raise typer.Exit(2) from None


def serve(
    sources: Sources = None,
    demo: Annotated[bool, typer.Option("--demo", help="Watch a sample fleet, and print what Slack would get.")] = False,
) -> None:
    """Run the service. It watches states, serves the pages and the API, and sends alerts."""
    if not demo:
        # The start makes much that lasts and little garbage. `server.run` turns this on again.
        gc.disable()
    from tfknot_service import server
    from tfknot_workers.context import Context
    from tfknot_workers.logs import configure_logging, log
    from tfknot_workers.settings import SettingsError, load_settings

    with _settings_errors():
        if demo and sources:
            raise SettingsError("--demo brings its own source; leave out the others")
        listener, settings = server.listen(load_settings(sources or ()))
        with listener:
            if demo:
                from tfknot_service.demo import run_demo

                run_demo(settings, listener)
                return
            configure_logging(settings)
            if not settings.sources:
                log.warning("no source is configured, so only uploads are analysed; try `tfknot serve s3://BUCKET`")
            context = Context(settings)
            server.prepare(context.database)
            server.run(context, listener)


def worker() -> None:
    """Run jobs as a Celery worker. Give it the same settings as `serve`, whose sources it finds by itself."""
    from tfknot_service import server
    from tfknot_workers.db.database import Database
    from tfknot_workers.logs import configure_logging
    from tfknot_workers.queues.broker import run_worker
    from tfknot_workers.settings import SettingsError, load_settings

    with _settings_errors():
        settings = load_settings()
        if not settings.broker_url:
            raise SettingsError("a worker needs TFKNOT_BROKER_URL; without a broker, `serve` runs the jobs itself")
        configure_logging(settings)
        database = Database(settings)
        server.prepare(database)
        database.close()
    raise typer.Exit(run_worker(settings))


def check(sources: Sources = None) -> None:
    """Test the service's settings and connections. Some alert receivers get a test message."""
    from tfknot_service.checks import run_checks
    from tfknot_workers.settings import load_settings

    with _settings_errors():
        settings = load_settings(sources or ())
    failed = False
    for result in run_checks(settings):
        line = f"{result.status:<5} {result.subject}: {result.text}"
        typer.echo("".join(character if character.isprintable() else "?" for character in line))
        failed |= result.status == "FAIL"
    raise typer.Exit(int(failed))


COMMANDS = (serve, worker, check)
