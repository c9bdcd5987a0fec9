terraform {
  required_providers {
    aws     = { source = "hashicorp/aws", version = "6.46.0" }
    archive = { source = "hashicorp/archive" }
  }
}

provider "aws" {
  region = "us-east-2"
  default_tags {
    tags = { Service = "bookings" }
  }
}

data "aws_region" "current" {}

locals {
  routes = {
    list   = { key = "GET /bookings", memory = 128 }
    create = { key = "POST /bookings", memory = 1024 }
  }
}

resource "aws_kms_key" "main" {
  description             = "Bookings"
  deletion_window_in_days = 30
}

resource "aws_kms_alias" "main" {
  name          = "alias/bookings"
  target_key_id = aws_kms_key.main.key_id
}

resource "aws_dynamodb_table" "bookings" {
  name           = "bookings"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = 20
  attribute {
    name = "id"
    type = "S"
  }
}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["lambda.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "api" {
  name               = "bookings-api"
  assume_role_policy = data.aws_iam_policy_document.assume.json
}

data "aws_iam_policy_document" "api" {
  statement {
    actions   = ["dynamodb:Query", "dynamodb:PutItem"]
    resources = [aws_dynamodb_table.bookings.arn]
  }
  statement {
    actions   = ["sns:Publish"]
    resources = [aws_sns_topic.booked.arn]
  }
}

resource "aws_iam_role_policy" "api" {
  name   = "api"
  role   = aws_iam_role.api.name
  policy = data.aws_iam_policy_document.api.json
}

data "archive_file" "api" {
  type        = "zip"
  output_path = "api.zip"
  source {
    filename = "main.py"
    content  = "def handler(event, context): return 200"
  }
}

resource "aws_lambda_function" "api" {
  for_each         = local.routes
  function_name    = "bookings-${each.key}"
  role             = aws_iam_role.api.arn
  runtime          = "python3.11"
  handler          = "main.handler"
  memory_size      = each.value.memory
  filename         = data.archive_file.api.output_path
  source_code_hash = data.archive_file.api.output_base64sha256
  environment {
    variables = { TABLE = aws_dynamodb_table.bookings.name, TOPIC = aws_sns_topic.booked.arn, LEVEL = "info" }
  }
}

resource "aws_cloudwatch_log_group" "api" {
  for_each          = aws_lambda_function.api
  name              = "/aws/lambda/${each.value.function_name}"
  retention_in_days = 30
}

resource "aws_cognito_user_pool" "guests" {
  name                     = "guests"
  auto_verified_attributes = ["email"]
}

resource "aws_cognito_user_pool_client" "web" {
  name          = "web"
  user_pool_id  = aws_cognito_user_pool.guests.id
  callback_urls = ["https://bookings.example/in"]
}

resource "aws_cognito_user_pool_domain" "guests" {
  domain       = "bookings"
  user_pool_id = aws_cognito_user_pool.guests.id
}

resource "aws_apigatewayv2_api" "main" {
  name          = "bookings"
  protocol_type = "HTTP"
}

resource "aws_apigatewayv2_authorizer" "guests" {
  api_id           = aws_apigatewayv2_api.main.id
  name             = "guests"
  authorizer_type  = "JWT"
  identity_sources = ["$request.header.Authorization"]
  jwt_configuration {
    audience = [aws_cognito_user_pool_client.web.id]
    issuer   = "https://${aws_cognito_user_pool.guests.endpoint}"
  }
}

resource "aws_apigatewayv2_integration" "api" {
  for_each               = aws_lambda_function.api
  api_id                 = aws_apigatewayv2_api.main.id
  integration_type       = "AWS_PROXY"
  integration_uri        = each.value.invoke_arn
  payload_format_version = "2.0"
}

resource "aws_apigatewayv2_route" "api" {
  for_each           = local.routes
  api_id             = aws_apigatewayv2_api.main.id
  route_key          = each.value.key
  target             = "integrations/${aws_apigatewayv2_integration.api[each.key].id}"
  authorization_type = "JWT"
  authorizer_id      = aws_apigatewayv2_authorizer.guests.id
}

resource "aws_lambda_permission" "api" {
  for_each      = aws_lambda_function.api
  statement_id  = "gateway"
  action        = "lambda:InvokeFunction"
  function_name = each.value.function_name
  principal     = "apigateway.amazonaws.com"
  source_arn    = "${aws_apigatewayv2_api.main.execution_arn}/*"
}

resource "aws_sns_topic" "booked" {
  name = "booked"
}

resource "aws_sqs_queue" "billing" {
  name = "billing"
}

data "aws_iam_policy_document" "billing" {
  statement {
    actions   = ["sqs:SendMessage"]
    resources = [aws_sqs_queue.billing.arn]
    principals {
      type        = "Service"
      identifiers = ["sns.amazonaws.com"]
    }
  }
}

resource "aws_sqs_queue_policy" "billing" {
  queue_url = aws_sqs_queue.billing.id
  policy    = data.aws_iam_policy_document.billing.json
}

resource "aws_sns_topic_subscription" "billing" {
  topic_arn = aws_sns_topic.booked.arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.billing.arn
}

resource "aws_cloudwatch_event_rule" "reminders" {
  name                = "reminders"
  schedule_expression = "rate(1 hour)"
}

resource "aws_cloudwatch_event_target" "reminders" {
  rule  = aws_cloudwatch_event_rule.reminders.name
  arn   = aws_lambda_function.api["list"].arn
  input = jsonencode({ due = "1d" })
}

resource "aws_ssm_parameter" "address" {
  name  = "/bookings/${data.aws_region.current.region}/address"
  type  = "String"
  value = aws_apigatewayv2_api.main.api_endpoint
}
