"""Data sources that ask no server, so that their results follow from their arguments."""

from collections.abc import Callable

from tfknot.lang.values import Value, identical
from tfknot.providers.arguments import Object
from tfknot.providers.inheritance import ProviderDefaults
from tfknot.providers.policy_document import policy_document

# By how the names of its regions start: a partition and its domain.
_PARTITIONS = {
    "cn-": ("aws-cn", "amazonaws.com.cn"),
    "us-gov-": ("aws-us-gov", "amazonaws.com"),
    "us-iso-": ("aws-iso", "c2s.ic.gov"),
    "us-isob-": ("aws-iso-b", "sc2s.sgov.gov"),
    "us-isof-": ("aws-iso-f", "csp.hci.ic.gov"),
    "eu-isoe-": ("aws-iso-e", "cloud.adc-e.uk"),
    "eusc-": ("aws-eusc", "amazonaws.eu"),
    "": ("aws", "amazonaws.com"),
}
_ARN_PARTS = ("partition", "service", "region", "account", "resource")


def _partition_of(region: str) -> tuple[str, str]:
    return next(found for start, found in _PARTITIONS.items() if region.startswith(start))


def _partition(_: Object, provider: ProviderDefaults) -> Object | None:
    if not (region := provider.setting("region")):
        return None
    name, domain = _partition_of(region)
    reverse = ".".join(reversed(domain.split(".")))
    return {"id": name, "partition": name, "dns_suffix": domain, "reverse_dns_prefix": reverse}


def _region(arguments: Object, provider: ProviderDefaults) -> Object | None:
    region = arguments.get("region") or arguments.get("name") or provider.setting("region")
    if not isinstance(region, str) or "endpoint" in arguments:
        return None
    return {"id": region, "name": region, "region": region, "endpoint": f"ec2.{region}.{_partition_of(region)[1]}"}


def _service_principal(arguments: Object, provider: ProviderDefaults) -> Object | None:
    region, service = arguments.get("region") or provider.setting("region"), arguments.get("service_name")
    # Elsewhere the suffix differs from one service to the next.
    if not isinstance(region, str) or _partition_of(region)[0] not in ("aws", "aws-us-gov"):
        return None
    suffix = "amazonaws.com"
    return {"id": f"{service}.{region}.{suffix}", "name": f"{service}.{suffix}", "region": region, "suffix": suffix}


def _arn(arguments: Object, _: ProviderDefaults) -> Object | None:
    arn = str(arguments.get("arn"))
    parts = arn.split(":", 5)[1:]
    return {"id": arn, **dict(zip(_ARN_PARTS, parts, strict=True))} if len(parts) == len(_ARN_PARTS) else None


def with_other_defaults(remote_state: Object, defaults: Value) -> Object:
    """A remote state's stored outputs have its defaults merged in, so those that equal a default are taken for one."""
    outputs, old, new = remote_state.get("outputs"), remote_state.get("defaults") or {}, defaults or {}
    if not (isinstance(outputs, dict) and isinstance(old, dict) and isinstance(new, dict)) or identical(old, new):
        return remote_state
    own = {name: value for name, value in outputs.items() if name not in old or not identical(value, old[name])}
    return remote_state | {"defaults": defaults, "outputs": new | own}


LOCAL_READS: dict[str, Callable[[Object, ProviderDefaults], Object | None]] = {
    "aws_arn": _arn,
    "aws_default_tags": lambda _, provider: {"tags": provider.default_tags},
    "aws_iam_policy_document": lambda arguments, _: policy_document(arguments),
    "aws_partition": _partition,
    "aws_region": _region,
    "aws_service_principal": _service_principal,
    "null_data_source": lambda arguments, _: {"id": "static", "outputs": arguments.get("inputs")},
}
"""Each gives the attributes that it can work out from known arguments, or None."""
