"""Scores predictions against the real plans, and sums up the latest for the API and the pages."""

from collections import Counter, defaultdict
from datetime import datetime

import msgspec
from msgspec import Struct, structs

from tfknot.planning.scoring import Agreement, Comparison, Miss, PlanActions, compare
from tfknot_workers import db, digests
from tfknot_workers.db.database import Database
from tfknot_workers.db.plans import AnalysedPlan
from tfknot_workers.db.scores import ScoreRow
from tfknot_workers.db.views import moment

_MOST_COMPARED = 1000
_MOST_LISTED = 20
MOST_TYPES = 50
"""Resource types with a metric's label of their own. Those that are missed later are counted as `other`."""


class Counts(Struct, frozen=True, kw_only=True):
    """`doubted` counts the misses where tfknot said that it was not sure, and `wrong` those where it was sure."""

    right: int = 0
    doubted: int = 0
    wrong: int = 0


class TypeCounts(Counts, frozen=True, kw_only=True):
    """The actions on one resource type."""

    type: str


class MissedPlan(Struct, frozen=True, kw_only=True):
    """A prediction that differed from its real plan. `misses` has the first 20 of `total_misses`, the certain first."""

    workspace_id: str
    workspace: str | None
    commit: str
    compared_at: datetime
    agreement: Agreement
    false_failure: bool
    total_misses: int
    misses: list[Miss]


class Score(Struct, frozen=True, kw_only=True):
    """The latest 1,000 comparisons of the last 30 days. `types` has the most missed first, and `missed` the latest."""

    plans: Counts
    actions: Counts
    types: list[TypeCounts]
    missed: list[MissedPlan]


def latest(database: Database) -> Score:
    with database.read() as connection:
        rows = db.scores.latest_compared(connection, _MOST_COMPARED)
        compared = [(row, msgspec.json.decode(row.comparison or b"", type=Comparison)) for row in rows]
        missed = [(row, comparison) for row, comparison in compared if comparison.agreement != "right"][:_MOST_LISTED]
        keys = {each.id: each.key for each in db.workspaces.names(connection, [row.workspace_id for row, _ in missed])}
    actions, by_type = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for _, comparison in compared:
        for (resource_type, agreement), count in comparison.by_type().items():
            actions[agreement] += count
            by_type[resource_type][agreement] += count
    types = (TypeCounts(type=name, **counts) for name, counts in by_type.items())
    return Score(
        plans=Counts(**Counter[str](comparison.agreement for _, comparison in compared)),
        actions=Counts(**actions),
        types=sorted(types, key=lambda each: (-each.wrong, -each.doubted, -each.right, each.type)),
        missed=[
            MissedPlan(
                workspace_id=row.workspace_id,
                workspace=keys.get(row.workspace_id),
                commit=row.commit_id,
                compared_at=moment(row.updated_at),
                agreement=comparison.agreement,
                false_failure=comparison.false_failure,
                total_misses=len(comparison.misses),
                misses=sorted(comparison.misses, key=lambda miss: not miss.certain)[:_MOST_LISTED],
            )
            for row, comparison in missed
        ],
    )


def record(connection: db.Connection, analysed: AnalysedPlan, now: float) -> None:
    """Pairs a prediction with the real plan of the same commit and state, whichever comes first."""
    plan = analysed.plan
    # Plan JSON has no lineage, and so does not show which state it was made of.
    if not (analysed.actions and plan.commit_id and plan.workspace_id and plan.lineage):
        return
    score_id = digests.object_id(plan.workspace_id, f"{plan.commit_id} {plan.serial} {plan.lineage}")
    empty = ScoreRow(id=score_id, workspace_id=plan.workspace_id, commit_id=plan.commit_id, updated_at=now)
    stored = db.scores.get(connection, score_id) or empty
    if stored.comparison:
        # A job can run twice, and CI can plan one commit again.
        return
    prediction = analysed.actions if plan.predicted else stored.prediction
    real_plan = stored.real_plan if plan.predicted else analysed.actions
    if not (prediction and real_plan):
        db.scores.save(connection, [structs.replace(empty, prediction=prediction, real_plan=real_plan)])
        return
    comparison = compare(*(msgspec.json.decode(each, type=PlanActions) for each in (prediction, real_plan)))
    db.scores.save(connection, [structs.replace(empty, comparison=msgspec.json.encode(comparison))])
    _count(connection, comparison)


def _count(connection: db.Connection, comparison: Comparison) -> None:
    named = {label for name, label in db.tallies.read(connection) if name in ("misses_wrong", "misses_doubted")}
    amounts = Counter[tuple[str, str]]({("scored_plans", comparison.agreement): 1})
    for (resource_type, agreement), count in comparison.by_type().items():
        amounts["scored_actions", agreement] += count
        if agreement != "right":
            if len(named) < MOST_TYPES:
                named.add(resource_type)
            amounts[f"misses_{agreement}", resource_type if resource_type in named else "other"] += count
    db.tallies.add(connection, amounts)
