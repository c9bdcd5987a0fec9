"""How the latest predictions agreed with the real plans, for the API and the pages."""

from collections import Counter, defaultdict
from datetime import datetime

import msgspec
from msgspec import Struct

from tfknot.planning.scoring import Agreement, Comparison, Miss
from tfknot_workers import db
from tfknot_workers.db.database import Database
from tfknot_workers.db.views import moment

_MOST_COMPARED = 1000
_MOST_LISTED = 20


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
