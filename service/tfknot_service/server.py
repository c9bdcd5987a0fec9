"""Starts and stops the service."""

import gc
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from types import FrameType

from tfknot_workers import isolation
from tfknot_workers.alerts.receivers.base import Receiver
from tfknot_workers.context import Context
from tfknot_workers.db.database import UNAVAILABLE, Database, DatabaseError, cause
from tfknot_workers.logs import log
from tfknot_workers.settings import Settings, SettingsError
from tfknot_workers.settings.serving import is_loopback
from tfknot_workers.watcher import Watcher

_DATABASE_PATIENCE = 30
_STOP_PATIENCE = 9


def serving_problems(settings: Settings) -> Iterator[str]:
    """What is wrong for `serve` alone: a worker needs no token."""
    if not (settings.api_token or settings.allow_unauthenticated or is_loopback(settings.address[0])):
        yield (
            f"{settings.listen} can be reached from other machines: set TFKNOT_API_TOKEN, "
            "or TFKNOT_ALLOW_UNAUTHENTICATED=true if something in front of tfknot guards it"
        )
    for receiver in settings.all_receivers().values():
        try:
            receiver.open(settings)
        except ValueError as error:
            yield str(error)


def listen(settings: Settings) -> tuple[socket.socket, Settings]:
    """Bind before any other work, so that a taken port is told at once. Port 0 becomes the one that was given."""
    if problems := "\n".join(serving_problems(settings)):
        raise SettingsError(problems)
    host, _ = settings.address
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(settings.address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise SettingsError(f"cannot listen on {settings.listen}: {error.strerror}; set TFKNOT_LISTEN") from None
    # Inherited by each connection. Without it, an answer on a kept-alive connection can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, settings.model_copy(update={"listen": f"{host}:{listener.getsockname()[1]}"})


def prepare(database: Database) -> None:
    """Migrate, waiting a while for a database that is still starting."""
    deadline = time.monotonic() + _DATABASE_PATIENCE
    while True:
        try:
            database.migrate()
            return
        except DatabaseError as error:
            if not isinstance(error, UNAVAILABLE) or time.monotonic() > deadline:
                raise SettingsError(f"cannot use the database: {cause(error)}") from None
            log.warning("waiting for the database", cause=cause(error))
            time.sleep(1)


def run(context: Context, listener: socket.socket, receivers: Mapping[str, Receiver] | None = None) -> None:
    """Until SIGTERM or Ctrl-C."""
    watcher = Watcher(context, receivers)
    stop_asked = threading.Event()
    # uvicorn takes these over while it runs, and raises the signal again when it has stopped.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop_asked.set())
    try:
        # First, so that the job processes are forked before there is a thread or a web framework to copy.
        watcher.start()
        threading.Thread(target=_exit_if_stuck, args=[stop_asked], daemon=True).start()
        import uvicorn

        from tfknot_service.app import create_app

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                stop_asked.set()
                super().handle_exit(sig, frame)

        config = uvicorn.Config(
            create_app(context), log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=3
        )
        gc.freeze()
        gc.enable()
        log.info("serving", url=f"{context.settings.base_url}/", sources=len(context.settings.sources))
        if not stop_asked.is_set():
            Server(config).run([listener])
    finally:
        isolation.stop_all()
        watcher.stop()
        log.info("stopped")


def _exit_if_stuck(stop_asked: threading.Event) -> None:
    """A call to a frozen database cannot be interrupted. Leases and claims lapse by themselves."""
    stop_asked.wait()
    time.sleep(_STOP_PATIENCE)
    log.warning("stopped without handing its work back: the database or a request did not answer in time")
    os._exit(0)
