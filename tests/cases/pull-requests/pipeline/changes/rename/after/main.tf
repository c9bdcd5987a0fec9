terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  region = "us-west-2"
  default_tags {
    tags = { Stack = "events" }
  }
}

data "aws_caller_identity" "current" {}

locals {
  prefix = "clicks"
  lake   = "arn:aws:s3:::acme-lake"
}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["firehose.amazonaws.com", "lambda.amazonaws.com", "scheduler.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "pipeline" {
  name               = "${local.prefix}-pipeline"
  assume_role_policy = data.aws_iam_policy_document.assume.json
}

resource "aws_kinesis_stream" "raw" {
  name        = "${local.prefix}-raw"
  shard_count = 2
}

resource "aws_kinesis_firehose_delivery_stream" "lake" {
  name        = "${local.prefix}-lake"
  destination = "extended_s3"
  kinesis_source_configuration {
    kinesis_stream_arn = aws_kinesis_stream.raw.arn
    role_arn           = aws_iam_role.pipeline.arn
  }
  extended_s3_configuration {
    role_arn       = aws_iam_role.pipeline.arn
    bucket_arn     = local.lake
    prefix         = "raw/"
    buffering_size = 64
  }
}

resource "aws_dynamodb_table" "sessions" {
  name             = "sessions"
  billing_mode     = "PAY_PER_REQUEST"
  hash_key         = "id"
  range_key        = "at"
  stream_enabled   = true
  stream_view_type = "NEW_IMAGE"
  dynamic "attribute" {
    for_each = { id = "S", at = "N", user = "S" }
    content {
      name = attribute.key
      type = attribute.value
    }
  }
  global_secondary_index {
    name            = "by-user"
    hash_key        = "user"
    projection_type = "KEYS_ONLY"
  }
  ttl {
    attribute_name = "expires"
    enabled        = true
  }
}

resource "aws_lambda_function" "enrich" {
  function_name = "${local.prefix}-enrich"
  role          = aws_iam_role.pipeline.arn
  package_type  = "Image"
  image_uri     = "${data.aws_caller_identity.current.account_id}.dkr.ecr.us-west-2.amazonaws.com/enrich:3"
  timeout       = 60
  lifecycle {
    ignore_changes = [image_config]
  }
}

resource "aws_lambda_event_source_mapping" "sessions" {
  function_name     = aws_lambda_function.enrich.arn
  event_source_arn  = aws_dynamodb_table.sessions.stream_arn
  starting_position = "LATEST"
}

resource "aws_sqs_queue" "nightly" {
  name          = "${local.prefix}-nightly"
  delay_seconds = 300
}

resource "aws_scheduler_schedule" "nightly" {
  name                = "nightly"
  schedule_expression = "cron(0 3 * * ? *)"
  flexible_time_window {
    mode = "OFF"
  }
  target {
    arn      = aws_sqs_queue.nightly.arn
    role_arn = aws_iam_role.pipeline.arn
  }
}

resource "aws_cloudwatch_event_bus" "main" {
  name = local.prefix
}

resource "aws_cloudwatch_event_rule" "orders" {
  name           = "orders"
  event_bus_name = aws_cloudwatch_event_bus.main.name
  event_pattern  = jsonencode({ source = ["shop"], detail-type = ["placed"] })
}

resource "aws_cloudwatch_event_target" "orders" {
  rule           = aws_cloudwatch_event_rule.orders.name
  event_bus_name = aws_cloudwatch_event_bus.main.name
  target_id      = "stream"
  arn            = aws_kinesis_stream.raw.arn
  role_arn       = aws_iam_role.pipeline.arn
}

resource "aws_glue_catalog_database" "lake" {
  name = "lake"
}

resource "aws_glue_catalog_table" "raw" {
  name          = "raw"
  database_name = aws_glue_catalog_database.lake.name
  table_type    = "EXTERNAL_TABLE"
  partition_keys {
    name = "day"
    type = "string"
  }
  storage_descriptor {
    location = "s3://acme-lake/raw/"
    columns {
      name = "id"
      type = "string"
    }
  }
}

resource "aws_athena_workgroup" "analysts" {
  name = "analysts"
  configuration {
    result_configuration {
      output_location = "s3://acme-lake/results/"
    }
  }
}

resource "aws_batch_job_definition" "export" {
  name = "export"
  type = "container"
  container_properties = jsonencode({
    image                = "export:1"
    command              = ["export", "--all"]
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "2048" }]
  })
}

resource "aws_ssm_document" "replay" {
  name          = "replay"
  document_type = "Command"
  content = jsonencode({
    schemaVersion = "2.2"
    description   = "Replays a day"
    mainSteps     = [{ action = "aws:runShellScript", name = "replay", inputs = { runCommand = ["replay --day"] } }]
  })
}

resource "aws_ssm_parameter" "published" {
  for_each = {
    job      = aws_batch_job_definition.export.arn
    document = aws_ssm_document.replay.latest_version
    lake     = aws_kinesis_firehose_delivery_stream.lake.arn
  }
  name  = "/events/${each.key}"
  type  = "String"
  value = each.value
}

resource "aws_cognito_user_pool" "analysts" {
  name = "analysts"
  password_policy {
    minimum_length                   = 10
    temporary_password_validity_days = 7
  }
}

resource "aws_cognito_user_group" "admins" {
  name         = "admins"
  user_pool_id = aws_cognito_user_pool.analysts.id
}

resource "aws_ecr_repository" "export" {
  name = "export"
}

data "aws_iam_policy_document" "pipeline" {
  statement {
    actions   = ["kinesis:PutRecord", "dynamodb:Query", "sqs:SendMessage"]
    resources = [aws_kinesis_stream.raw.arn, aws_dynamodb_table.sessions.arn, aws_sqs_queue.nightly.arn]
  }
}

resource "aws_iam_policy" "pipeline" {
  name   = "pipeline"
  policy = data.aws_iam_policy_document.pipeline.json
}

resource "aws_iam_role_policy_attachment" "pipeline" {
  role       = aws_iam_role.pipeline.name
  policy_arn = aws_iam_policy.pipeline.arn
}
