"""The resource types whose objects hold data, or cannot be made again as they were."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

_TYPES_BY_CONTENT = {
    "its databases": """
        aws_db_instance aws_rds_cluster aws_docdb_cluster aws_docdbelastic_cluster aws_neptune_cluster
        aws_redshift_cluster aws_redshiftserverless_namespace aws_lightsail_database aws_dsql_cluster
        google_sql_database_instance google_alloydb_cluster google_spanner_instance
        azurerm_mssql_server azurerm_mssql_managed_instance azurerm_postgresql_server
        azurerm_postgresql_flexible_server azurerm_mysql_flexible_server azurerm_cosmosdb_account
        azurerm_kusto_cluster azurerm_synapse_workspace
    """,
    "its tables": """
        aws_timestreamwrite_database aws_keyspaces_keyspace
        google_sql_database google_spanner_database google_bigquery_dataset google_bigtable_instance
        azurerm_mssql_database azurerm_mssql_managed_database azurerm_postgresql_database
        azurerm_postgresql_flexible_server_database azurerm_mysql_flexible_database azurerm_kusto_database
        azurerm_synapse_sql_pool
    """,
    "its records": """
        aws_dynamodb_table aws_timestreamwrite_table aws_keyspaces_table aws_s3tables_table
        aws_opensearch_domain aws_elasticsearch_domain aws_opensearchserverless_collection
        aws_elasticache_cluster aws_elasticache_replication_group aws_elasticache_serverless_cache aws_memorydb_cluster
        google_bigquery_table google_bigtable_table google_firestore_database google_redis_instance google_redis_cluster
        azurerm_cosmosdb_sql_database azurerm_cosmosdb_sql_container azurerm_cosmosdb_mongo_database
        azurerm_cosmosdb_mongo_collection azurerm_cosmosdb_table azurerm_storage_table azurerm_redis_cache
        azurerm_search_service
    """,
    "the objects in it": """
        aws_s3_bucket aws_s3_directory_bucket aws_s3tables_table_bucket aws_glacier_vault
        google_storage_bucket
        azurerm_storage_account azurerm_storage_container azurerm_storage_data_lake_gen2_filesystem
    """,
    "its files": """
        aws_ebs_volume aws_efs_file_system aws_fsx_lustre_file_system aws_fsx_windows_file_system
        aws_fsx_ontap_file_system aws_fsx_ontap_volume aws_fsx_openzfs_file_system aws_fsx_openzfs_volume
        aws_codecommit_repository
        google_compute_disk google_compute_region_disk google_filestore_instance google_netapp_volume
        azurerm_managed_disk azurerm_storage_share azurerm_netapp_volume
        kubernetes_persistent_volume kubernetes_persistent_volume_v1
        kubernetes_persistent_volume_claim kubernetes_persistent_volume_claim_v1
    """,
    "the backups that it holds": """
        aws_backup_vault aws_db_snapshot aws_db_cluster_snapshot aws_ebs_snapshot
        google_compute_snapshot
        azurerm_recovery_services_vault azurerm_data_protection_backup_vault azurerm_snapshot
    """,
    "its images and packages": """
        aws_ecr_repository aws_ecrpublic_repository aws_codeartifact_repository
        google_artifact_registry_repository
        azurerm_container_registry
    """,
    "the key, without which nothing that it encrypted or signed can be used": """
        aws_kms_key aws_kms_external_key aws_acmpca_certificate_authority aws_cloudhsm_v2_cluster
        google_kms_crypto_key google_privateca_certificate_authority
        azurerm_key_vault_key azurerm_key_vault_managed_hardware_security_module
    """,
    "the secrets that it holds": """
        aws_secretsmanager_secret
        google_secret_manager_secret google_secret_manager_regional_secret
        azurerm_key_vault azurerm_key_vault_secret
    """,
    "its users": "aws_cognito_user_pool aws_directory_service_directory",
    "its messages": """
        aws_sqs_queue aws_kinesis_stream aws_msk_cluster aws_msk_serverless_cluster aws_mq_broker
        google_pubsub_subscription google_cloud_tasks_queue google_managed_kafka_cluster
        azurerm_servicebus_namespace azurerm_servicebus_queue azurerm_servicebus_topic azurerm_servicebus_subscription
        azurerm_eventhub_namespace azurerm_eventhub azurerm_storage_queue
    """,
    "its logs and metrics": """
        aws_cloudwatch_log_group aws_cloudtrail_event_data_store aws_prometheus_workspace
        google_logging_project_bucket_config
        azurerm_log_analytics_workspace
    """,
    "its DNS records": """
        aws_route53_zone
        google_dns_managed_zone
        azurerm_dns_zone azurerm_private_dns_zone
    """,
    "all that is in it": """
        aws_eks_cluster
        google_container_cluster google_project
        azurerm_kubernetes_cluster azurerm_resource_group
        kubernetes_namespace kubernetes_namespace_v1
    """,
}

CONTENTS = {kind: content for content, kinds in _TYPES_BY_CONTENT.items() for kind in kinds.split()}


def data_held_by(resource_type: str, own_types: Iterable[str] = ()) -> str | None:
    """What is lost with such an object, as in "its messages". None for a type that holds no data.

    `own_types` are those that the user adds. In them, `*` stands for any text.
    """
    if resource_type in CONTENTS:
        return CONTENTS[resource_type]
    return "its data" if any(fnmatchcase(resource_type, pattern) for pattern in own_types) else None
