"""Times plans of a large AWS workspace against moto, on the loopback address.

python -m tools.benchmarks.targets speed MIRROR [--instances 2000]     targets and their plan, against the whole plan
python -m tools.benchmarks.targets speed MIRROR --types cheap          the same with other types: network or cheap
python -m tools.benchmarks.targets refresh MIRROR [--instances 60]     the estimate of a refresh, against an added delay

MIRROR is a filesystem mirror with hashicorp/aws 6. Times are wall seconds.
"""

import argparse
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import tfknot
from tools.lab.driver import Workspace

PROVIDER = """
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  s3_use_path_style           = true
}
"""
SERVICES = """
module "service" {
  source    = "./modules/service"
  count     = %d
  name      = "service-${count.index}"
  retention = count.index == 1 ? %d : 14
}
"""
# Every service has this, and the change edits that of one.
LOG_GROUP = """
variable "name" {}
variable "retention" {}

resource "aws_cloudwatch_log_group" "main" {
  name              = var.name
  retention_in_days = var.retention
}
"""
CHEAP_SERVICE = """
resource "aws_sns_topic" "events" {
  name = var.name
}
resource "aws_iam_role" "main" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_iam_role_policy" "main" {
  name = "main"
  role = aws_iam_role.main.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["sns:Publish"], Resource = [aws_sns_topic.events.arn] }]
  })
}
"""
# Twenty instances, in about the shares that the public root modules of docs/accuracy.md have: half are IAM, a quarter
# DNS records, and a fifth a bucket with its settings.
USUAL_SERVICE = """
resource "aws_route53_zone" "main" {
  name = "${var.name}.example.com"
}
resource "aws_route53_record" "main" {
  count   = 4
  zone_id = aws_route53_zone.main.zone_id
  name    = "host${count.index}"
  type    = "A"
  ttl     = 300
  records = ["192.0.2.${count.index}"]
}
resource "aws_s3_bucket" "main" {
  bucket = var.name
}
resource "aws_s3_bucket_versioning" "main" {
  bucket = aws_s3_bucket.main.id
  versioning_configuration { status = "Enabled" }
}
resource "aws_s3_bucket_server_side_encryption_configuration" "main" {
  bucket = aws_s3_bucket.main.id
  rule {
    apply_server_side_encryption_by_default { sse_algorithm = "AES256" }
  }
}
resource "aws_s3_bucket_policy" "main" {
  bucket = aws_s3_bucket.main.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "s3:GetObject"
      Resource  = "${aws_s3_bucket.main.arn}/*"
      Principal = { AWS = aws_iam_role.main.arn }
    }]
  })
}
resource "aws_iam_role" "main" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_iam_policy" "main" {
  for_each = { read = "s3:GetObject", write = "s3:PutObject" }
  name     = "${var.name}-${each.key}"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = each.value, Resource = "${aws_s3_bucket.main.arn}/*" }]
  })
}
resource "aws_iam_role_policy_attachment" "main" {
  role       = aws_iam_role.main.name
  policy_arn = aws_iam_policy.main["write"].arn
}
resource "aws_iam_group" "main" {
  name = var.name
}
resource "aws_iam_group_policy_attachment" "main" {
  group      = aws_iam_group.main.name
  policy_arn = aws_iam_policy.main["read"].arn
}
resource "aws_iam_user" "main" {
  count = 2
  name  = "${var.name}-${count.index}"
}
resource "aws_iam_user_group_membership" "main" {
  count  = 2
  user   = aws_iam_user.main[count.index].name
  groups = [aws_iam_group.main.name]
}
"""
NETWORK_SERVICE = """
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name }
}
resource "aws_subnet" "main" {
  count      = 4
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}
resource "aws_route_table" "main" {
  count  = 2
  vpc_id = aws_vpc.main.id
}
resource "aws_route_table_association" "main" {
  count          = 4
  subnet_id      = aws_subnet.main[count.index].id
  route_table_id = aws_route_table.main[count.index % 2].id
}
resource "aws_security_group" "main" {
  count  = 4
  name   = "${var.name}-${count.index}"
  vpc_id = aws_vpc.main.id
}
resource "aws_vpc_security_group_ingress_rule" "main" {
  count             = 4
  security_group_id = aws_security_group.main[count.index].id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = aws_vpc.main.cidr_block
}
"""
SERVICE_AND_INSTANCES = {"usual": (USUAL_SERVICE, 20), "network": (NETWORK_SERVICE, 20), "cheap": (CHEAP_SERVICE, 4)}
# The refresh of one of these is one request, so the delay of a request is the time for an object.
LAYER = """
resource "aws_iam_group" "layer%d" {
  count      = %d
  name       = "layer%d-${count.index}"
  depends_on = [%s]
}
"""


