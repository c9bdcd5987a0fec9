"""Prometheus metrics, read from the database at each scrape. docs/metrics.md lists them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from tfknot.planning.scoring import Agreement
from tfknot.report import OUTCOMES, SEVERITIES, Severity
from tfknot.report.history import MEASURES
from tfknot.report.links import LinkStatus
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.safe_text import without_steering
from tfknot_workers import db, health
from tfknot_workers.context import Context
from tfknot_workers.db import repository_views, tallies
from tfknot_workers.db.database import UNAVAILABLE
from tfknot_workers.db.probing import DatabaseHealth
from tfknot_workers.db.views import SourceStatus
from tfknot_workers.settings import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_VERSION = version("tfknot")
_LATEST_UPGRADES, _UPGRADE_SECONDS = 20, 7 * 86400
_WELL = DatabaseHealth()
_COLUMN_GAUGES = {
    "instances": "Current instances of managed resources.",
    "edges": "Dependencies: pairs of instances in which one depends on the other.",
    "cross_provider_edges": "Dependencies between instances of different provider configurations.",
    "cross_alias_edges": "Dependencies between instances of two aliases of one provider.",
    "worst_case_seconds": "Estimated CPU time to plan the slowest replacement of one resource.",
    "plan_seconds": "Estimated CPU time of a whole plan with no change.",
    "refreshed_objects": "Resource instances and data sources that a whole plan refreshes.",
    "refresh_seconds": "Estimated wall time for which a whole plan waits for the cloud.",
}
_BUDGET_GAUGES = {
    "edges": "edges_budget",
    "cross_alias_edges": "cross_alias_edges_budget",
    "worst_case_seconds": "worst_case_budget_seconds",
    "plan_seconds": "plan_budget_seconds",
}

_Totals = Mapping[tuple[str, str], float]


@dataclass(frozen=True)
class _Family(Collector):
    """One metric with all of its series. It is a counter if its name ends in `_total`, and otherwise a gauge."""

    name: str
    text: str
    values: float | Mapping[Any, float | None]
    """By the value of its one label, or a tuple for several. None makes no series."""
    labels: str = ""
    """Their names, with spaces between them."""

    def collect(self) -> Iterator[Metric]:
        kind = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        family = kind(f"tfknot_{self.name}", self.text, labels=self.labels.split())
        for key, value in self.values.items() if isinstance(self.values, Mapping) else [((), self.values)]:
            if value is not None:
                family.add_metric(list(map(without_steering, key if isinstance(key, tuple) else [key])), value)
        yield family


@dataclass(frozen=True)
class _JobDurations(Collector):
    totals: _Totals
    name = "job_duration_seconds"

    def collect(self) -> Iterator[Metric]:
        counts = accumulate(self.totals.get(("job_seconds", str(bound)), 0) for bound in tallies.DURATION_BUCKETS)
        buckets = list(zip(map(floatToGoString, tallies.DURATION_BUCKETS), counts, strict=True))
        text, seconds = "Time taken by attempts at a job that did not crash.", self.totals.get(("job_seconds", "sum"))
        yield HistogramMetricFamily(f"tfknot_{self.name}", text, buckets, seconds or 0)


_last_rendered: dict[str, tuple[Collector, bytes]] = {}


def render(context: Context, database: DatabaseHealth = _WELL) -> bytes:
    families: list[_Family | _JobDurations] = []
    if database.readable:
        with suppress(*UNAVAILABLE), context.database.read() as connection:
            totals = tallies.read(connection)
            families = [
                *_sources(context, totals, database),
                *_fleet(connection),
                *_score(totals),
                _upgrades(connection, context.now()),
                *_jobs_and_alerts(connection, totals),
                _JobDurations(totals),
                *_workspaces(connection, context.settings),
            ]
    is_up = bool(families) and not database.problem
    families.append(_Family("database_up", "Whether the database answers and takes writes.", is_up))
    families.append(_Family("build_info", "The running version.", {_VERSION: 1}, "version"))
    return b"".join(map(_rendered, families))


def _rendered(family: _Family | _JobDurations) -> bytes:
    """A large fleet's series are slow to render, and most are the same as at the last scrape."""
    last = _last_rendered.get(family.name)
    if not last or last[0] != family:
        last = _last_rendered[family.name] = family, generate_latest(family)
    return last[1]


