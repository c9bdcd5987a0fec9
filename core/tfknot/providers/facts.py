"""Behaviour that probing does not find, because it depends on real values or on two arguments at once.

tests/cases/provider-edits.jsonl holds the real provider's answers on them.
"""

import re
from collections.abc import Callable
from ipaddress import IPv4Network
from typing import NamedTuple, TypeAlias

from tfknot.lang.values import Value, holds_unknown, holds_unseen, is_known
from tfknot.providers.arguments import Object, items_of


class Edited(NamedTuple):
    """An argument's old and new value with the object around them, by which a hand-written rule judges it."""

    old: Value
    new: Value
    arguments: Object
    prior: Object


Rule: TypeAlias = Callable[[Edited], bool | None]
"""None where that cannot be told."""


def _always(_: Edited) -> bool:
    return True


def _never(_: Edited) -> bool:
    return False


def _undecided(_: Edited) -> None:
    return None


def _if_set(flag: str) -> Rule:
    return lambda edit: bool(value) if is_known(value := edit.arguments.get(flag)) else None


def _by_values(decide: Callable[[Value, Value], bool | None]) -> Rule:
    return lambda edit: None if holds_unseen((edit.old, edit.new)) else decide(edit.old, edit.new)


def _where(name: str, value: Value, rule: Rule) -> Rule:
    """A rule for the objects that have this value stored."""
    return lambda edit: edit.prior.get(name) == value and rule(edit)


def _comes_or_goes(edit: Edited) -> bool:
    return (edit.old is None) != (edit.new is None)


def _has_a_key(edit: Edited) -> bool:
    """Null values alone force nothing. `retyping` sees to a key that goes."""
    sides = (side.values() if isinstance(side, dict) else [side] for side in (edit.old, edit.new))
    return any(value is not None for values in sides for value in values)


def _version(text: Value) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", text)] if isinstance(text, str) else []


@_by_values
def _downgrades(old: Value, new: Value) -> bool | None:
    before, after = _version(old), _version(new)
    # "6.x" is no older than "6.2".
    return after < before[: len(after)] if before and after else None


@_by_values
def _leaves_major(old: Value, new: Value) -> bool | None:
    before, after = _version(old), _version(new)
    return before[0] != after[0] if before and after else None


@_by_values
def _gains_or_loses_all(old: Value, new: Value) -> bool:
    return is_known(new) and bool(old) != bool(new)


@_by_values
def _loses_an_item(old: Value, new: Value) -> bool:
    return is_known(new) and any(item not in items_of(new) for item in items_of(old))


@_by_values
def _keeps_no_item(old: Value, new: Value) -> bool:
    return not any(item in items_of(new) for item in items_of(old))


@_by_values
def _loses_addresses(old: Value, new: Value) -> bool | None:
    try:
        return not IPv4Network(str(old)).subnet_of(IPv4Network(str(new)))
    except ValueError:
        return None


@_by_values
def _may_be_due(old: Value, new: Value) -> bool | None:
    """A longer time for early renewal replaces a certificate that is that close to its end."""
    return False if isinstance(new, int) and isinstance(old, int) and new <= old else None


def _outside_aurora(edit: Edited) -> bool:
    return not str(edit.prior.get("engine")).startswith("aurora")


def _before_redis_7(edit: Edited) -> bool:
    return _version(edit.prior.get("engine_version_actual")) < [7, 0, 5]


def _subnet_hands_out_ipv6(edit: Edited) -> bool | None:
    """Version 6 of the provider replaces such a subnet, and version 5 does not."""
    return None if edit.old and edit.prior.get("assign_ipv6_address_on_creation") else False


def _gains_dns_options(edit: Edited) -> bool | None:
    """Late releases of version 6 replace an endpoint that has none stored, as its private domains become unknown."""
    return False if edit.prior.get("dns_options") else None


def _strategy_needs_new_service(edit: Edited) -> bool | None:
    """Version 5 of the provider also replaces a service that gets its first strategy, or loses its last."""
    if not edit.arguments.get("force_new_deployment"):
        return True
    return False if all(side.get("capacity_provider_strategy") for side in (edit.prior, edit.arguments)) else None