class Cloud:
    """moto, with a delay before each answer."""

    def __init__(self) -> None:
        self.delay = 0.0
        self._moto = DomainDispatcherApplication(create_backend_app)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def _answer(self, environment: Any, respond: Any) -> Any:
        time.sleep(self.delay)
        return self._moto(environment, respond)


def timed(workspace: Workspace, *arguments: str) -> float:
    start = time.monotonic()
    workspace.must(*arguments)
    return time.monotonic() - start


def actions(workspace: Workspace, plan: str) -> dict[str, list[str]]:
    changes = json.loads(workspace.must("show", "-json", plan).output)["resource_changes"]
    return {item["address"]: item["change"]["actions"] for item in changes if item["change"]["actions"] != ["no-op"]}


def speed(workspace: Workspace, cloud: Cloud, instances: int, types: str, delay: float) -> None:
    service, instances_of_service = SERVICE_AND_INSTANCES[types]

    def write(retention: int) -> None:
        main = PROVIDER + SERVICES % (instances // instances_of_service, retention)
        workspace.write({"main.tf": main, "modules/service/main.tf": LOG_GROUP + service})

    write(14)
    # The provider sleeps after it creates a DNS record. The plans that are timed keep the default parallelism.
    workspace.must("apply", "-auto-approve", "-parallelism=100")
    base = shutil.copytree(workspace.folder, workspace.folder.with_name("base"), symlinks=True)
    write(30)
    for seconds in (0, delay):
        cloud.delay = seconds
        print(f"With each answer delayed by {seconds} s:", flush=True)
        compare_plans(workspace, base)


def compare_plans(workspace: Workspace, base: Path) -> None:
    whole = timed(workspace, "plan", "-out=whole")
    start = time.monotonic()
    command = [Path(sys.executable).with_name("tfknot"), "targets", workspace.folder, "--base", base]
    targets = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    search = time.monotonic() - start
    targeted = timed(workspace, "plan", "-out=targeted", *targets)
    print(f"whole plan {whole:.1f} s; targets {search:.1f} s and their plan {targeted:.1f} s")
    print(f"{(search + targeted) / whole:.1%} of the whole plan, with {' '.join(targets)}")
    if actions(workspace, "whole") != actions(workspace, "targeted"):
        sys.exit("The two plans differ.")


def refresh(workspace: Workspace, cloud: Cloud, instances: int, delay: float) -> None:
    """Four resources side by side, and then in a chain, which leaves some of the parallelism unused."""
    for shape, sizes, chained in (("wide", [instances // 4] * 4, False), ("deep", [instances // 4, 2, 2, 2], True)):
        awaited = [f"aws_iam_group.layer{n - 1}" if chained and n else "" for n in range(4)]
        layers = (LAYER % (n, size, n, awaited[n]) for n, size in enumerate(sizes))
        workspace.write({"main.tf": PROVIDER + "".join(layers)})
        cloud.delay = 0
        workspace.must("apply", "-auto-approve")
        at_once = timed(workspace, "plan")
        cloud.delay = delay
        waited = timed(workspace, "plan") - at_once
        thresholds = tfknot.Thresholds(object_seconds=delay)
        time_of_plan = tfknot.analyze(workspace.state, config=workspace.folder, thresholds=thresholds).plan_time
        assert time_of_plan and time_of_plan.refresh
        print(f"{shape}: the delay added {waited:.1f} s to {at_once:.1f} s; {time_of_plan.refresh}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["speed", "refresh"])
    parser.add_argument("mirror", type=Path)
    parser.add_argument("--instances", type=int)
    parser.add_argument("--types", choices=SERVICE_AND_INSTANCES, default="usual", help="for speed")
    parser.add_argument("--delay", type=float, help="seconds before each answer: 0.1 for speed, 5 for refresh")
    parser.add_argument("--engine", default="terraform@1.15.5")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cloud, workspace = Cloud(), Workspace(options.engine, Path(scratch, "work"))
        del workspace.environment["GOMAXPROCS"]
        workspace.environment["AWS_ENDPOINT_URL"] = cloud.url
        settings = f'provider_installation {{\n  filesystem_mirror {{ path = "{options.mirror.resolve()}" }}\n}}\n'
        Path(workspace.environment["TF_CLI_CONFIG_FILE"]).write_text(settings)
        if options.kind == "speed":
            speed(workspace, cloud, options.instances or 2000, options.types, options.delay or 0.1)
        else:
            refresh(workspace, cloud, options.instances or 60, options.delay or 5)


if __name__ == "__main__":
    main()
