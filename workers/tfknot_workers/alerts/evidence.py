"""Whether a report saw enough to say that a finding is gone. Weaker evidence never ends one."""

from collections.abc import Collection

from tfknot.report import Report
from tfknot.rules.registry import RULES_BY_ID

_DESPITE = "despite "


def seen_by(report: Report, rule: str, *, is_plan: bool) -> set[str]:
    """Such as "configuration" and, unless it came from plan JSON, also "whole configuration"."""
    kinds = set[str](report.evidence)
    if not is_plan and rule in RULES_BY_ID and RULES_BY_ID[rule].about_size:
        # The state decides how large a workspace is.
        kinds.discard("configuration")
    seen = kinds | {f"whole {kind}" for kind in kinds.difference(report.partial_evidence)}
    # Few predictions are whole, so a proposal's also remember what they missed. Its findings end with it in any case.
    return seen | {f"{_DESPITE}{gap.kind} {gap.name}" for gap in report.gaps if is_plan and gap.hides_change}


def is_weaker(seen: Collection[str], found_with: Collection[str]) -> bool:
    lost = {each for each in found_with if each not in seen and not each.startswith(_DESPITE)}
    new_gaps = {each for each in seen if each not in found_with and each.startswith(_DESPITE)}
    return bool(found_with and (lost or new_gaps))
