terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "5.100.0" }
  }
}

provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
  default_tags {
    tags = { Stack = "site" }
  }
}

locals {
  domain  = "docs.example.com"
  buckets = { site = { versioned = true, days = 90 }, logs = { versioned = false, days = 30 } }
}

resource "aws_s3_bucket" "this" {
  for_each = local.buckets
  bucket   = "acme-${each.key}"
}

resource "aws_s3_bucket_versioning" "this" {
  for_each = local.buckets
  bucket   = aws_s3_bucket.this[each.key].id
  versioning_configuration {
    status = each.value.versioned ? "Enabled" : "Suspended"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "this" {
  for_each = aws_s3_bucket.this
  bucket   = each.value.id
  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = "AES256"
    }
  }
}

resource "aws_s3_bucket_public_access_block" "this" {
  for_each            = aws_s3_bucket.this
  bucket              = each.value.id
  block_public_acls   = true
  block_public_policy = true
}

resource "aws_s3_bucket_cors_configuration" "site" {
  bucket = aws_s3_bucket.this["site"].id
  cors_rule {
    allowed_methods = ["GET", "HEAD"]
    allowed_origins = ["https://${local.domain}"]
  }
}

resource "aws_s3_bucket_acl" "logs" {
  bucket = aws_s3_bucket.this["logs"].id
  acl    = "log-delivery-write"
}

resource "aws_s3_object" "robots" {
  bucket       = aws_s3_bucket.this["site"].id
  key          = "robots.txt"
  content      = "User-agent: *"
  content_type = "text/plain"
  depends_on   = [aws_s3_bucket_versioning.this]
}

resource "aws_ssm_parameter" "robots" {
  name  = "/site/robots"
  type  = "String"
  value = "v${aws_s3_object.robots.version_id}"
}

data "aws_iam_policy_document" "site" {
  statement {
    actions   = ["s3:GetObject"]
    resources = ["${aws_s3_bucket.this["site"].arn}/*"]
    principals {
      type        = "Service"
      identifiers = ["cloudfront.amazonaws.com"]
    }
    condition {
      test     = "StringEquals"
      variable = "AWS:SourceArn"
      values   = [aws_cloudfront_distribution.site.arn]
    }
  }
}

resource "aws_s3_bucket_policy" "site" {
  bucket = aws_s3_bucket.this["site"].id
  policy = data.aws_iam_policy_document.site.json
}

resource "aws_route53_zone" "main" {
  name = "example.com"
}

resource "aws_acm_certificate" "site" {
  domain_name       = local.domain
  validation_method = "DNS"
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_route53_record" "validation" {
  for_each = { for option in aws_acm_certificate.site.domain_validation_options : option.domain_name => option }
  zone_id  = aws_route53_zone.main.zone_id
  name     = each.value.resource_record_name
  type     = each.value.resource_record_type
  records  = [each.value.resource_record_value]
  ttl      = 60
}

resource "aws_cloudfront_origin_access_control" "site" {
  name                              = "site"
  origin_access_control_origin_type = "s3"
  signing_behavior                  = "always"
  signing_protocol                  = "sigv4"
}

resource "aws_cloudfront_distribution" "site" {
  enabled             = true
  wait_for_deployment = false
  aliases             = [local.domain]
  default_root_object = "index.html"
  origin {
    origin_id   = "site"
    domain_name = aws_s3_bucket.this["site"].bucket_regional_domain_name
  }
  default_cache_behavior {
    target_origin_id       = "site"
    allowed_methods        = ["GET", "HEAD"]
    cached_methods         = ["GET", "HEAD"]
    viewer_protocol_policy = "redirect-to-https"
    default_ttl            = 3600
    forwarded_values {
      query_string = false
      cookies {
        forward = "none"
      }
    }
  }
  restrictions {
    geo_restriction {
      restriction_type = "none"
    }
  }
  viewer_certificate {
    acm_certificate_arn = aws_acm_certificate.site.arn
    ssl_support_method  = "sni-only"
  }
  lifecycle {
    ignore_changes = [viewer_certificate[0].cloudfront_default_certificate]
  }
}

resource "aws_route53_record" "site" {
  for_each = toset(["A", "AAAA"])
  zone_id  = aws_route53_zone.main.zone_id
  name     = local.domain
  type     = each.key
  alias {
    name                   = aws_cloudfront_distribution.site.domain_name
    zone_id                = aws_cloudfront_distribution.site.hosted_zone_id
    evaluate_target_health = false
  }
}

resource "aws_route53_record" "status" {
  zone_id = aws_route53_zone.main.zone_id
  name    = "status"
  type    = "CNAME"
  ttl     = 300
  records = ["status.example.net"]
}

resource "aws_route53_health_check" "site" {
  fqdn              = local.domain
  type              = "HTTPS"
  port              = 443
  resource_path     = "/"
  request_interval  = 30
  failure_threshold = 3
}

resource "aws_wafv2_ip_set" "office" {
  name               = "office"
  scope              = "REGIONAL"
  ip_address_version = "IPV4"
  addresses          = ["192.0.2.0/24"]
}

resource "aws_apigatewayv2_api" "search" {
  name          = "search"
  protocol_type = "HTTP"
  cors_configuration {
    allow_origins = ["https://${local.domain}"]
  }
}

resource "aws_apigatewayv2_integration" "search" {
  api_id             = aws_apigatewayv2_api.search.id
  integration_type   = "HTTP_PROXY"
  integration_method = "GET"
  integration_uri    = "https://search.example.net/v1"
}

resource "aws_apigatewayv2_route" "search" {
  api_id    = aws_apigatewayv2_api.search.id
  route_key = "GET /search"
  target    = "integrations/${aws_apigatewayv2_integration.search.id}"
}

resource "aws_sns_topic" "alerts" {
  name = "site-alerts"
}

resource "aws_sns_topic_subscription" "pager" {
  topic_arn = aws_sns_topic.alerts.arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.pager.arn
}

resource "aws_sqs_queue" "pager" {
  name = "site-pager"
}

resource "aws_cloudwatch_log_group" "search" {
  name              = "/api/search"
  retention_in_days = 30
}

resource "aws_cloudwatch_log_metric_filter" "errors" {
  name           = "errors"
  log_group_name = aws_cloudwatch_log_group.search.name
  pattern        = "ERROR"
  metric_transformation {
    name      = "Errors"
    namespace = "Site"
    value     = "1"
  }
}

resource "aws_cloudwatch_metric_alarm" "down" {
  alarm_name          = "site-down"
  namespace           = "AWS/Route53"
  metric_name         = "HealthCheckStatus"
  statistic           = "Minimum"
  period              = 60
  evaluation_periods  = 2
  threshold           = 1
  comparison_operator = "LessThanThreshold"
  dimensions          = { HealthCheckId = aws_route53_health_check.site.id }
  alarm_actions       = [aws_sns_topic.alerts.arn]
}

resource "aws_cloudwatch_dashboard" "site" {
  dashboard_name = "site"
  dashboard_body = jsonencode({
    widgets = [{ type = "alarm", width = 6, properties = { alarms = [aws_cloudwatch_metric_alarm.down.arn] } }]
  })
}
