"""What makes an object unique, for each type whose provider refuses to create a second one.

Types whose create call overwrites or returns the existing object, such as `aws_sqs_queue`, are not listed.
"""

from typing import NamedTuple

# A line has the attributes that name an object and, after `in`, those that say where the name is unique, which may be
# empty. A `global` name is unique across all accounts. After `unless` comes a flag that allows overwriting.
_AWS = """
    aws_api_gateway_domain_name             domain_name in region
    aws_api_gateway_method                  rest_api_id resource_id http_method
    aws_api_gateway_resource                rest_api_id parent_id path_part
    aws_api_gateway_stage                   rest_api_id stage_name
    aws_apigatewayv2_domain_name            domain_name in region
    aws_apigatewayv2_route                  api_id route_key
    aws_apigatewayv2_stage                  api_id name
    aws_autoscaling_group                   name in region
    aws_backup_vault                        name in region
    aws_cloudtrail                          name in region
    aws_cloudwatch_event_bus                name in region
    aws_cloudwatch_log_group                name in region
    aws_codebuild_project                   name in region
    aws_codepipeline                        name in region
    aws_cognito_user_pool_domain            domain in region
    aws_db_instance                         identifier in region
    aws_db_option_group                     name in region
    aws_db_parameter_group                  name in region
    aws_db_subnet_group                     name in region
    aws_dynamodb_table                      name in region
    aws_ecr_repository                      name in region
    aws_ecs_service                         name in cluster region
    aws_eks_access_entry                    cluster_name principal_arn in region
    aws_eks_addon                           cluster_name addon_name in region
    aws_eks_cluster                         name in region
    aws_eks_node_group                      cluster_name node_group_name in region
    aws_elasticache_cluster                 cluster_id in region
    aws_elasticache_parameter_group         name in region
    aws_elasticache_replication_group       replication_group_id in region
    aws_elasticache_subnet_group            name in region
    aws_glue_catalog_database               name in catalog_id region
    aws_iam_group                           name
    aws_iam_instance_profile                name
    aws_iam_openid_connect_provider         url
    aws_iam_policy                          name
    aws_iam_role                            name
    aws_iam_user                            name
    aws_internet_gateway                    vpc_id
    aws_key_pair                            key_name in region
    aws_kinesis_firehose_delivery_stream    name in region
    aws_kinesis_stream                      name in region
    aws_kms_alias                           name in region
    aws_lambda_alias                        function_name name in region
    aws_lambda_function                     function_name in region
    aws_lambda_permission                   function_name statement_id in qualifier region
    aws_launch_configuration                name in region
    aws_launch_template                     name in region
    aws_lb                                  name in region
    aws_lb_listener_rule                    listener_arn priority
    aws_lb_target_group                     name in region
    aws_network_acl_rule                    network_acl_id rule_number in egress
    aws_opensearch_domain                   domain_name in region
    aws_rds_cluster                         cluster_identifier in region
    aws_rds_cluster_instance                identifier in region
    aws_rds_cluster_parameter_group         name in region
    aws_redshift_cluster                    cluster_identifier in region
    aws_route       route_table_id in destination_cidr_block destination_ipv6_cidr_block destination_prefix_list_id
    aws_route53_record                      zone_id name type in set_identifier unless allow_overwrite
    aws_route_table_association             subnet_id
    aws_s3_bucket                           bucket global
    aws_secretsmanager_secret               name in region
    aws_security_group                      name in vpc_id region
    aws_ssm_parameter                       name in region unless overwrite
    aws_subnet                              vpc_id cidr_block
    aws_wafv2_ip_set                        name scope in region
    aws_wafv2_web_acl                       name scope in region
"""
_GOOGLE = """
    google_artifact_registry_repository     repository_id in location project
    google_bigquery_dataset                 dataset_id in project
    google_bigquery_table                   dataset_id table_id in project
    google_cloud_run_v2_service             name location in project
    google_cloud_scheduler_job              name in region project
    google_cloudfunctions2_function         name location in project
    google_compute_address                  name in region project
    google_compute_backend_service          name in project
    google_compute_disk                     name in zone project
    google_compute_firewall                 name in project
    google_compute_global_address           name in project
    google_compute_health_check             name in project
    google_compute_instance                 name in zone project
    google_compute_instance_group_manager   name in zone project
    google_compute_instance_template        name in project
    google_compute_managed_ssl_certificate  name in project
    google_compute_network                  name in project
    google_compute_route                    name in project
    google_compute_router                   name in region project
    google_compute_ssl_certificate          name in project
    google_compute_subnetwork               name in region project
    google_compute_url_map                  name in project
    google_container_cluster                name in location project
    google_container_node_pool              cluster name in location project
    google_dns_managed_zone                 name in project
    google_kms_crypto_key                   key_ring name
    google_kms_key_ring                     name location in project
    google_project                          project_id global
    google_pubsub_subscription              name in project
    google_pubsub_topic                     name in project
    google_redis_instance                   name in region project
    google_secret_manager_secret            secret_id in project
    google_service_account                  account_id in project unless create_ignore_already_exists
    google_sql_database                     instance name in project
    google_sql_database_instance            name in project
    google_storage_bucket                   name global
"""
_AZURE = """
    azurerm_container_registry              name global
    azurerm_cosmosdb_account                name global
    azurerm_dns_a_record                    resource_group_name zone_name name
    azurerm_dns_cname_record                resource_group_name zone_name name
    azurerm_dns_zone                        resource_group_name name
    azurerm_key_vault                       name global
    azurerm_key_vault_secret                key_vault_id name
    azurerm_kubernetes_cluster              resource_group_name name
    azurerm_kubernetes_cluster_node_pool    kubernetes_cluster_id name
    azurerm_lb                              resource_group_name name
    azurerm_linux_virtual_machine           resource_group_name name
    azurerm_linux_web_app                   resource_group_name name
    azurerm_log_analytics_workspace         resource_group_name name
    azurerm_managed_disk                    resource_group_name name
    azurerm_mssql_database                  server_id name
    azurerm_mssql_server                    name global
    azurerm_network_interface               resource_group_name name
    azurerm_network_security_group          resource_group_name name
    azurerm_network_security_rule           resource_group_name network_security_group_name name
    azurerm_postgresql_flexible_server      name global
    azurerm_private_dns_zone                resource_group_name name
    azurerm_private_endpoint                resource_group_name name
    azurerm_public_ip                       resource_group_name name
    azurerm_resource_group                  name
    azurerm_role_assignment                 scope principal_id role_definition_name
    azurerm_route                           resource_group_name route_table_name name
    azurerm_route_table                     resource_group_name name
    azurerm_service_plan                    resource_group_name name
    azurerm_servicebus_queue                namespace_id name
    azurerm_storage_account                 name global
    azurerm_storage_container               name in storage_account_id storage_account_name
    azurerm_subnet                          resource_group_name virtual_network_name name
    azurerm_user_assigned_identity          resource_group_name name
    azurerm_virtual_network                 resource_group_name name
    azurerm_windows_virtual_machine         resource_group_name name
"""
_IN_NAMESPACE = ("config_map", "deployment", "secret", "service", "service_account", "stateful_set")
_KUBERNETES = [
    "kubernetes_namespace metadata.name",
    *(f"kubernetes_{kind} metadata.name in metadata.namespace" for kind in _IN_NAMESPACE),
]


