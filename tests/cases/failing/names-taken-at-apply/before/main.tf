terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}
provider "aws" {
  region = "us-east-1"
  access_key = "test"
  secret_key = "test"
  skip_credentials_validation = true
  skip_metadata_api_check = true
  skip_requesting_account_id = true
  skip_region_validation = true
  s3_use_path_style = true
  max_retries = 1
}
resource "aws_vpc" "v" {
cidr_block="10.0.0.0/16"
}
resource "aws_route_table" "t" {
vpc_id=aws_vpc.v.id
}
resource "aws_internet_gateway" "g" {
vpc_id=aws_vpc.v.id
}
resource "aws_security_group" "cbd" {
name="web"
description="0"
lifecycle { create_before_destroy = true }
}
resource "aws_security_group" "ok" {
name="ok0"
description="0"
lifecycle { create_before_destroy = true }
}
resource "aws_security_group" "host" {
name="host"
vpc_id=aws_vpc.v.id
}
resource "aws_iam_role" "inherits" {
name="r"
path="/p0/"
assume_role_policy = jsonencode({Version="2012-10-17",Statement=[{Effect="Allow",Action="sts:AssumeRole",Principal={Service="ec2.amazonaws.com"}}]})
}
resource "terraform_data" "user" {
input=aws_iam_role.inherits.arn
lifecycle { create_before_destroy = true }
}
resource "aws_security_group_rule" "a" {
security_group_id=aws_security_group.host.id
type="ingress"
protocol="tcp"
from_port=22
to_port=22
cidr_blocks=["10.0.0.0/8"]
}
resource "aws_cloudwatch_log_group" "a" {
name="l"
}
resource "aws_ecr_repository" "a" {
name="repo"
}
resource "aws_s3_bucket" "a" {
bucket="b-one"
}
resource "aws_ssm_parameter" "a" {
name="p"
type="String"
value="v"
}
resource "aws_subnet" "a" {
vpc_id=aws_vpc.v.id
cidr_block="10.0.1.0/24"
}
resource "aws_route" "a" {
route_table_id=aws_route_table.t.id
destination_cidr_block="0.0.0.0/0"
gateway_id=aws_internet_gateway.g.id
}
resource "aws_sns_topic" "a" {
name="t"
}
resource "aws_dynamodb_table" "p" {
name="t1t"
billing_mode="PAY_PER_REQUEST"
hash_key="k0"
deletion_protection_enabled=true
attribute {
name="k0"
type="S"
}
}
