terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  region = "eu-west-1"
}

locals {
  name  = "core"
  tags  = { Team = "platform", Cost = "42" }
  pools = { general = { type = "m5.large", size = 2 }, batch = { type = "c5.large", size = 1 } }
}

resource "aws_vpc" "main" {
  cidr_block = "10.4.0.0/16"
  tags       = local.tags
}

resource "aws_vpc_ipv4_cidr_block_association" "pods" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "100.64.0.0/16"
}

resource "aws_subnet" "private" {
  for_each          = { a = 0, b = 1 }
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet("10.4.0.0/16", 8, each.value)
  availability_zone = "eu-west-1${each.key}"
  tags              = local.tags
}

locals {
  subnets = [for subnet in aws_subnet.private : subnet.id]
}

resource "aws_security_group" "data" {
  name_prefix = "data-"
  description = "Databases"
  vpc_id      = aws_vpc.main.id
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_iam_role" "this" {
  for_each = toset(["eks", "ec2"])
  name     = "${local.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.key}.amazonaws.com" } }]
  })
  tags = local.tags
}

resource "aws_kms_key" "main" {
  description = "Core"
  tags        = local.tags
}

resource "aws_eks_cluster" "main" {
  name     = local.name
  version  = "1.30"
  role_arn = aws_iam_role.this["eks"].arn
  vpc_config {
    subnet_ids = local.subnets
  }
  tags = local.tags
}

resource "aws_launch_template" "nodes" {
  name                   = "nodes"
  update_default_version = true
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 50
      encrypted   = true
    }
  }
}

resource "aws_eks_node_group" "pool" {
  for_each        = local.pools
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = each.key
  node_role_arn   = aws_iam_role.this["ec2"].arn
  subnet_ids      = local.subnets
  version         = aws_eks_cluster.main.version
  instance_types  = [each.value.type]
  labels          = { pool = each.key }
  launch_template {
    id      = aws_launch_template.nodes.id
    version = aws_launch_template.nodes.default_version
  }
  scaling_config {
    min_size     = 1
    desired_size = each.value.size
    max_size     = 5
  }
  lifecycle {
    ignore_changes = [remote_access]
  }
}

resource "aws_iam_openid_connect_provider" "cluster" {
  url             = aws_eks_cluster.main.identity[0].oidc[0].issuer
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = ["9e99a48a9960b14926bb7f3b02e22da2b0ab7280"]
}

resource "aws_db_subnet_group" "main" {
  name       = local.name
  subnet_ids = local.subnets
}

resource "aws_rds_cluster_parameter_group" "main" {
  name   = "core"
  family = "aurora-postgresql15"
}

resource "aws_rds_cluster" "main" {
  cluster_identifier      = "core"
  engine                  = "aurora-postgresql"
  engine_version          = "15.4"
  master_username         = "core"
  master_password         = "not-a-secret"
  db_subnet_group_name    = aws_db_subnet_group.main.name
  vpc_security_group_ids  = [aws_security_group.data.id]
  backup_retention_period = 7
  skip_final_snapshot     = true
  tags                    = local.tags
  lifecycle {
    ignore_changes = [scaling_configuration]
  }
}

resource "aws_rds_cluster_instance" "main" {
  count              = 2
  identifier         = "core-${count.index}"
  cluster_identifier = aws_rds_cluster.main.id
  engine             = aws_rds_cluster.main.engine
  engine_version     = aws_rds_cluster.main.engine_version
  instance_class     = "db.r6g.large"
}

resource "aws_elasticache_subnet_group" "main" {
  name       = local.name
  subnet_ids = local.subnets
}

resource "aws_elasticache_cluster" "pages" {
  cluster_id        = "pages"
  engine            = "memcached"
  engine_version    = "1.6.17"
  node_type         = "cache.t3.micro"
  num_cache_nodes   = 1
  subnet_group_name = aws_elasticache_subnet_group.main.name
}

resource "aws_secretsmanager_secret" "database" {
  name       = "core/database"
  kms_key_id = aws_kms_key.main.arn
}

resource "aws_secretsmanager_secret_version" "database" {
  secret_id     = aws_secretsmanager_secret.database.id
  secret_string = jsonencode({ host = aws_rds_cluster.main.endpoint, cache = aws_elasticache_cluster.pages.arn })
}

resource "aws_ec2_transit_gateway" "main" {
  description = "Hub"
}

resource "aws_ec2_managed_prefix_list" "offices" {
  name           = "offices"
  address_family = "IPv4"
  max_entries    = 5
  entry {
    cidr = "192.0.2.0/24"
  }
}

resource "aws_ssm_parameter" "offices" {
  name  = "/core/offices"
  type  = "String"
  value = "${aws_ec2_managed_prefix_list.offices.id}:${aws_ec2_managed_prefix_list.offices.version}"
}

resource "aws_route_table" "private" {
  vpc_id = aws_vpc.main.id
  route {
    cidr_block         = "10.0.0.0/8"
    transit_gateway_id = aws_ec2_transit_gateway.main.id
  }
}

resource "aws_network_acl" "private" {
  vpc_id     = aws_vpc.main.id
  subnet_ids = local.subnets
  ingress {
    rule_no    = 100
    action     = "allow"
    protocol   = "tcp"
    cidr_block = "10.0.0.0/8"
    from_port  = 0
    to_port    = 65535
  }
}

resource "aws_lb" "ingress" {
  name               = "ingress"
  load_balancer_type = "network"
  internal           = true
  subnets            = local.subnets
}

resource "aws_lb_target_group" "ingress" {
  name     = "ingress"
  port     = 30080
  protocol = "TCP"
  vpc_id   = aws_vpc.main.id
}

resource "aws_lb_listener" "ingress" {
  load_balancer_arn = aws_lb.ingress.arn
  port              = 80
  protocol          = "TCP"
  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.ingress.arn
  }
}
