"""Connections, transactions and migrations, the same on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from sqlalchemy import URL, Connection, event, exc

from tfknot_workers.settings import Settings, SettingsError

DatabaseError = exc.SQLAlchemyError
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""The database is down, full or busy: the same work may succeed later."""

_WRITE_LOCK = int.from_bytes(b"tfknot")
_POSTGRESQL_OPTIONS = {"connect_timeout": "5", "keepalives_idle": "15", "tcp_user_timeout": "30000"}


class Database:
    """Opens transactions on SQLite or PostgreSQL, and migrates the tables."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # No prepared statements, so that a transaction pooler may sit in front of PostgreSQL.
        arguments = {"timeout": 30, "isolation_level": None} if self.is_sqlite else {"prepare_threshold": None}
        self.engine = sqlalchemy.create_engine(
            url, connect_args=arguments, hide_parameters=True, pool_pre_ping=not self.is_sqlite, max_overflow=15
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _tune_sqlite)

    @property
    def file(self) -> Path:
        """SQLite's."""
        return Path(self.engine.url.database or "").absolute()

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that runs alone.

        SQLite allows one writer, and PostgreSQL is given the same rule: writes are short, and the
        code that reads a row and then changes it has no race and no deadlock to think about.
        """
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # The timeout frees the lock from a client that has frozen or vanished.
                connection.exec_driver_sql(
                    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
                    f" pg_advisory_xact_lock({_WRITE_LOCK})"
                )
            yield connection

    def migrate(self) -> None:
        """Bring the schema up to date. Replicas that start together take turns at the write lock."""
        from alembic import command, config, util

        if self.is_sqlite:
            folder = self.file.parent
            try:
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            except OSError as error:
                raise SettingsError(f"cannot create {folder}: {error.strerror}; set TFKNOT_DATA_DIR") from None
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        options = config.Config()
        options.set_main_option("script_location", "tfknot_workers.db:migrations")
        with self.write() as options.attributes["connection"]:
            try:
                command.upgrade(options, "head")
            except util.CommandError:
                raise SettingsError("a newer tfknot has migrated this database: upgrade, or restore a backup") from None

    def may_migrate(self) -> bool:
        """Changes nothing. Raises DatabaseError if the database does not answer."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("SELECT count(*) FROM sqlite_master")
                return True
            return bool(connection.exec_driver_sql("SELECT has_schema_privilege(current_schema(), 'CREATE')").scalar())

    def close(self) -> None:
        self.engine.dispose()


def _url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.data_dir / "tfknot.db"))
    try:
        url = sqlalchemy.make_url(settings.database_url.get_secret_value())
    except (ValueError, exc.ArgumentError):
        raise SettingsError("database_url: write it like postgresql://user:password@host:5432/name") from None
    if url.get_backend_name() == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise SettingsError("database_url: SQLite needs a file, which the job processes share")
        return url
    if "@" in (url.host or ""):
        raise SettingsError("database_url: write an @ in the password as %40")
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_OPTIONS, **url.query})


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # A power cut may undo the last commits, whole; the next poll then enqueues that work again.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_size_limit = 67108864")


def cause(error: BaseException) -> str:
    """The driver's own first line, without the statement."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
