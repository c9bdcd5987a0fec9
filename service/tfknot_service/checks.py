"""`tfknot check`: tries each thing that the service depends on, the way the service would."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Literal, NamedTuple

import tfknot
from tfknot.errors import EncryptedError, InputError
from tfknot_connectors.backends import GoneError, Listed, SourceError, StateSource, layout
from tfknot_connectors.backends.base import LOCK_ENDING, OutOfReachError
from tfknot_connectors.backends.source import SourceSettings
from tfknot_service.server import serving_problems
from tfknot_workers.alerts.receivers.base import DeliveryError
from tfknot_workers.context import Context
from tfknot_workers.db.database import Database, DatabaseError, cause
from tfknot_workers.db.probing import folder_problem, write_problem
from tfknot_workers.polling.repositories import list_branches
from tfknot_workers.repositories.watched import Watched, cache_folder
from tfknot_workers.settings import Settings, SettingsError
from tfknot_workers.settings.alerts import DEFAULT_RECEIVER
from tfknot_workers.settings.serving import is_loopback

_SAMPLES = 20


class CheckResult(NamedTuple):
    """One line of what `tfknot check` prints."""

    status: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def run_checks(settings: Settings) -> Iterator[CheckResult]:
    problems = [CheckResult("FAIL", "settings", problem) for problem in serving_problems(settings)]
    yield from problems or [CheckResult("ok", "settings", f"valid; tfknot would listen on {settings.listen}")]
    if not settings.sources:
        yield CheckResult("note", "sources", "none is configured; name one, as in `tfknot check s3://bucket/prefix`")
    for source in settings.sources:
        yield from dict.fromkeys(_source(settings, source))
    yield from check_repositories(settings)
    try:
        yield _database(settings)
        yield _broker(settings)
    except SettingsError as error:
        yield CheckResult("FAIL", "database", str(error))
    yield from _receivers(settings)


def _source(settings: Settings, source_settings: SourceSettings) -> Iterator[CheckResult]:
    with closing(source_settings.open()) as source:
        yield from _objects(settings, source, source_settings.name)
        try:
            yield from (CheckResult("note", source_settings.name, text) for text in source.advice())
        except SourceError as error:
            yield CheckResult("FAIL", source_settings.name, str(error))


def _objects(settings: Settings, source: StateSource, name: str) -> Iterator[CheckResult]:
    listed: list[Listed] = []
    try:
        for page in source.pages():
            listed += [item for item in page if not item.key.endswith(LOCK_ENDING)]
    except OutOfReachError as error:
        yield CheckResult("note", name, f"named workspaces under {error.prefix} are not watched: {error}")
    except SourceError as error:
        yield CheckResult("FAIL", name, str(error))
        return
    if not listed:
        advice = "check the prefix, include and exclude"
        yield CheckResult("note", name, f"it can be listed, but holds nothing to watch; {advice}")
        return
    yield CheckResult("ok", name, f"listed {len(listed):,} objects")
    yield from _read_samples(settings, source, name, listed)


def _read_samples(settings: Settings, source: StateSource, name: str, listed: list[Listed]) -> Iterator[CheckResult]:
    """One object from each top folder, since permissions and keys often differ between them."""
    likely_first = sorted(listed, key=lambda item: (layout.kind_by_name(item.key) != "state", not item.size, item.size))
    samples: dict[str, Listed] = {}
    for item in likely_first:
        samples.setdefault(item.key.partition("/")[0], item)
    tried = list(samples.values())[:_SAMPLES]
    readable, damaged, versioned = 0, 0, None
    for item in tried:
        content = None
        try:
            content = source.get(item.key, settings.limits.size)
            versioned = versioned or (content.version_id and (item.key, content.version_id))
            tfknot.read(content.data, limits=settings.limits, keys=source.keys)
            readable += 1
        except SourceError as error:
            yield CheckResult("FAIL", name, str(error))
        except EncryptedError as error:
            # The store's own encryption fails before there is any content, and names its own setting.
            advice = " (the source's `passphrases` and `kms` settings)" if content else ""
            yield CheckResult("FAIL", name, f"{item.key}: {error}{advice}")
        except (InputError, GoneError) as error:
            if source.holds_only_states or layout.kind_by_name(item.key) in ("state", "plan"):
                damaged += isinstance(error, InputError)
                yield CheckResult("note", name, f"{item.key}: {str(error) or 'it was just deleted'}")
    # One damaged object is no fault of the source, so it fails only if no other could be tried instead.
    all_damaged = not readable and damaged > 0 and not _any_readable(settings, source, likely_first[:_SAMPLES])
    text = f"tried {len(tried)} of its objects, and read a state or a plan from {readable}"
    yield CheckResult("ok" if readable else "FAIL" if all_damaged else "note", name, text)
    if versioned:
        yield _versions(settings, source, name, *versioned)
    elif readable:
        yield CheckResult("note", name, "it keeps no versions, so history starts when tfknot does")


def _any_readable(settings: Settings, source: StateSource, items: list[Listed]) -> bool:
    for item in items:
        with suppress(SourceError, InputError, GoneError):
            tfknot.read(source.get(item.key, settings.limits.size).data, limits=settings.limits, keys=source.keys)
            return True
    return False


def _versions(settings: Settings, source: StateSource, name: str, key: str, version_id: str) -> CheckResult:
    try:
        kept = list(islice(source.versions(key), 2))
        with suppress(InputError, GoneError):
            source.get(key, settings.limits.size, version_id)
    except SourceError as error:
        return CheckResult("FAIL", name, f"history cannot be backfilled: {error}")
    if len(kept) < 2 and not source.holds_only_states:
        return CheckResult("note", name, f"versions can be read, but {key} has no older one: is versioning turned on?")
    return CheckResult("ok", name, "older versions can be read")


def _database(settings: Settings) -> CheckResult:
    with closing(Database(settings)) as database:
        try:
            problem = _database_problem(database)
        except DatabaseError as error:
            problem = f"{cause(error)}; check TFKNOT_DATABASE_URL or TFKNOT_DATA_DIR"
    if problem:
        return CheckResult("FAIL", "database", problem)
    return CheckResult("ok", "database", f"SQLite at {database.file}" if database.is_sqlite else "PostgreSQL answers")


def _database_problem(database: Database) -> str | None:
    if not database.is_sqlite:
        refusal = "migrations need the CREATE privilege on the schema: grant it to this user"
        may_create = database.may_migrate()
        return write_problem(database) or (None if may_create else refusal)
    if problem := folder_problem(database.file.parent):
        return f"{problem}; mend that, or set TFKNOT_DATA_DIR"
    if database.file.exists():
        database.may_migrate()
    return None


def _broker(settings: Settings) -> CheckResult:
    if not settings.broker_url:
        return CheckResult("ok", "jobs", f"run in {settings.workers} local processes")
    from tfknot_workers.queues.broker import Broker

    with closing(Broker(Context(settings))) as broker:
        if problem := broker.problem():
            return CheckResult("FAIL", "broker", f"{problem} Check TFKNOT_BROKER_URL")
    return CheckResult("ok", "broker", "Redis answers")


def _receivers(settings: Settings) -> Iterator[CheckResult]:
    receivers = settings.all_receivers()
    if DEFAULT_RECEIVER not in receivers:
        advice = "set TFKNOT_SLACK_WEBHOOK_URL, or TFKNOT_SLACK_BOT_TOKEN and TFKNOT_SLACK_CHANNEL"
        lost = "alerts that match no route" if receivers else "alerts"
        yield CheckResult("note", "receivers", f"{lost} go nowhere; {advice}, or add a receiver `{DEFAULT_RECEIVER}`")
    for name, receiver in receivers.items():
        subject = f"{receiver.type.capitalize()} ({name})"
        try:
            yield CheckResult("ok", subject, receiver.open(settings).check())
        except DeliveryError as error:
            yield CheckResult("FAIL", subject, str(error))
        except ValueError:
            yield CheckResult("note", subject, "not tried, since a setting is missing")
    if receivers and not settings.public_url and not is_loopback(settings.address[0]):
        yield CheckResult("note", "receivers", f"links will start with {settings.base_url}; set TFKNOT_PUBLIC_URL")


def check_repositories(settings: Settings) -> Iterator[CheckResult]:
    for repository in settings.repositories:
        try:
            default, *others = list_branches(Watched(settings, repository))
            text = f"listed {default.proposal}; other branches or pull requests: {len(others):,}"
            yield CheckResult("ok", repository.name, text)
        except InputError as error:
            yield CheckResult("FAIL", repository.name, str(error))
    if settings.repositories and (problem := folder_problem(cache_folder(settings))):
        yield CheckResult("FAIL", "cache", f"{problem}; mend that, or set TFKNOT_CACHE_DIR")
    if settings.repositories and not settings.module_hosts:
        advice = "set module_hosts, as in [registry.terraform.io, github.com]"
        yield CheckResult("note", "modules", f"no remote module will be seen; {advice}")
