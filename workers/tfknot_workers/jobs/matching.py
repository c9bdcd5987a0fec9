"""Which workspace a plan belongs to, what has become of it, and whose configuration describes the state."""

from collections.abc import Sequence
from typing import NamedTuple

from tfknot.addrs import Resource, parse_address
from tfknot.model import Artifact, State, StateLocator
from tfknot_connectors.backends.layout import series, stem
from tfknot_workers import db
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.settings import Settings

_TWIN_SECONDS = 600


class PlanMatch(NamedTuple):
    """The workspace that a plan belongs to, or why none was found."""

    workspace: WorkspaceRow | None = None
    reason: str | None = None
    """Why there is none."""


class StateNow(NamedTuple):
    """What a plan is compared with to tell whether it was applied."""

    lineage: str | None
    serial: int | None
    shape: str | None


def match(connection: db.Connection, settings: Settings, plan: PlanRow) -> PlanMatch:
    """By the state's place, confirmed by lineage; else by lineage alone, which finds copies and other backends."""
    if not plan.state_key and not plan.lineage:
        return PlanMatch(
            reason="it does not say which state it is for: set plan_keys on its source, or upload it with ?workspace="
        )
    keys = _possible_keys(settings, plan.state_key)
    alike = db.workspaces.with_key_or_lineage(connection, keys, plan.lineage)
    named = [each for each in alike if each.key in keys and plan.state_source in (None, each.source)]
    in_place = _in_place(settings, plan, named)
    found = in_place
    if plan.lineage:
        # Where the place itself is watched, a copy elsewhere must not stand in for it.
        found = _of_lineage(plan, in_place) if in_place else _of_lineage(plan, named) or _of_lineage(plan, alike)
    found = [each for each in found if each.source == plan.source] or found
    return PlanMatch(found[0]) if len(found) == 1 else PlanMatch(reason=_why_unmatched(plan, found, in_place))


def _possible_keys(settings: Settings, key: str | None) -> list[str]:
    """A key from `plan_keys` or Terragrunt may lack its source's prefix."""
    return [key, *(f"{source.prefix}/{key}" for source in settings.sources if source.prefix)] if key else []


def _locator(plan: PlanRow) -> StateLocator | None:
    if not plan.bucket or not plan.state_key:
        return None
    return StateLocator(plan.bucket if "://" in plan.bucket else f"s3://{plan.bucket}", plan.state_key)


def _in_place(settings: Settings, plan: PlanRow, named: list[WorkspaceRow]) -> list[WorkspaceRow]:
    if not (locator := _locator(plan)):
        return named
    places = settings.places_of(locator)
    return [each for each in named if (each.source, each.key) in places]


def _of_lineage(plan: PlanRow, workspaces: Sequence[WorkspaceRow]) -> list[WorkspaceRow]:
    return [each for each in workspaces if each.lineage == plan.lineage]


def _why_unmatched(plan: PlanRow, found: Sequence[WorkspaceRow], in_place: Sequence[WorkspaceRow]) -> str:
    if found:
        return f"{len(found)} workspaces could be its own: choose one with plan_keys on its source"
    if in_place:
        return f"it was made for another lineage of {plan.state_key}: the state has been created anew since"
    locator = _locator(plan)
    place = locator.url if locator else plan.state_key or f"lineage {plan.lineage}"
    return f"no watched source has its state ({place})"


def starts_from_like_state(planned: Artifact, state: State | None) -> bool:
    """For plan JSON, which has no lineage. Half the blocks are enough, since the plan may be an apply old or ahead."""
    changes = [change for change in planned.plan.changes if change.managed] if planned.plan else []
    moved = {change.block: parse_address(change.moved_from).block for change in changes if change.moved_from}
    existing = _blocks(planned.state) | {change.block for change in changes if change.action != "create"}
    stored = _blocks(state)
    start = {block if block in stored else moved.get(block, block) for block in existing}
    if not start:
        return not stored
    # The refresh drops what was deleted outside Terraform, and the plan then creates it.
    start |= stored & {change.block for change in changes}
    return 2 * len(start & stored) >= max(len(start), len(stored))


def _blocks(state: State | None) -> set[Resource]:
    return {group.block for group in state.objects if group.managed} if state else set()


def scope(plan: PlanRow) -> str:
    """Plans of one scope supersede each other, and share their findings' alerts."""
    if plan.proposal:
        return proposal_scope(plan.proposal)
    return f"series:{series(plan.key)}" if plan.source else "uploads"


def proposal_scope(proposal: str) -> str:
    return f"proposal:{proposal}"


def is_overtaken(plan: PlanRow, state: StateNow) -> bool:
    if plan.lineage and plan.lineage != state.lineage:
        return True
    return (state.serial or 0) > (plan.serial or 0)


def was_applied(plan: PlanRow, state: StateNow) -> bool:
    """The state has moved on, and has exactly the instances that the plan would leave."""
    same_lineage = plan.lineage in (None, state.lineage)
    return bool(plan.changes and same_lineage and is_overtaken(plan, state) and plan.shape_after == state.shape)


def newest(plans: Sequence[PlanRow]) -> PlanRow:
    """Of the two forms of one plan, the binary says more, whichever was written last."""
    last = max(plans, key=lambda plan: (plan.planned_at, plan.is_binary, plan.key))
    twins = (
        plan
        for plan in plans
        if plan.is_binary and stem(plan.key) == stem(last.key) and last.planned_at - plan.planned_at < _TWIN_SECONDS
    )
    return last if last.is_binary else next(twins, last)


def describing_plan(plans: Sequence[PlanRow], state: StateNow, kept_at: float | None) -> PlanRow | None:
    """The latest plan whose configuration the state has, if the kept one is not newer.

    That is a plan with no changes, or one that was applied. An open proposal describes something else.
    """
    fitting = [
        plan
        for plan in plans
        if plan.has_configuration
        and plan.lineage in (None, state.lineage)
        and (was_applied(plan, state) if plan.changes else _found_this_state(plan, state))
    ]
    if not fitting:
        return None
    latest = max(plan.planned_at for plan in fitting)
    return newest(fitting) if kept_at is None or latest >= kept_at else None


def _found_this_state(plan: PlanRow, state: StateNow) -> bool:
    return bool(plan.shape_after == state.shape or (plan.lineage and plan.serial == state.serial))
