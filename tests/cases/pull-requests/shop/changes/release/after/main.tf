terraform {
  required_providers {
    aws    = { source = "hashicorp/aws", version = "5.100.0" }
    random = { source = "hashicorp/random" }
  }
}

provider "aws" {
  region            = "eu-central-1"
  s3_use_path_style = true
}

variable "environment" {
  default = "staging"
}

locals {
  name = "shop-${var.environment}"
  tags = { Environment = var.environment, Team = "checkout" }
  queues = {
    orders = { timeout = 60, hours = 3 }
    emails = { timeout = 30, hours = 5 }
  }
}

data "aws_availability_zones" "all" {}

resource "aws_vpc" "main" {
  cidr_block           = "10.20.0.0/16"
  enable_dns_hostnames = true
  tags                 = local.tags
}

resource "aws_subnet" "app" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = data.aws_availability_zones.all.names[count.index]
  tags              = merge(local.tags, { Name = "${local.name}-${count.index}" })
}

resource "aws_security_group" "app" {
  name   = "${local.name}-app"
  vpc_id = aws_vpc.main.id
  ingress {
    from_port   = 8080
    to_port     = 8080
    protocol    = "tcp"
    cidr_blocks = [aws_vpc.main.cidr_block]
  }
  egress {
    from_port   = 0
    to_port     = 0
    protocol    = "-1"
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_lb" "app" {
  name            = local.name
  subnets         = aws_subnet.app[*].id
  security_groups = [aws_security_group.app.id]
  tags            = local.tags
}

resource "aws_lb_target_group" "app" {
  name_prefix          = "shop"
  port                 = 8080
  protocol             = "HTTP"
  vpc_id               = aws_vpc.main.id
  deregistration_delay = 30
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.app.arn
  port              = 80
  protocol          = "HTTP"
  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.app.arn
  }
}

resource "aws_iam_role" "app" {
  name = local.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_instance_profile" "app" {
  name = local.name
  role = aws_iam_role.app.name
}

resource "aws_iam_role_policy" "app" {
  role = aws_iam_role.app.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["sqs:SendMessage"], Resource = [for queue in aws_sqs_queue.work : queue.arn] },
      { Effect = "Allow", Action = ["s3:PutObject"], Resource = "${aws_s3_bucket.uploads.arn}/*" },
    ]
  })
}

resource "aws_launch_template" "app" {
  name_prefix            = "shop-"
  image_id               = "ami-12c6146b"
  instance_type          = "t3.small"
  vpc_security_group_ids = [aws_security_group.app.id]
  user_data              = base64encode("#!/bin/sh\nstart --release 42 --database ${aws_db_instance.main.address}\n")
  iam_instance_profile {
    arn = aws_iam_instance_profile.app.arn
  }
}

resource "aws_autoscaling_group" "app" {
  name                      = "${local.name}-${aws_launch_template.app.latest_version}"
  min_size                  = 0
  max_size                  = 4
  vpc_zone_identifier       = aws_subnet.app[*].id
  target_group_arns         = [aws_lb_target_group.app.arn]
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = aws_launch_template.app.id
    version = "$Latest"
  }
  dynamic "tag" {
    for_each = local.tags
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_autoscaling_policy" "out" {
  name                   = "out"
  autoscaling_group_name = aws_autoscaling_group.app.name
  adjustment_type        = "ChangeInCapacity"
  scaling_adjustment     = 1
  cooldown               = 300
  lifecycle {
    ignore_changes = [enabled, predictive_scaling_configuration]
  }
}

resource "aws_cloudwatch_metric_alarm" "busy" {
  alarm_name          = "${local.name}-busy"
  namespace           = "AWS/EC2"
  metric_name         = "CPUUtilization"
  statistic           = "Average"
  period              = 120
  evaluation_periods  = 2
  threshold           = 70
  comparison_operator = "GreaterThanThreshold"
  dimensions          = { AutoScalingGroupName = aws_autoscaling_group.app.name }
  alarm_actions       = [aws_autoscaling_policy.out.arn]
}

resource "random_password" "database" {
  length = 20
}

resource "aws_db_subnet_group" "main" {
  name       = local.name
  subnet_ids = aws_subnet.app[*].id
}

resource "aws_db_instance" "main" {
  identifier              = local.name
  engine                  = "mysql"
  engine_version          = "8.0.35"
  instance_class          = "db.t3.medium"
  allocated_storage       = 50
  username                = "shop"
  password                = random_password.database.result
  db_subnet_group_name    = aws_db_subnet_group.main.name
  backup_retention_period = 3
  skip_final_snapshot     = true
  tags                    = local.tags
}

resource "aws_secretsmanager_secret" "database" {
  name = "${local.name}/database"
}

resource "aws_secretsmanager_secret_version" "database" {
  secret_id     = aws_secretsmanager_secret.database.id
  secret_string = jsonencode({ host = aws_db_instance.main.address, password = random_password.database.result })
}

resource "aws_sqs_queue" "dead" {
  for_each = local.queues
  name     = "${local.name}-${each.key}-dead"
  tags     = local.tags
}

resource "aws_sqs_queue" "work" {
  for_each                   = local.queues
  name                       = "${local.name}-${each.key}-in"
  visibility_timeout_seconds = each.value.timeout
  message_retention_seconds  = each.value.hours * 3600
  tags                       = local.tags
}

resource "random_id" "bucket" {
  byte_length = 4
  keepers     = { environment = var.environment }
}

resource "aws_s3_bucket" "uploads" {
  bucket = "uploads-${random_id.bucket.hex}"
  tags   = local.tags
}

resource "aws_s3_bucket_ownership_controls" "uploads" {
  bucket = aws_s3_bucket.uploads.id
  rule {
    object_ownership = "BucketOwnerPreferred"
  }
}

resource "aws_s3_bucket_notification" "uploads" {
  bucket = aws_s3_bucket.uploads.id
  queue {
    queue_arn     = aws_sqs_queue.work["orders"].arn
    events        = ["s3:ObjectCreated:*"]
    filter_suffix = ".csv"
  }
}

resource "aws_ses_domain_identity" "mail" {
  domain = "shop.example"
}

resource "aws_ses_template" "receipt" {
  name    = "receipt"
  subject = "Your order"
  text    = "Thank you."
}

resource "aws_backup_vault" "main" {
  name = local.name
}

resource "aws_cloudwatch_log_group" "flows" {
  name              = "/vpc/${local.name}"
  retention_in_days = 14
}

resource "aws_flow_log" "main" {
  vpc_id          = aws_vpc.main.id
  traffic_type    = "REJECT"
  log_destination = aws_cloudwatch_log_group.flows.arn
  iam_role_arn    = aws_iam_role.app.arn
}
