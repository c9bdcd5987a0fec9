terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  region      = "ap-southeast-2"
  max_retries = 1
}

locals {
  name     = "tools"
  tags     = { Owner = "infra" }
  networks = { build = "10.30.0.0/16", shared = "10.31.0.0/16" }
}

resource "aws_vpc" "this" {
  for_each   = local.networks
  cidr_block = each.value
  tags       = merge(local.tags, { Name = each.key })
}

resource "aws_subnet" "this" {
  for_each          = aws_vpc.this
  vpc_id            = each.value.id
  cidr_block        = cidrsubnet(each.value.cidr_block, 8, 1)
  availability_zone = "ap-southeast-2a"
}

resource "aws_vpc_peering_connection" "build" {
  vpc_id      = aws_vpc.this["build"].id
  peer_vpc_id = aws_vpc.this["shared"].id
  auto_accept = true
  tags        = local.tags
}

resource "aws_route" "shared" {
  route_table_id            = aws_vpc.this["build"].main_route_table_id
  destination_cidr_block    = aws_vpc.this["shared"].cidr_block
  vpc_peering_connection_id = aws_vpc_peering_connection.build.id
}

resource "aws_vpc_dhcp_options" "shared" {
  domain_name         = "tools.internal"
  domain_name_servers = ["AmazonProvidedDNS"]
}

resource "aws_vpc_dhcp_options_association" "shared" {
  vpc_id          = aws_vpc.this["shared"].id
  dhcp_options_id = aws_vpc_dhcp_options.shared.id
}

resource "aws_network_interface" "proxy" {
  subnet_id   = aws_subnet.this["shared"].id
  description = "Proxy"
}

resource "aws_instance" "runner" {
  count         = 2
  ami           = "ami-12c6146b"
  instance_type = "t3.large"
  subnet_id     = aws_subnet.this["build"].id
  user_data     = "#!/bin/sh\nregister --labels linux\n"
  tags          = merge(local.tags, { Name = "runner-${count.index}" })
}

resource "aws_route53_zone" "internal" {
  name = "tools.internal"
  vpc {
    vpc_id = aws_vpc.this["shared"].id
  }
  lifecycle {
    ignore_changes = [vpc]
  }
}

resource "aws_route53_record" "runner" {
  count   = 2
  zone_id = aws_route53_zone.internal.zone_id
  name    = "runner-${count.index}"
  type    = "A"
  ttl     = 300
  records = [aws_instance.runner[count.index].private_ip]
}

resource "aws_efs_file_system" "cache" {
  encrypted = true
  lifecycle_policy {
    transition_to_ia = "AFTER_30_DAYS"
  }
  tags = local.tags
}

resource "aws_efs_access_point" "cache" {
  file_system_id = aws_efs_file_system.cache.id
  posix_user {
    uid = 1000
    gid = 1000
  }
}

resource "aws_iam_role" "tasks" {
  name = "${local.name}-tasks"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })
}

resource "aws_ecs_cluster" "main" {
  name = local.name
  setting {
    name  = "containerInsights"
    value = "disabled"
  }
}

resource "aws_ecs_task_definition" "registry" {
  family             = "registry"
  execution_role_arn = aws_iam_role.tasks.arn
  container_definitions = jsonencode([{
    name        = "registry"
    image       = "registry:2.7"
    memory      = 512
    environment = [{ name = "CACHE", value = aws_efs_access_point.cache.id }]
  }])
}

resource "aws_api_gateway_rest_api" "hooks" {
  name = "hooks"
  endpoint_configuration {
    types = ["EDGE"]
  }
}

resource "aws_api_gateway_api_key" "forge" {
  name = "forge-main"
}

resource "aws_api_gateway_usage_plan" "hooks" {
  name = "hooks"
  throttle_settings {
    burst_limit = 50
    rate_limit  = 10
  }
}

resource "aws_api_gateway_usage_plan_key" "forge" {
  usage_plan_id = aws_api_gateway_usage_plan.hooks.id
  key_id        = aws_api_gateway_api_key.forge.id
  key_type      = "API_KEY"
}

resource "aws_cloudformation_stack" "agent" {
  name       = "agent"
  parameters = { Name = "agent-v1" }
  template_body = jsonencode({
    Parameters = { Name = { Type = "String" } }
    Resources  = { Topic = { Type = "AWS::SNS::Topic", Properties = { TopicName = { Ref = "Name" } } } }
    Outputs    = { Topic = { Value = { Ref = "Topic" } } }
  })
}

resource "aws_ssm_parameter" "agent" {
  name  = "/tools/agent"
  type  = "String"
  value = aws_cloudformation_stack.agent.outputs["Topic"]
}

resource "aws_cloudwatch_log_group" "builds" {
  name = "/${local.name}/builds"
}

resource "aws_cloudwatch_event_bus" "builds" {
  name = "builds"
}

resource "aws_cloudwatch_event_archive" "builds" {
  name             = "builds"
  event_source_arn = aws_cloudwatch_event_bus.builds.arn
  retention_days   = 7
}

resource "aws_iam_user" "robot" {
  name = "robot"
  tags = local.tags
}

resource "aws_iam_user_policy" "robot" {
  user = aws_iam_user.robot.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:GetLogEvents", Resource = "${aws_cloudwatch_log_group.builds.arn}:*" }]
  })
}

resource "aws_iam_account_password_policy" "main" {
  minimum_password_length = 12
}
