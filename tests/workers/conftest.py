from tests.workers.fixtures import aws_environment, s3, slack, watch

__all__ = ["aws_environment", "s3", "slack", "watch"]
