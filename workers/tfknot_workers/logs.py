"""Structured logs on standard error."""

import logging
import sys
import traceback
from contextlib import suppress

import structlog

from tfknot_workers.settings import Settings

log = structlog.get_logger()

# At lower levels these print requests and bodies, and Celery a line for each hint.
_QUIET_LIBRARIES = (
    "alembic",
    "google",
    "msal",
    "botocore",
    "celery",
    "kombu",
    "python_multipart",
    "sqlalchemy",
    "urllib3",
    "uvicorn",
)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A full disk must not stop the work. Celery replaces sys.stderr, so it is looked up each time.
        with suppress(OSError, ValueError):
            sys.stderr.write(self.format(record) + "\n")


def configure_logging(settings: Settings) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        _without_exception_text,
    ]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    as_text = structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True, pad_event_to=0, pad_level=False)
    renderer = structlog.processors.JSONRenderer() if settings.log_format == "json" else as_text
    handler = _Handler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    for name in _QUIET_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    # Azure's SDK warns with the server's own words, and again at each poll.
    logging.getLogger("azure").setLevel(logging.ERROR)


def fault(error: BaseException) -> str:
    """An unexpected exception's type and place. Its text is left out, since it could quote a value."""
    frames = ((frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_tb(error.__traceback__))
    places = [f"{module}:{line}" for module, line in frames if module.startswith("tfknot")][:-5:-1]
    return type(error).__name__ + (f" at {' < '.join(places)}" if places else "")


def _without_exception_text(
    _logger: object, _method: str, event: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    if isinstance(details := event.pop("exc_info", None), tuple) and details[1]:
        event["fault"] = fault(details[1])
    return event
