"""What is commonly true of providers. Results that rest on this say "likely"."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from tfknot.addrs import ProviderAddress

# The tables bring the whole language with them, and a state alone needs neither.
if TYPE_CHECKING:
    from tfknot.providers.tables import Field, Schema

_CLUSTERS = (
    r"aws_eks_cluster|google_container_cluster|\w+_(kubernetes|k8s|lke|containerengine)_cluster"
    r"|kind_cluster|rancher2_cluster(_v2)?"
)
_DATABASES = (
    r"aws_(db_instance|rds_cluster)|google_sql_database_instance"
    r"|azurerm_(postgresql|mysql|mssql)(_flexible)?_server|digitalocean_database_cluster"
)
_PROVIDER_SOURCES = {
    **dict.fromkeys(("kubernetes", "helm", "kubectl", "flux", "argocd", "kustomization"), _CLUSTERS),
    **dict.fromkeys(("postgresql", "mysql", "mssql"), _DATABASES),
    **dict.fromkeys(
        ("opensearch", "elasticsearch", "elasticstack"), r"aws_(opensearch|elasticsearch)_domain|ec_deployment"
    ),
    "databricks": r"azurerm_databricks_workspace|databricks_mws_workspaces",
    "grafana": r"aws_grafana_workspace|grafana_cloud_stack|azurerm_dashboard_grafana",
    "kafka": r"aws_msk_cluster|confluent_kafka_cluster",
    "rabbitmq": r"aws_mq_broker|cloudamqp_instance",
    "redshift": r"aws_redshift_cluster",
    "vault": r"hcp_vault_cluster",
    "aws": r"aws_organizations_account",
    "azurerm": r"azurerm_subscription",
}
_FORCING = re.compile(
    r"name|name_prefix|bucket|bucket_prefix|identifier|family|ami|image|user_data(_base64)?|role|user|group|member|scope"
    r"|region|location|zone|project|parent|network|subnetwork|namespace|principal|domain|path|triggers(_replace)?|keepers"
    r"|(\w+_)?(availability_zones?|cidr_blocks?|identifier)|\w+_(id|name|arn)"
)
_UPDATED_IN_PLACE = re.compile(r"(display|friendly)_name|(\w+_)?role_arn")
_NAMING = frozenset(
    {"name", "identifier", "cluster_identifier", "bucket", "function_name", "account_id", "domain_name"}
)
_KNOWN_BY_ARGUMENTS = re.compile(r"\w+_(route|record|rule|subnet|association|attachment|membership)")
_STEADY_READS = re.compile(
    r"aws_(regions?|caller_identity|partition|availability_zones?|service_principal|canonical_user_id|elb_service_account)"
    r"|google_(client_config|project|compute_zones)|azurerm_(client_config|subscription)|azuread_client_config"
)


def configures_provider(resource_type: str, provider: ProviderAddress) -> bool:
    """Whether providers of this type are commonly configured from such a resource."""
    pattern = _PROVIDER_SOURCES.get(provider.type)
    return pattern is not None and re.fullmatch(pattern, resource_type) is not None


def is_never_updated(resource_type: str) -> bool:
    return resource_type in ("null_resource", "time_static") or resource_type.startswith(("random_", "local_", "tls_"))


def sounds_forcing(argument: str) -> bool:
    return bool(_FORCING.fullmatch(argument)) and not _UPDATED_IN_PLACE.fullmatch(argument)


def likely_forces_replacement(resource_type: str, argument: str, others: Collection[str]) -> bool:
    """`others` are all the arguments that the block sets. Where the type was not measured, the name decides."""
    if is_never_updated(resource_type):
        return True
    if argument.startswith("user_data") and "user_data_replace_on_change" in others:
        return True
    field = _measured(resource_type, argument)
    return field.forces_if_unknown() if field else sounds_forcing(argument)


def updates_in_place(resource_type: str, argument: str, others: Collection[str]) -> bool:
    """Whether it was measured that a new value of this argument replaces nothing."""
    is_measured = _measured(resource_type, argument) is not None
    return is_measured and not likely_forces_replacement(resource_type, argument, others)


def unsettled_by(resource_type: str, argument: str) -> set[str]:
    """The attributes that turn unknown when this argument is updated in place with an unknown value."""
    schema, field = schema_of(resource_type), _measured(resource_type, argument)
    return {argument, *(schema.unsettles if schema else ()), *(field.unsettles if field else ())}


def schema_of(resource_type: str) -> "Schema | None":
    from tfknot.providers import catalog

    return catalog.schema_of(resource_type)


def _measured(resource_type: str, argument: str) -> "Field | None":
    schema = schema_of(resource_type)
    field = schema.fields.get(argument) if schema else None
    return field if field and field.forces is not None else None


def follows_argument(resource_type: str, attribute: str, argument: str) -> bool:
    """Whether an attribute is unknown whenever the argument is."""
    return attribute == argument or (resource_type, argument, attribute) == ("terraform_data", "input", "output")


def is_steady_read(data_type: str) -> bool:
    """Whether a read gives the same answer whatever the apply does, as the region or the account."""
    return bool(_STEADY_READS.fullmatch(data_type))


def likely_collides(resource_type: str, arguments: Collection[str], forcing: Collection[str]) -> bool:
    """Whether a replacement keeps what makes the object unique, so that the old and the new cannot both exist.

    `arguments` are those that the block sets, and `forcing` those whose change replaces it.
    """
    names = {name for name in _NAMING.intersection(arguments) if f"{name}_prefix" not in arguments}
    if names:
        return names.isdisjoint(forcing)
    return not forcing and _KNOWN_BY_ARGUMENTS.fullmatch(resource_type) is not None