class Uniqueness(NamedTuple):
    """The attributes that no two objects of a type can all share. A dot leads into a nested block."""

    family: str
    """Types of one family make the same kind of object, and so share their names."""
    names: tuple[str, ...]
    scope: tuple[str, ...] = ()
    is_global: bool = False
    overwrites: str = ""


def _parsed(line: str) -> Uniqueness:
    rest, _, overwrites = line.partition(" unless ")
    named, _, scope = rest.partition(" in ")
    kind, *names = named.removesuffix(" global").split()
    return Uniqueness(kind, tuple(names), tuple(scope.split()), named.endswith(" global"), overwrites)


FIREWALL_RULE = "aws_security_group_rule"
"""The family whose objects are compared source by source, in `names.py`."""
_RULE = Uniqueness(
    FIREWALL_RULE,
    ("security_group_id", "ip_protocol", "from_port", "to_port"),
    ("cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id"),
)

_LINES = (*(_AWS + _GOOGLE + _AZURE).splitlines(), *_KUBERNETES)
UNIQUENESS = {item.family: item for item in map(_parsed, filter(None, _LINES))}
UNIQUENESS |= {f"{kind}_v1": item for kind, item in UNIQUENESS.items() if kind.startswith("kubernetes_")}
UNIQUENESS |= {kind.replace("_lb", "_alb"): item for kind, item in UNIQUENESS.items() if kind.startswith("aws_lb")}
UNIQUENESS |= {
    "aws_vpc_security_group_ingress_rule": _RULE,
    "aws_vpc_security_group_egress_rule": _RULE,
    FIREWALL_RULE: Uniqueness(
        FIREWALL_RULE,
        ("security_group_id", "protocol", "from_port", "to_port"),
        ("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "source_security_group_id", "self"),
    ),
}
