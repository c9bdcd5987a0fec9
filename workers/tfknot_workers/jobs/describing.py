"""Turns an artifact and its report into the rows that are stored."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

import tfknot
from tfknot.formats.model import Artifact, Key, State
from tfknot.options import Thresholds
from tfknot.report import Report
from tfknot_workers.settings import SourceSettings
from tfknot_workers.sources import layout
from tfknot_workers.store import tables
from tfknot_workers.store.packing import pack_blocks

Instance = tuple[str, str, Key]

SNAPSHOT_GAP = 0.01
"""Seconds left between two snapshots of the same second, for the versions that a poll missed."""

_LARGEST = 2**63 - 1
_LONGEST_NAME = 1024


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def object_id(source: str, key: str) -> str:
    """Also the id of the workspace or plan that the object holds."""
    return digest(f"{source}\0{key}".encode())[:20]


def identity(state: State | None) -> dict[str, Any]:
    """Lineage and serial, fit for their columns whatever a hand-edited file holds."""
    lineage, serial = (state.lineage, state.serial) if state else (None, None)
    return {
        "lineage": lineage[:256].replace("\0", "\ufffd") if lineage else None,
        "serial": None if serial is None else max(0, min(serial, _LARGEST)),
    }


def numbers(report: Report) -> dict[str, Any]:
    return {name: getattr(report.graph, name) for name in tables.COUNTS} | {
        "worst_case_seconds": report.worst_case.estimated_seconds if report.worst_case else 0.0,
        "engine": str(report.engine),
    }


def snapshot(
    artifact: Artifact, report: Report, content_digest: str, version_id: str | None, at: float
) -> dict[str, Any]:
    return {
        **identity(artifact.state),
        **numbers(report),
        "digest": content_digest,
        # S3 calls every version "null" that was written while versioning was off.
        "version_id": None if version_id == "null" else version_id,
        "taken_at": at,
        "blocks": pack_blocks(tfknot.block_sizes(artifact)),
    }


def instances(state: State | None) -> set[Instance]:
    current = (group for group in (state.objects if state else ()) if group.managed and not group.deposed)
    return {(group.module, group.block, key) for group in current for key in group.keys}


def shape(addresses: Iterable[Instance]) -> str:
    return digest(b"".join(sorted(map(msgspec.msgpack.encode, addresses))))


def plan_origin(artifact: Artifact, source: SourceSettings | None, key: str) -> dict[str, Any]:
    """What a plan and its key say about the state that it belongs to."""
    backend = artifact.plan.backend if artifact.plan else None
    bucket, state_source, state_key = None, None, None
    if source and (by_setting := layout.state_for_plan(source, key)):
        state_source, state_key = by_setting
    elif backend:
        bucket, state_key = backend.bucket, backend.state_key
    elif source:
        state_key = layout.terragrunt_state(source, key)
    place = {"bucket": bucket, "state_source": state_source, "state_key": state_key and state_key[:_LONGEST_NAME]}
    return identity(artifact.state) | place


def plan_content(artifact: Artifact, report: Report, thresholds: Thresholds) -> dict[str, Any]:
    plan = artifact.plan
    changes = [c for c in (plan.changes if plan else ()) if c.managed and c.action not in ("no-op", "read")]
    after = instances(artifact.state)
    shape_before = shape(after)
    for change in changes:
        if not change.deposed:
            keep = after.discard if change.action in ("delete", "forget") else after.add
            keep((change.module, change.block, change.key))
    fails = report.change is not None and report.change.cycle == "yes"
    complete = plan is not None and plan.mode == "normal" and not (plan.errored or plan.targets or fails)
    return {
        "digest": digest(artifact.to_bytes()),
        "is_binary": artifact.kind == "plan",
        "changes": bool(changes),
        "shape_before": shape_before,
        "shape_after": None if fails or (plan and plan.errored) else shape(after),
        "thresholds": thresholds_text(thresholds),
        "report": report.to_json(),
        "configuration": artifact.configuration_only().to_bytes() if complete and artifact.configuration else None,
    }


def thresholds_text(thresholds: Thresholds) -> str:
    return f"{thresholds.warning_seconds:g}/{thresholds.critical_seconds:g}"
