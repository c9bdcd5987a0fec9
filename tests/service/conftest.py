from tests.workers.fixtures import aws_environment, database_url, s3, slack, watch

__all__ = ["aws_environment", "database_url", "s3", "slack", "watch"]
