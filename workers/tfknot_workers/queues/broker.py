"""Celery over Redis. A task carries no data: it tells a worker to claim whatever is due."""

import gc
import ssl
import warnings
from contextlib import suppress
from functools import cache

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import ChannelError, KombuError
from kombu.transport import redis as redis_transport
from kombu.transport import virtual
from redis import RedisError

from tfknot_workers import db
from tfknot_workers.confinement import cap_memory
from tfknot_workers.context import Context
from tfknot_workers.jobs.runner import JobRunner
from tfknot_workers.logs import log
from tfknot_workers.queues.liveness import Liveness
from tfknot_workers.settings import Settings

_QUEUE = "tfknot"
_TASK = "tfknot.run_jobs"
_MOST_HINTS = 16
_BROKER_ERRORS = (KombuError, RedisError, OSError)


def _app(settings: Settings) -> Celery:
    assert settings.broker_url
    url = settings.broker_url.get_secret_value()
    app = Celery("tfknot", broker=url, set_as_current=False)
    app.conf.update(
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5},
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_lost_wait=1,
        worker_proc_alive_timeout=60,
    )
    # Left alone, a bare rediss:// URL turns certificate checks off.
    if url.startswith("rediss://") and "ssl_cert_reqs" not in url:
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return app


class _Hints:
    """The queue in Redis."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._connection = app.connection_for_write()

    def fill(self, wanted: int) -> str | None:
        """Returns the broker's error, if any."""
        try:
            for _ in range(wanted - self._count()):
                self._app.send_task(_TASK, connection=self._connection)
        except _BROKER_ERRORS as error:
            self._reconnect()
            return str(error)
        return None

    def is_empty(self) -> bool:
        try:
            return not self._count()
        except _BROKER_ERRORS:
            self._reconnect()
            return False

    def _count(self) -> int:
        self._connection.ensure_connection(max_retries=0)
        try:
            return int(self._connection.default_channel.queue_declare(_QUEUE, passive=True).message_count)
        except ChannelError:
            # Redis has no key for an empty list.
            return 0

    def _reconnect(self) -> None:
        self.close()
        self._connection = self._app.connection_for_write()

    def close(self) -> None:
        self._connection.collect()


class Broker:
    """Keeps a few hints in the queue while jobs are due, so a flushed or restarted Redis loses nothing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._hints = _Hints(_app(context.settings))
        self._failing = False

    def tend(self) -> None:
        if not (due := db.jobs.count_due(self._context.database, _MOST_HINTS)):
            return
        problem = self._hints.fill(due)
        if problem and not self._failing:
            log.warning("cannot reach Redis (broker_url), so jobs wait", cause=problem)
        self._failing = bool(problem)

    def problem(self) -> str | None:
        return self._hints.fill(0)

    def close(self) -> None:
        self._hints.close()


class _SlotFreeingQoS(redis_transport.QoS):
    """If Redis is away when a message is acknowledged, kombu counts that message as in hand for ever.

    Once all prefetch slots are so taken, the worker never reads from Redis again, and never notices that it is back.
    """

    def ack(self, delivery_tag: str) -> None:
        with suppress(*_BROKER_ERRORS):
            super().ack(delivery_tag)  # type: ignore[no-untyped-call]
        virtual.QoS.ack(self, delivery_tag)  # type: ignore[no-untyped-call]


def run_worker(settings: Settings) -> int:
    """Blocks until SIGTERM, and returns the exit status."""
    app = _app(settings)

    @cache
    def runner() -> JobRunner:
        """Made in the pool's process, on its first task."""
        cap_memory(settings.job_memory_mib)
        return JobRunner(Context(settings))

    def run_jobs() -> None:
        runner().run_batch()

    def leave_logging_alone(**_: object) -> None:
        """Celery sets up its own logging unless something listens to this signal."""

    app.task(name=_TASK)(run_jobs)
    redis_transport.Channel.QoS = _SlotFreeingQoS
    hints = _Hints(app)
    liveness = Liveness(settings.job_timeout, hints.is_empty)
    signals.heartbeat_sent.connect(liveness.beat)
    signals.setup_logging.connect(leave_logging_alone)
    # Celery warns about root for the sake of pickled messages, which this app does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    gc.freeze()
    log.info("worker started", processes=settings.workers)
    heartbeat = min(10, settings.lease_seconds / 2)
    options = {"without_gossip": True, "without_mingle": True, "heartbeat_interval": heartbeat, "quiet": True}
    worker = app.Worker(pool="prefork", concurrency=settings.workers, **options)
    worker.start()
    return int(worker.exitcode or 0)
