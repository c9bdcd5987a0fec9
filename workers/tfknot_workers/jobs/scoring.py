"""Pairs a prediction with the real plan of the same commit and state, whichever comes first, and counts the result."""

from collections import Counter

import msgspec
from msgspec import structs

from tfknot.planning.scoring import Comparison, PlanActions, compare
from tfknot_workers import db, digests
from tfknot_workers.db.plans import AnalysedPlan
from tfknot_workers.db.scores import ScoreRow
from tfknot_workers.jobs.transaction import Transaction

MOST_TYPES = 50
"""Resource types with a metric's label of their own. Those that are missed later are counted as `other`."""


def record(transaction: Transaction, analysed: AnalysedPlan) -> None:
    plan, connection = analysed.plan, transaction.connection
    # Plan JSON has no lineage, and so does not show which state it was made of.
    if not (analysed.actions and plan.commit_id and plan.workspace_id and plan.lineage):
        return
    score_id = digests.object_id(plan.workspace_id, f"{plan.commit_id} {plan.serial} {plan.lineage}")
    empty = ScoreRow(id=score_id, workspace_id=plan.workspace_id, commit_id=plan.commit_id, updated_at=transaction.now)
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
