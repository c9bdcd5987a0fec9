import os

# Set before anything imports an SDK or starts an engine, so that no test looks for a cloud or an update.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", CHECKPOINT_DISABLE="1", MINIO_UPDATE="off")
# This leaves the managed identity, which asks a metadata server, out of Azure's chain.
os.environ["AZURE_TOKEN_CREDENTIALS"] = "EnvironmentCredential"
for name in [name for name in os.environ if name.startswith("TFKNOT_")]:
    del os.environ[name]