def _workspaces(connection: db.Connection, settings: Settings) -> Iterator[_Family]:
    def gauge(name: str, text: str, values: Mapping[Any, float | None], label: str = "") -> _Family:
        return _Family(f"workspace_{name}", text, values, f"source workspace {label}")

    names = [source.name for source in settings.sources]
    rows = {(row.source, row.key): row for row in db.workspaces.gauges(connection, names)}
    for name, text in _COLUMN_GAUGES.items():
        yield gauge(name, text, {place: getattr(row, name) for place, row in rows.items()})
    changed = {place: row.changed_at for place, row in rows.items()}
    yield gauge("last_change_timestamp_seconds", "When the latest readable state was written.", changed)
    yield gauge("unreadable", "1 while the state cannot be read.", {place: 1 for place in rows if rows[place].error})

    passes = {(*place, each): getattr(row, f"{each}_pass_at") for each in MEASURES for place, row in rows.items()}
    yield gauge("budget_forecast_timestamp_seconds", "When the present growth passes a budget.", passes, "measure")
    readable = [place for place, row in rows.items() if row.instances is not None]
    budgets = {place: settings.policy(*place).budgets if settings.overrides else settings.budgets for place in readable}
    for measure, name in _BUDGET_GAUGES.items():
        limits = {place: getattr(budget, measure) for place, budget in budgets.items()}
        yield gauge(name, f"The limit for tfknot_workspace_{measure}.", limits)

    places = {row.id: place for place, row in rows.items()}
    own = Counter({(*place, severity): 0 for severity in SEVERITIES for place in readable})
    proposed = Counter[tuple[str, str, Severity]]()
    for each in db.findings.counts(connection):
        if place := places.get(each.workspace_id):
            (proposed if each.scope else own)[*place, each.severity] += each.count
    yield gauge("findings", "Open findings that are not silenced.", dict(own), "severity")
    yield gauge("plan_findings", "Open, unsilenced findings of its unapplied plans.", dict(proposed), "severity")

    producers, consumers = db.links.count_neighbours(connection)
    yield gauge("producers", "Watched workspaces that it reads.", {places[id_]: producers.get(id_) for id_ in places})
    yield gauge("consumers", "Workspaces that read it.", {places[id_]: consumers.get(id_) for id_ in places})


def _sources(context: Context, totals: _Totals, database: DatabaseHealth) -> Iterator[_Family]:
    sources = health.sources(context)

    def family(name: str, text: str, value: Callable[[SourceStatus], float]) -> _Family:
        return _Family(f"source_{name}", text, {each.name: value(each) for each in sources}, "source")

    text = "Whether the source was listed in full lately, and can be read."
    yield family("up", text, lambda each: each.status == "ok" and not database.problem)
    listed = {each.name: each.succeeded_at.timestamp() if each.succeeded_at else 0 for each in sources}
    yield _Family("source_last_success_timestamp_seconds", "When it was last listed in full.", listed, "source")
    yield family("poll_duration_seconds", "How long the last listing took.", lambda each: each.poll_seconds or 0)
    yield family("workspaces", "Workspaces, readable or not.", lambda each: each.workspaces)
    yield family("unreadable_objects", "States and plans that cannot be read.", lambda each: each.unreadable_objects)
    yield family("polls_total", "Times that the source was listed.", lambda each: totals.get(("polls", each.name), 0))
    text = "Listings that failed or were partial."
    yield family("poll_errors_total", text, lambda each: totals.get(("poll_errors", each.name), 0))
    yield _Family("poll_interval_seconds", "The time between two listings of a source.", context.settings.poll_interval)

    statuses = repository_views.statuses(context.database, [each.name for each in context.settings.repositories])
    up = {each.name: bool(each.commit and not each.error) for each in statuses}
    yield _Family("repository_up", "Whether the repository could be read last time.", up, "repository")
    assigned = {each.name: each.workspaces for each in statuses}
    yield _Family("repository_workspaces", "Workspaces that get their configuration from it.", assigned, "repository")


