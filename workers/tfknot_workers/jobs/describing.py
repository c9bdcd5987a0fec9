"""Turns an artifact and its report into the records that are stored."""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec import structs

import tfknot
from tfknot.addrs import Key
from tfknot.model import Artifact, OutputUse, Plan, State, StateLocator
from tfknot.options import Thresholds
from tfknot.planning.scoring import PlanActions
from tfknot.report import SEVERITIES, Report, Severity
from tfknot.report.history import TimeEvidence
from tfknot.report.links import OutputRemovals
from tfknot_connectors.backends import layout
from tfknot_connectors.backends.source import SourceSettings
from tfknot_workers.db.plans import AnalysedPlan, PlanRow
from tfknot_workers.db.snapshots import pack_blocks
from tfknot_workers.db.views import moment
from tfknot_workers.db.workspaces import COUNTS, NewSnapshot, Size
from tfknot_workers.digests import digest

Instance = tuple[str, str, Key]

SNAPSHOT_GAP = 0.01
"""Seconds left between two snapshots of the same second, for the versions that a poll missed."""

_LARGEST = 2**63 - 1
_LONGEST_NAME = 1024


def identity(state: State | None) -> tuple[str | None, int | None]:
    """Lineage and serial, fit for their columns whatever a hand-edited file holds."""
    lineage, serial = (state.lineage, state.serial) if state else (None, None)
    return (
        lineage[:256].replace("\0", "\ufffd") if lineage else None,
        None if serial is None else max(0, min(serial, _LARGEST)),
    )


def apply_text(serial: int | None, at: float) -> str:
    return f"the apply of {moment(at):%Y-%m-%d %H:%M} UTC" + (f" (serial {serial})" if serial is not None else "")


def size(report: Report) -> Size:
    refresh = report.plan_time.refresh if report.plan_time else None
    return Size(
        engine=str(report.engine),
        worst_case_seconds=report.worst_case.estimated_seconds if report.worst_case else 0.0,
        plan_seconds=report.plan_time.unchanged_seconds if report.plan_time else None,
        plan_seconds_from_state="configuration" not in report.evidence,
        refreshed_objects=refresh.objects if refresh else None,
        refresh_seconds=refresh.estimated_seconds if refresh else None,
        **{name: getattr(report.graph, name) for name in COUNTS},
    )


def time_evidence(report: Report) -> TimeEvidence:
    if "configuration" not in report.evidence:
        return "state"
    return "partial-configuration" if "configuration" in report.partial_evidence else "configuration"


def snapshot(
    workspace_id: str, artifact: Artifact, report: Report, content_digest: str, version_id: str | None, at: float
) -> NewSnapshot:
    lineage, serial = identity(artifact.state)
    return NewSnapshot(
        workspace_id=workspace_id,
        taken_at=at,
        # S3 calls every version "null" that was written while versioning was off.
        version_id=None if version_id == "null" else version_id,
        digest=content_digest,
        lineage=lineage,
        serial=serial,
        size=size(report),
        evidence=time_evidence(report),
        blocks=pack_blocks(tfknot.block_sizes(artifact)),
    )


def instances(state: State | None) -> set[Instance]:
    current = (group for group in (state.objects if state else ()) if group.managed and not group.deposed)
    return {(group.module, group.block, key) for group in current for key in group.keys}


def shape(addresses: Iterable[Instance]) -> str:
    return digest(b"".join(sorted(map(msgspec.msgpack.encode, addresses))))


def with_origin(plan: PlanRow, artifact: Artifact, source: SourceSettings | None) -> PlanRow:
    """Adds what a plan and its key say about the state that it belongs to."""
    locator = _locator(artifact)
    bucket, state_source, state_key = None, None, None
    if source and (by_setting := layout.state_for_plan(source, plan.key)):
        state_source, state_key = by_setting
    elif locator:
        # The column has an S3 bucket's bare name, and any other store's root with its scheme.
        bucket, state_key = locator.root.removeprefix("s3://")[:_LONGEST_NAME], locator.key
    elif source:
        state_key = layout.terragrunt_state(source, plan.key)
    lineage, serial = identity(artifact.state)
    state_key = state_key and state_key[:_LONGEST_NAME]
    return structs.replace(
        plan, bucket=bucket, state_source=state_source, state_key=state_key, lineage=lineage, serial=serial
    )


def _locator(artifact: Artifact) -> StateLocator | None:
    """A local backend's path is one on the machine that planned, and says nothing here."""
    plan = artifact.plan
    locator = (plan.locator or (plan.backend.locator if plan.backend else None)) if plan else None
    return locator if locator and locator.root else None


def analysed_plan(
    plan: PlanRow,
    artifact: Artifact,
    report: Report,
    thresholds: Thresholds,
    dependency_uses: Mapping[str, OutputUse] = {},
) -> AnalysedPlan:
    content = artifact.plan
    assert content
    changes = [change for change in content.changes if change.managed and change.action not in ("no-op", "read")]
    before = instances(artifact.state)
    after = set(before)
    for change in changes:
        if not change.deposed:
            keep = after.discard if change.action in ("delete", "forget") else after.add
            keep((change.module, change.block, change.key))
    fails = content.errored or (report.change is not None and report.change.cycle == "yes")
    # Only a whole plan that can be applied shows the configuration that the workspace will have.
    complete = content.mode == "normal" and not content.targets and not fails and not content.prediction
    configuration = artifact.configuration_only().to_bytes() if complete and artifact.configuration else None
    # A cycle can be applied in steps, but the state shows that only where instances come or go.
    is_recognisable = not fails or (not content.errored and after != before)
    removals = OutputRemovals.of(artifact, dependency_uses)
    plan = structs.replace(
        plan,
        digest=digest(artifact.to_bytes()),
        is_binary=artifact.kind == "plan",
        predicted=content.prediction is not None,
        changes=bool(changes),
        outcome=report.change.outcome if report.change else None,
        has_configuration=configuration is not None,
        shape_before=shape(before),
        shape_after=shape(after) if is_recognisable else None,
        thresholds=thresholds_text(thresholds),
        removals=msgspec.json.encode(removals).decode() if removals else None,
    )
    actions = msgspec.json.encode(PlanActions.of(report)) if plan.commit_id and _can_be_scored(content) else None
    return AnalysedPlan(plan, report.to_json(), configuration, actions)


def _can_be_scored(plan: Plan) -> bool:
    """Options make another plan of the same commit, and a real plan can fail for a cause such as a lost credential."""
    has_options = plan.mode != "normal" or plan.targets or any(c.reason == "replace_by_request" for c in plan.changes)
    return not has_options and (plan.prediction is not None or not plan.errored)


def worst_severity(report: Report, ignored: Collection[str]) -> Severity | None:
    """Of the findings that count against the change. A plan that the engine refuses is as bad as a critical one."""
    if report.blockers("critical").rejections:
        return "critical"
    counted = (each for each in report.findings if each.counts and each.rule not in ignored)
    return max((finding.severity for finding in counted), key=SEVERITIES.index, default=None)


def thresholds_text(thresholds: Thresholds) -> str:
    return "/".join((f"{thresholds.warning_seconds:g}", f"{thresholds.critical_seconds:g}", *thresholds.data_types))
