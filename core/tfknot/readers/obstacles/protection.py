"""The stored values that make a provider refuse to delete an object, or leave it alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from tfknot.addrs import resource_type
from tfknot.model import DESTROYING, ResourceChange
from tfknot.readers.obstacles.objects import ObjectsAt, attribute

LOCK = "azurerm_management_lock"
FINAL_SNAPSHOT = "skip_final_snapshot"


class Protection(NamedTuple):
    """An attribute, and the value with which it stops a deletion unless another attribute is set."""

    attribute: str
    value: str | bool = True
    unless: str = ""


_TYPES_BY_PROTECTION = {
    Protection("deletion_protection"): """
        aws_db_instance aws_rds_cluster aws_rds_global_cluster aws_docdb_cluster aws_neptune_cluster aws_eks_cluster
        aws_qldb_ledger
        google_sql_database_instance google_container_cluster google_bigquery_table google_bigtable_instance
        google_spanner_database google_compute_instance google_cloud_run_v2_service google_cloud_run_v2_job
        google_folder google_secret_manager_secret google_redis_instance google_alloydb_cluster
        google_workflows_workflow google_privateca_certificate_authority
    """,
    Protection("deletion_protection_enabled"): """
        aws_dynamodb_table aws_cloudwatch_log_group google_filestore_instance google_redis_cluster
    """,
    Protection("settings.deletion_protection_enabled"): "google_sql_database_instance",
    Protection("enable_drop_protection"): "google_spanner_database",
    Protection("enable_deletion_protection"): "aws_lb aws_alb",
    Protection("delete_protection"): "aws_networkfirewall_firewall",
    Protection("termination_protection"): "aws_emr_cluster",
    Protection("termination_protection_enabled"): "aws_cloudtrail_event_data_store",
    Protection("deletion_protection", "ACTIVE"): "aws_cognito_user_pool",
    Protection("deletion_protection", "PROTECTED"): "google_bigtable_table",
    Protection("delete_protection_state", "DELETE_PROTECTION_ENABLED"): "google_firestore_database",
    Protection(FINAL_SNAPSHOT, value=False, unless="final_snapshot_identifier"): """
        aws_db_instance aws_rds_cluster aws_docdb_cluster aws_neptune_cluster
    """,
}
PROTECTIONS: dict[str, list[Protection]] = {}
for _protection, _kinds in _TYPES_BY_PROTECTION.items():
    for _kind in _kinds.split():
        PROTECTIONS.setdefault(_kind, []).append(_protection)

# These mean the same in every type of their provider that has them.
_REFUSING = {"google": [Protection("deletion_policy", "PREVENT")]}
_KEEPING = {"aws": [Protection("skip_destroy")], "google": [Protection("deletion_policy", "ABANDON")]}


def mark_protected(changes: list[ResourceChange], objects: ObjectsAt) -> None:
    """Sets `protected_by` and `kept_by`."""
    destroying = [at for at, item in enumerate(changes) if item.managed and item.action in DESTROYING]
    locked = _locked_scopes(changes, objects) if destroying else ()
    for position in destroying:
        change = changes[position]
        kind = resource_type(change.block)
        provider = kind.partition("_")[0]
        if provider in _KEEPING:
            stored = objects(position)[0]
            if name := _first_in_force(_KEEPING[provider], stored):
                changes[position] = replace(change, kept_by=name)
            elif name := _first_in_force([*PROTECTIONS.get(kind, ()), *_REFUSING.get(provider, ())], stored):
                changes[position] = replace(change, protected_by=name)
        elif locked and provider == "azurerm" and kind != LOCK and _path(objects(position)[0], "id").startswith(locked):
            changes[position] = replace(change, protected_by=LOCK)


def _first_in_force(protections: Sequence[Protection], stored: Any) -> str:
    for name, value, unless in protections:
        if attribute(stored, name) == value and not (unless and attribute(stored, unless)):
            return name
    return ""


def _locked_scopes(changes: Sequence[ResourceChange], objects: ObjectsAt) -> tuple[str, ...]:
    """Azure protects with an object of its own, which covers all that lies below its scope."""
    staying = (at for at, item in enumerate(changes) if item.action == "no-op" and not item.alternatives)
    locks = (at for at in staying if changes[at].managed and resource_type(changes[at].block) == LOCK)
    return tuple(filter(None, (_path(objects(position)[0], "scope") for position in locks)))


def _path(stored: Any, name: str) -> str:
    value = attribute(stored, name)
    return f"{value.lower()}/" if value and isinstance(value, str) else ""
