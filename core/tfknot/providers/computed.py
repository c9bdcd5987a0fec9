"""Attributes that a provider fills in, or makes unknown, while it plans, where probing does not find that."""

from collections.abc import Collection

from tfknot.lang.types import STRING
from tfknot.lang.values import Unknown, Value, derived, holds_unknown, is_known, make_set
from tfknot.providers.arguments import Object, items_of

_TAGS = frozenset({"tags", "tags_all"})
_UNVERSIONED_IN_LAMBDA = _TAGS | {
    *("code_signing_config_arn", "replace_security_groups_on_destroy", "replacement_security_group_ids"),
    *("reserved_concurrent_executions", "skip_destroy", "timeouts"),
}
_VERSION_OF_LAMBDA = frozenset({"version", "qualified_arn", "qualified_invoke_arn"})
_UNVERSIONED_IN_TEMPLATE = frozenset({"description", "default_version", "update_default_version", "tags_all"})
_RESTARTS_INSTANCE = frozenset({"instance_type", "user_data", "user_data_base64"})
_PUBLIC_ADDRESS = frozenset({"public_ip", "public_dns"})
_UNITS = ("years", "months", "days", "hours", "minutes", "seconds")
_CALENDAR = ("unix", "year", "month", "day", "hour", "minute", "second")
_RECORD = ("resource_record_name", "resource_record_type", "resource_record_value")

# By type: the arguments whose update makes attributes unknown, and those attributes.
_UNSETTLES = {
    "aws_dynamodb_table": ({"stream_enabled", "stream_view_type"}, {"stream_arn"}),
    "aws_elasticache_replication_group": (
        {"num_cache_clusters", "num_node_groups", "replicas_per_node_group"},
        {"member_clusters"},
    ),
    "aws_lambda_invocation": ({"input"}, {"result"}),
    # The provider knows the new time while it plans. To what depends on it, that is a change all the same.
    "time_offset": ({f"offset_{unit}" for unit in _UNITS}, {"rfc3339", *_CALENDAR}),
    "time_rotating": ({f"rotation_{unit}" for unit in _UNITS}, {"rotation_rfc3339", *_CALENDAR}),
}


def unsettled(kind: str, changed: Collection[str], measured: set[str], arguments: Object, prior: Object) -> set[str]:
    """The attributes that an update turns unknown, given those that the table names."""
    if kind == "aws_launch_template" and set(changed) - _UNVERSIONED_IN_TEMPLATE:
        return measured | {"latest_version", *(["default_version"] if arguments.get("update_default_version") else [])}
    if kind == "aws_lambda_function":
        publishes = arguments.get("publish") is True and set(changed) - _UNVERSIONED_IN_LAMBDA
        return measured | _VERSION_OF_LAMBDA if publishes else measured - _VERSION_OF_LAMBDA
    if kind == "aws_batch_job_definition" and set(changed) - _TAGS - {"deregister_on_new_revision"}:
        return measured | {"arn", "revision"}
    if kind == "aws_instance":
        is_moved = prior.get("public_ip") and _RESTARTS_INSTANCE.intersection(changed)
        return measured | _PUBLIC_ADDRESS if is_moved else measured - _PUBLIC_ADDRESS
    triggers, attributes = _UNSETTLES.get(kind, (set(), set()))
    return measured | attributes if triggers.intersection(changed) else measured


def completed_arguments(kind: str, arguments: Object) -> Object:
    """A certificate's own name is always among its alternative ones."""
    name, others = arguments.get("domain_name"), arguments.get("subject_alternative_names")
    if kind == "aws_acm_certificate" and isinstance(name, str) and isinstance(others, tuple):
        return arguments | {"subject_alternative_names": make_set((*others, name), STRING)}
    return arguments


def known_at_creation(kind: str, arguments: Object) -> Object:
    """The names that a certificate validates are known early, since `for_each` is commonly written over them."""
    if kind != "aws_acm_certificate" or "domain_name" not in arguments:
        return {}
    names = (arguments["domain_name"], *items_of(arguments.get("subject_alternative_names")))
    if holds_unknown(names):
        return {}
    if not is_known(names):
        return {"domain_validation_options": derived("validation", *names)}
    found: Object = {"subject_alternative_names": make_set(names, STRING)}
    if arguments.get("validation_method") == "DNS":
        record: dict[str, Value] = dict.fromkeys(_RECORD, Unknown(STRING))
        options = ({"domain_name": name} | record for name in dict.fromkeys(names))
        found["domain_validation_options"] = make_set(options)
    return found
