terraform {
  required_providers {
    aws    = { source = "hashicorp/aws", version = "6.46.0" }
    random = { source = "hashicorp/random" }
  }
}

provider "aws" {
  region = "eu-west-1"
}

locals {
  tags = { Team = "data" }
}

resource "aws_vpc" "main" {
  cidr_block = "10.8.0.0/16"
  tags       = local.tags
}

resource "aws_subnet" "main" {
  for_each          = { a = 0, b = 1 }
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
  availability_zone = "eu-west-1${each.key}"
}

resource "aws_kms_key" "data" {
  enable_key_rotation = true
  tags                = local.tags
}

resource "random_password" "database" {
  length  = 24
  special = false
}

resource "aws_db_subnet_group" "main" {
  name       = "ledger"
  subnet_ids = [for subnet in aws_subnet.main : subnet.id]
}

resource "aws_db_parameter_group" "main" {
  name_prefix = "ledger-"
  family      = "postgres15"
  parameter {
    name  = "log_connections"
    value = 1
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_db_instance" "main" {
  identifier           = "books"
  engine               = "postgres"
  engine_version       = "15.4"
  instance_class       = "db.t3.small"
  allocated_storage    = 20
  db_name              = "ledger"
  username             = "ledger"
  password             = random_password.database.result
  db_subnet_group_name = aws_db_subnet_group.main.name
  parameter_group_name = aws_db_parameter_group.main.name
  storage_encrypted    = true
  kms_key_id           = aws_kms_key.data.arn
  skip_final_snapshot  = true
  tags                 = local.tags
}

resource "aws_ssm_parameter" "address" {
  name  = "/ledger/address"
  type  = "String"
  value = aws_db_instance.main.address
}

resource "aws_ssm_parameter" "password" {
  name  = "/ledger/password"
  type  = "SecureString"
  value = random_password.database.result
}

resource "aws_instance" "jump" {
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.main["a"].id
  user_data     = "#!/bin/sh\necho one\n"
  tags          = merge(local.tags, { Name = "jump" })
}

resource "aws_instance" "loader" {
  ami                         = "ami-12c6146b"
  instance_type               = "t3.small"
  subnet_id                   = aws_subnet.main["b"].id
  user_data                   = "#!/bin/sh\necho one ${aws_ssm_parameter.password.version}\n"
  user_data_replace_on_change = true
  root_block_device {
    volume_size = 20
  }
}

resource "aws_ebs_volume" "scratch" {
  availability_zone = aws_instance.loader.availability_zone
  size              = 50
  type              = "gp3"
}

resource "aws_volume_attachment" "scratch" {
  device_name = "/dev/sdf"
  instance_id = aws_instance.loader.id
  volume_id   = aws_ebs_volume.scratch.id
}

resource "aws_efs_file_system" "shared" {
  tags = local.tags
}

resource "aws_efs_mount_target" "shared" {
  for_each       = aws_subnet.main
  file_system_id = aws_efs_file_system.shared.id
  subnet_id      = each.value.id
}

resource "aws_kinesis_stream" "changes" {
  name             = "ledger-changes"
  shard_count      = 1
  retention_period = 48
}

resource "aws_cognito_user_pool" "staff" {
  name = "staff"
}

resource "aws_cognito_user_pool_client" "console" {
  name                = "console"
  user_pool_id        = aws_cognito_user_pool.staff.id
  explicit_auth_flows = ["ALLOW_USER_SRP_AUTH"]
}

resource "aws_ssm_parameter" "client" {
  name  = "/ledger/client"
  type  = "String"
  value = aws_cognito_user_pool_client.console.id
}