def _pins_another_version(edit: Edited) -> bool | None:
    """What `$Latest` and `$Default` stand for is asked of the cloud."""
    return None if "$" in f"{edit.old}{edit.new}" or edit.old is None else True


def _batch_cannot_update(edit: Edited) -> bool:
    """AWS Batch changes machines in place only under its own role, and not with its oldest way of choosing them."""
    resources = next(iter(items_of(edit.prior.get("compute_resources"))), None)
    if not isinstance(resources, dict) or str(resources.get("type")).upper().startswith("FARGATE"):
        return False
    role = edit.prior.get("service_role")
    has_own_role = not role or "/aws-service-role/batch." in str(role)
    return not has_own_role or str(resources.get("allocation_strategy") or "BEST_FIT").upper() == "BEST_FIT"


_RULE_SOURCES = ("cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id")
_RULES = ("aws_vpc_security_group_ingress_rule", "aws_vpc_security_group_egress_rule")
_BATCH_MACHINES = (
    *("allocation_strategy", "bid_percentage", "ec2_configuration", "ec2_key_pair", "image_id", "instance_role"),
    *("instance_type", "launch_template", "security_group_ids", "subnets", "tags"),
)
_RANDOM_KINDS = ("id", "integer", "password", "pet", "shuffle", "string", "uuid")
_NETWORK_BALANCER = {"security_groups": _gains_or_loses_all, "subnets": _loses_an_item}

_FORCES: dict[tuple[str, ...], Rule] = {
    **{
        (kind, name): _where("load_balancer_type", "network", rule)
        for kind in ("aws_lb", "aws_alb")
        for name, rule in _NETWORK_BALANCER.items()
    },
    **{("aws_batch_compute_environment", "compute_resources", name): _batch_cannot_update for name in _BATCH_MACHINES},
    ("aws_dynamodb_table", "attribute"): _never,
    ("aws_dynamodb_table", "global_secondary_index"): _never,
    ("aws_dynamodb_table", "local_secondary_index"): _always,
    ("aws_dynamodb_table", "range_key"): _always,
    **{
        ("aws_ecs_capacity_provider", "auto_scaling_group_provider", name): _never
        for name in ("managed_draining", "managed_scaling", "managed_termination_protection")
    },
    ("aws_ecs_service", "capacity_provider_strategy"): _strategy_needs_new_service,
    ("aws_elasticache_cluster", "engine"): _always,
    ("aws_elasticache_cluster", "num_cache_nodes"): _never,
    ("aws_elasticache_cluster", "engine_version"): _downgrades,
    ("aws_elasticache_cluster", "node_type"): _where("engine", "memcached", _always),
    ("aws_elasticache_replication_group", "engine"): _where("engine", "valkey", _always),
    ("aws_elasticache_replication_group", "engine_version"): _downgrades,
    ("aws_elasticache_replication_group", "transit_encryption_enabled"): _before_redis_7,
    # The provider asks the cloud whether it can make that upgrade.
    ("aws_elasticsearch_domain", "elasticsearch_version"): _undecided,
    ("aws_opensearch_domain", "engine_version"): _undecided,
    ("aws_elb", "subnets"): _keeps_no_item,
    ("aws_instance", "launch_template", "version"): _pins_another_version,
    ("aws_instance", "user_data"): _if_set("user_data_replace_on_change"),
    ("aws_instance", "user_data_base64"): _if_set("user_data_replace_on_change"),
    ("aws_lambda_invocation", "input"): _where("lifecycle_scope", "CREATE_ONLY", _always),
    ("aws_msk_cluster", "kafka_version"): _downgrades,
    ("aws_mwaa_environment", "airflow_version"): _leaves_major,
    ("aws_rds_cluster", "storage_type"): _outside_aurora,
    ("aws_subnet", "ipv6_cidr_block"): _subnet_hands_out_ipv6,
    ("aws_vpc", "instance_tenancy"): _by_values(lambda old, new: (old, new) != ("dedicated", "default")),
    ("aws_vpc_endpoint", "dns_options"): _gains_dns_options,
    ("aws_vpc_endpoint", "dns_options", "private_dns_preference"): _always,
    ("aws_vpc_endpoint", "dns_options", "private_dns_specified_domains"): _always,
    **{(rule, source): _comes_or_goes for rule in _RULES for source in _RULE_SOURCES},
    ("google_compute_subnetwork", "ip_cidr_range"): _loses_addresses,
    **{
        (f"kubernetes_{kind}", name): _where("immutable", True, _always)
        for kind in ("config_map", "config_map_v1", "secret", "secret_v1")
        for name in ("data", "binary_data")
    },
    **{(f"random_{kind}", "keepers"): _has_a_key for kind in _RANDOM_KINDS},
    **{(f"tls_{kind}_signed_cert", "early_renewal_hours"): _may_be_due for kind in ("self", "locally")},
    ("tls_cert_request", "private_key_pem"): _always,
    ("tls_self_signed_cert", "private_key_pem"): _always,
    **{
        ("tls_locally_signed_cert", name): _always for name in ("ca_cert_pem", "ca_private_key_pem", "cert_request_pem")
    },
}


