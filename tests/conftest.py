import os

# Set before anything imports boto3 or starts an engine, so that no test looks for a cloud or an update.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", CHECKPOINT_DISABLE="1", MINIO_UPDATE="off")
for name in [name for name in os.environ if name.startswith("TFKNOT_")]:
    del os.environ[name]
