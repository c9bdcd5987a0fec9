"""Which workspace a plan belongs to, what has become of it, and whose configuration describes the state."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, or_, select

from tfknot_workers.settings import Settings
from tfknot_workers.sources.layout import series, stem
from tfknot_workers.store import tables

Plan = Mapping[str, Any]

PLAN_COLUMNS = [column for column in tables.plans.c if column.name not in ("report", "configuration")]
_TWIN_SECONDS = 600
_W = tables.workspaces.c


class Match(NamedTuple):
    workspace_id: str | None = None
    source: str = ""
    key: str = ""
    reason: str | None = None


class StateNow(NamedTuple):
    lineage: str | None
    serial: int | None
    shape: str | None


def match(connection: Connection, settings: Settings, plan: Plan) -> Match:
    """By the state's key, confirmed by lineage; else by lineage alone, which finds copies and other backends."""
    key, lineage = plan["state_key"], plan["lineage"]
    if not key and not lineage:
        return Match(reason="it names no state, as plan JSON never does: add plan_keys, or upload it with ?workspace=")
    keys = [key, *(f"{source.prefix}/{key}" for source in settings.sources if source.prefix)] if key else []
    alike = or_(_W.key.in_(keys), _W.lineage.in_([lineage] if lineage else []))
    query = select(_W.id, _W.source, _W.key, _W.lineage).where(alike, _W.deleted_at.is_(None), _W.digest.is_not(None))
    rows = connection.execute(query).all()
    buckets = {source.name: source.bucket for source in settings.sources}
    named = [row for row in rows if row.key in keys and plan["state_source"] in (None, row.source)]
    exact = [row for row in named if not plan["bucket"] or (buckets.get(row.source), row.key) == (plan["bucket"], key)]
    if lineage:
        tiers = [[row for row in tier if row.lineage == lineage] for tier in (exact, named, rows)]
        found = tiers[0] if exact else tiers[1] or tiers[2]
    else:
        found = exact
    if len(found) > 1:
        found = [row for row in found if row.source == plan["source"]] or found
    if len(found) == 1:
        return Match(found[0].id, found[0].source, found[0].key)
    if found:
        return Match(reason=f"{len(found)} workspaces fit it equally: name one with plan_keys")
    if exact:
        return Match(reason=f"it was made for another lineage of {key}: the state has been created anew since")
    place = f"s3://{plan['bucket']}/{key}" if plan["bucket"] else key or f"lineage {lineage}"
    return Match(reason=f"no source has its state ({place})")


def scope(plan: Plan) -> str:
    """Plans of one scope supersede each other, and share their findings' alerts."""
    if plan["proposal"]:
        return f"proposal:{plan['proposal']}"
    return f"series:{series(plan['key'])}" if plan["source"] else "uploads"


def is_overtaken(plan: Plan, state: StateNow) -> bool:
    if plan["lineage"] and plan["lineage"] != state.lineage:
        return True
    return (state.serial or 0) > (plan["serial"] or 0)


def was_applied(plan: Plan, state: StateNow) -> bool:
    """The state has moved on, and has exactly the instances that the plan would leave."""
    same_lineage = plan["lineage"] in (None, state.lineage)
    return bool(plan["changes"] and same_lineage and is_overtaken(plan, state) and plan["shape_after"] == state.shape)


def newest(plans: Sequence[Plan]) -> Plan:
    """Of the two forms of one plan, the binary says more, whichever was written last."""
    last = max(plans, key=lambda plan: (plan["planned_at"], plan["is_binary"], plan["key"]))
    twins = (
        plan
        for plan in plans
        if plan["is_binary"]
        and stem(plan["key"]) == stem(last["key"])
        and last["planned_at"] - plan["planned_at"] < _TWIN_SECONDS
    )
    return last if last["is_binary"] else next(twins, last)


def describing_plan(plans: Sequence[Plan], state: StateNow, kept_at: float | None) -> Plan | None:
    """The latest plan whose configuration the state has, if the kept one is not newer.

    That is a plan with no changes, or one that was applied. An open proposal describes something else.
    """
    fitting = [
        plan
        for plan in plans
        if plan["has_configuration"]
        and plan["lineage"] in (None, state.lineage)
        and (was_applied(plan, state) if plan["changes"] else _found_this_state(plan, state))
    ]
    if not fitting:
        return None
    latest = max(plan["planned_at"] for plan in fitting)
    return newest(fitting) if kept_at is None or latest >= kept_at else None


def _found_this_state(plan: Plan, state: StateNow) -> bool:
    return bool(plan["shape_after"] == state.shape or (plan["lineage"] and plan["serial"] == state.serial))


def plans_of(connection: Connection, workspace_ids: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """Deleted plans too: Atlantis removes a plan as soon as it is applied, which is when it matters most."""
    columns = tables.plans.c
    query = select(*PLAN_COLUMNS, columns.configuration.is_not(None).label("has_configuration"))
    found: dict[str, list[dict[str, Any]]] = {}
    for row in connection.execute(query.where(columns.workspace_id.in_(workspace_ids))):
        found.setdefault(row.workspace_id, []).append(row._asdict())
    return found