def forcing_rule(kind: str, path: tuple[str, ...]) -> Rule | None:
    """What decides whether an edit replaces the object. A block's rule covers what is inside it."""
    rules = (_FORCES.get((kind, *path[:length])) for length in range(len(path), 0, -1))
    return next(filter(None, rules), None)


def _storage_grew_by_itself(edit: Edited) -> bool:
    stored, asked, most = edit.old, edit.new, edit.arguments.get("max_allocated_storage")
    return isinstance(stored, int) and isinstance(asked, int) and isinstance(most, int) and asked < stored <= most


def _not_redeployed(edit: Edited) -> bool:
    return not edit.arguments.get("force_new_deployment") and not holds_unknown(edit.arguments)


def _stays_off(edit: Edited) -> bool:
    blocks = (*items_of(edit.old), *items_of(edit.new))
    return all(isinstance(block, dict) and not block.get("enabled") for block in blocks)


def _is_for_all_protocols(edit: Edited) -> bool:
    """Such a rule has no ports, and is stored with zeros whatever was written."""
    return str(edit.arguments.get("protocol")).lower() in ("-1", "all")


OVERLOOKED: dict[tuple[str, ...], Callable[[Edited], bool]] = {
    ("aws_apigatewayv2_integration", "integration_method"): lambda edit: (
        (edit.old, edit.new, edit.arguments.get("integration_type")) == ("POST", None, "AWS_PROXY")
    ),
    ("aws_db_instance", "allocated_storage"): _storage_grew_by_itself,
    **{("aws_dynamodb_table", name): _stays_off for name in ("point_in_time_recovery", "server_side_encryption")},
    ("aws_dynamodb_table", "table_class"): lambda edit: (edit.old or "STANDARD") == (edit.new or "STANDARD"),
    ("aws_ecs_service", "triggers"): _not_redeployed,
    ("aws_lambda_event_source_mapping", "batch_size"): lambda edit: (
        edit.new is None and edit.old == (10 if ":sqs:" in str(edit.prior.get("event_source_arn")) else 100)
    ),
    **{("aws_security_group_rule", port): _is_for_all_protocols for port in ("from_port", "to_port")},
    ("aws_sqs_queue", "kms_data_key_reuse_period_seconds"): lambda edit: not edit.arguments.get("kms_master_key_id"),
    ("aws_ssm_parameter", "tier"): lambda edit: edit.new == "Intelligent-Tiering",
}
"""By type and path: whether the provider takes two different values for no change."""

EQUIVALENCE: dict[tuple[str, ...], tuple[str, ...]] = {
    ("aws_batch_job_definition", "container_properties"): ("containers",),
    ("aws_ecs_task_definition", "container_definitions"): ("ecs",),
    ("aws_iam_openid_connect_provider", "url"): ("scheme",),
    ("aws_iam_role", "inline_policy", "policy"): ("policy",),
    ("aws_lambda_alias", "function_name"): ("link",),
    ("aws_lambda_event_source_mapping", "function_name"): ("link",),
    ("aws_security_group_rule", "protocol"): ("protocol",),
    ("aws_network_acl_rule", "protocol"): ("protocol",),
    **{
        (kind, direction, "protocol"): ("protocol",)
        for kind in ("aws_security_group", "aws_default_security_group", "aws_network_acl", "aws_default_network_acl")
        for direction in ("ingress", "egress")
    },
}
