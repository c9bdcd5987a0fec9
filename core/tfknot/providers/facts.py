"""Behaviour that probing does not find, because it depends on real values or on two arguments at once."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from tfknot.language.values import Value, is_known
from tfknot.providers.arguments import Object


class Edited(NamedTuple):
    old: Value
    new: Value
    arguments: Object


def _if_set(flag: str) -> Callable[[Edited], bool | None]:
    return lambda edit: bool(value) if is_known(value := edit.arguments.get(flag)) else None


def _comes_or_goes(edit: Edited) -> bool:
    return (edit.old is None) != (edit.new is None)


_RULE_SOURCES = ("cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id")
_RULES = ("aws_vpc_security_group_ingress_rule", "aws_vpc_security_group_egress_rule")

FORCES: dict[tuple[str, ...], Callable[[Edited], bool | None]] = {
    ("aws_instance", "user_data"): _if_set("user_data_replace_on_change"),
    ("aws_instance", "user_data_base64"): _if_set("user_data_replace_on_change"),
    ("aws_ssm_parameter", "tier"): lambda edit: (edit.old, edit.new) == ("Advanced", "Standard"),
    ("tls_cert_request", "private_key_pem"): lambda _: True,
    ("tls_self_signed_cert", "private_key_pem"): lambda _: True,
    **{
        ("tls_locally_signed_cert", name): lambda _: True
        for name in ("ca_cert_pem", "ca_private_key_pem", "cert_request_pem")
    },
    **{(rule, source): _comes_or_goes for rule in _RULES for source in _RULE_SOURCES},
}
"""By type and path: whether an edit replaces the object. None where that cannot be told."""

EQUIVALENCE: dict[tuple[str, ...], tuple[str, ...]] = {
    ("aws_ecs_task_definition", "container_definitions"): ("containers",),
    ("aws_security_group_rule", "protocol"): ("protocol",),
    ("aws_network_acl_rule", "protocol"): ("protocol",),
    **{
        (kind, direction, "protocol"): ("protocol",)
        for kind in ("aws_security_group", "aws_default_security_group", "aws_network_acl", "aws_default_network_acl")
        for direction in ("ingress", "egress")
    },
}

_UNVERSIONED_IN_LAMBDA = frozenset({"tags", "tags_all", "reserved_concurrent_executions", "skip_destroy", "timeouts"})


def also_unsettled(kind: str, changed: Collection[str], unsettled: Collection[str], arguments: Object) -> set[str]:
    """More attributes that an update turns unknown, given those that the table names."""
    if kind == "aws_launch_template" and arguments.get("update_default_version") and "latest_version" in unsettled:
        return {"default_version"}
    if kind == "aws_lambda_function" and arguments.get("publish") and set(changed) - _UNVERSIONED_IN_LAMBDA:
        return {"version", "qualified_arn", "qualified_invoke_arn"}
    if "terraform_labels" in changed:
        return {"effective_labels"}
    return set()