def _fleet(connection: db.Connection) -> Iterator[_Family]:
    yield _Family("plans", "Plans by status.", dict(db.plans.count_by_status(connection)), "status")
    by_outcome = dict(db.plans.count_proposed_by_outcome(connection))
    yield _Family("proposed_plans", "Plans that are not applied yet, by what they would do.", by_outcome, "outcome")
    by_rule = dict.fromkeys(RULES_BY_ID, 0) | db.findings.count_by_rule(connection)
    yield _Family("open_findings", "Open findings that are not silenced, by rule.", by_rule, "rule")
    links = dict.fromkeys(get_args(LinkStatus), 0) | db.links.count_by_status(connection)
    yield _Family("links", "Places where one workspace reads another's outputs, by status.", links, "status")


def _score(totals: _Totals) -> Iterator[_Family]:
    for name, what in (("scored_plans", "Predictions"), ("scored_actions", "Resource actions")):
        counts = {agreement: totals.get((name, agreement), 0) for agreement in get_args(Agreement)}
        yield _Family(f"{name}_total", f"{what} that were compared with their real plan.", counts, "agreement")
    misses = {
        (name.removeprefix("misses_"), kind): n for (name, kind), n in totals.items() if name.startswith("misses_")
    }
    yield _Family("prediction_misses_total", "Actions that differed from the real plan.", misses, "agreement type")


def _upgrades(connection: db.Connection, now: float) -> _Family:
    latest = db.upgrades.latest(connection, _LATEST_UPGRADES)
    counts = db.upgrades.count_outcomes(connection, [row.id for row in latest])
    values = {
        (f"{row.source} {row.target}", "release" if row.is_release else "request", outcome): counts[row.id][outcome]
        # Of an upgrade that was tried twice, the later run counts.
        for row in reversed(latest)
        if row.created_at > now - _UPGRADE_SECONDS
        for outcome in OUTCOMES
    }
    text = "Workspaces by what an upgrade would do to them, for the last week's upgrades."
    return _Family("upgrade_workspaces", text, values, "upgrade trigger outcome")


def _jobs_and_alerts(connection: db.Connection, totals: _Totals) -> Iterator[_Family]:
    now = time.time()
    pending, set_aside, oldest = db.jobs.backlog(connection)
    yield _Family("jobs_owed", "Jobs that wait or run.", pending)
    yield _Family("jobs_set_aside", "Jobs that kept crashing or running out of time or memory.", set_aside)
    yield _Family("jobs_oldest_due_timestamp_seconds", "Since when the oldest job has waited.", min(oldest or now, now))
    outcomes = {outcome: totals.get(("jobs", outcome), 0) for outcome in ("done", "retried", "crashed")}
    yield _Family("jobs_total", "Finished attempts at a job.", outcomes, "outcome")

    waiting, oldest = db.outbox.backlog(connection)
    ungrouped = {(each.workspace_id, each.scope) for each in db.notices.alerts(connection, now)}
    yield _Family("alerts_undelivered", "Alerts that have not been sent yet.", waiting + len(ungrouped))
    yield _Family("alerts_oldest_undelivered_timestamp_seconds", "Since when an alert has waited.", oldest or now)
    yield _Family("alerts_delivered_total", "Alerts that a receiver accepted.", totals.get(("alerts", "delivered"), 0))
    yield _Family("alerts_delivery_errors_total", "Failed attempts to alert.", totals.get(("alerts", "errors"), 0))
