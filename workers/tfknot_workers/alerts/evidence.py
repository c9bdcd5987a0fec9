"""Whether a report saw enough to say that a finding is gone. Weaker evidence never ends one."""

from collections.abc import Collection

from tfknot.report import Report
from tfknot.rules.table import RULES_BY_ID


def seen_by(report: Report, rule: str, *, is_plan: bool) -> set[str]:
    """Such as "configuration" and, unless it came from plan JSON, also "whole configuration"."""
    kinds = set[str](report.evidence)
    if not is_plan and rule in RULES_BY_ID and RULES_BY_ID[rule].about_size:
        # The state decides how large a workspace is.
        kinds.discard("configuration")
    return kinds | {f"whole {kind}" for kind in kinds.difference(report.partial_evidence)}


def is_weaker(seen: Collection[str], found_with: Collection[str]) -> bool:
    return not set(found_with).issubset(seen)
