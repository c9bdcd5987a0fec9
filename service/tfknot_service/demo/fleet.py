"""The sample fleet: ten weeks of states and plans, made up so that between them they raise most rules."""

from collections.abc import Iterator
from typing import NamedTuple

from tfknot_service.demo import modules, pull_requests, repository
from tfknot_service.demo.files import DemoResource, SampleChange, plan, remote_state, state

_FIRST_DAY = 70


class Write(NamedTuple):
    """One version of a sample object, and when it was written."""

    days_ago: int
    key: str
    body: bytes


def timeline() -> list[Write]:
    """Every version of every object, oldest first."""
    stories = (_identity, _network, _firewall, _cluster, _orders, _databases, _links, _from_git, _quiet, _odd)
    return sorted((write for story in stories for write in story()), key=lambda write: -write.days_ago)


def identity_resources(services: int, alias: str = "tokyo") -> list[DemoResource]:
    """A role for each service under a provider alias, and its associations under the default provider."""
    role = "module.role.aws_iam_role.this"
    resources = []
    for number in range(services):
        module = f'module.role["service-{number}"]'
        resources.append(DemoResource(f"{module}.aws_iam_role.this", alias=alias))
        resources.append(DemoResource(f"{module}.aws_iam_role_policy_attachment.custom", [role], range(3), alias))
    keys = [f"service-{number}/cluster-{cluster}" for number in range(services) for cluster in range(3)]
    return [*resources, DemoResource("aws_eks_pod_identity_association.this", [role], keys)]


def _identity() -> Iterator[Write]:
    """A few more services each week; the edges grow as the square."""
    for environment, start, a_week in (("prod", 8, 8), ("staging", 4, 1)):
        key = f"env:/{environment}/identity/terraform.tfstate"
        for serial, days_ago in enumerate(range(_FIRST_DAY, -1, -5), start=1):
            services = start + a_week * (_FIRST_DAY - days_ago) // 7
            yield Write(days_ago, key, state(key, serial, identity_resources(services)))


def _network() -> Iterator[Write]:
    """An apply adds a create_before_destroy resource; weeks later a pull request drops it and hits the cycle."""
    key = "network/terraform.tfstate"
    vpc, subnet = "aws_vpc.main", "aws_subnet.private"
    resources = [DemoResource(vpc), DemoResource(subnet, [vpc])]
    yield Write(_FIRST_DAY, key, state(key, 11, resources))
    group = DemoResource("aws_security_group.edge", [vpc], create_before_destroy=True)
    yield Write(20, key, state(key, 12, [DemoResource(vpc, create_before_destroy=True), resources[1], group]))
    # Once the group has left the configuration, the plan's refresh takes the inherited flag off the VPC.
    current = state(key, 12, [*resources, group])
    source = """
resource "aws_vpc" "main" {
  cidr_block = "10.8.0.0/16"
}

resource "aws_subnet" "private" {
  vpc_id = aws_vpc.main.id
}
"""
    changes = [
        SampleChange(vpc, "replace", "cidr_block"),
        SampleChange(subnet, "replace", "vpc_id", unknown=True),
        SampleChange("aws_security_group.edge", "delete"),
    ]
    yield Write(0, "plans/acme/infra/482/default/network/default.tfplan", plan(key, current, {"": source}, changes))


def _firewall() -> Iterator[Write]:
    """A dependency was turned around in a targeted apply, so the state now holds it in both directions."""
    key, web, backend = "firewall/terraform.tfstate", "aws_security_group.web", "aws_security_group.backend"
    yield Write(_FIRST_DAY, key, state(key, 21, [DemoResource(web), DemoResource(backend, [web])]))
    yield Write(15, key, state(key, 22, [DemoResource(web, [backend]), DemoResource(backend, [web])]))


def _cluster() -> Iterator[Write]:
    """The kubernetes provider is configured from a cluster of the same workspace."""
    key, cluster = "eks/terraform.tfstate", "aws_eks_cluster.main"
    current = state(key, 40, [DemoResource(cluster), DemoResource("kubernetes_namespace.apps", [cluster])])
    source = """
resource "aws_eks_cluster" "main" {
  name = "main"
}

provider "kubernetes" {
  host = aws_eks_cluster.main.endpoint
}

resource "kubernetes_namespace" "apps" {
  metadata {
    name = "apps"
  }
}
"""
    yield Write(_FIRST_DAY, key, current)
    yield Write(_FIRST_DAY, "plans/nightly/eks.tfplan", plan(key, current, {"": source}))


def _orders() -> Iterator[Write]:
    """A module's depends_on defers a read of the region, so a new tag on a role replaces a log group."""
    key, role = "orders/terraform.tfstate", "aws_iam_role.worker"
    region, logs = "module.service.data.aws_region.here", "module.service.aws_cloudwatch_log_group.app"
    current = state(key, 7, [DemoResource(role), DemoResource(region), DemoResource(logs, [role, region])])
    root = """
resource "aws_iam_role" "worker" {
  name = "orders-worker"
}

module "service" {
  source     = "./service"
  depends_on = [aws_iam_role.worker]
}
"""
    service = """
data "aws_region" "here" {}

resource "aws_cloudwatch_log_group" "app" {
  name = "/orders/${data.aws_region.here.region}"
}
"""
    modules = {"": root, "service": service}
    changes = [
        SampleChange(role, "update"),
        SampleChange(region, "read", unknown=True),
        SampleChange(logs, "replace", "name", True),
    ]
    yield Write(_FIRST_DAY, key, current)
    yield Write(_FIRST_DAY, "plans/nightly/orders.tfplan", plan(key, current, modules))
    yield Write(2, "plans/acme/infra/479/default/orders/default.tfplan", plan(key, current, modules, changes))


def _databases() -> Iterator[Write]:
    """A failed apply left a deposed object behind."""
    key, group = "databases/terraform.tfstate", "aws_db_parameter_group.main"
    for days_ago, serial, deposed in ((_FIRST_DAY, 3, False), (10, 4, True)):
        resources = [
            DemoResource("aws_kms_key.storage", create_before_destroy=True),
            DemoResource(group, ["aws_kms_key.storage"], create_before_destroy=True, deposed=deposed),
            DemoResource("aws_db_instance.main", ["aws_kms_key.storage", group], range(3)),
        ]
        yield Write(days_ago, key, state(key, serial, resources))


def _links() -> Iterator[Write]:
    """The platform team renames an output that checkout uses, and changes one that search has read."""
    platform, checkout, search, edge = map("{}/terraform.tfstate".format, ("platform", "checkout", "search", "edge"))
    web, outputs = DemoResource("aws_instance.web"), {"private_subnet": "subnet-1", "cluster": "blue"}
    yield Write(_FIRST_DAY, platform, state(platform, 30, [web], **outputs))
    yield Write(1, platform, state(platform, 31, [web], private_subnet_id="subnet-1", cluster="green"))
    source = """
data "terraform_remote_state" "platform" {}

resource "aws_instance" "web" {
  subnet_id = data.terraform_remote_state.platform.outputs.private_subnet
}
"""
    current = state(checkout, 12, [web, remote_state("platform", **outputs)])
    yield Write(_FIRST_DAY, checkout, current)
    yield Write(_FIRST_DAY, "plans/nightly/checkout.tfplan", plan(checkout, current, {"": source}))
    # These two also read each other.
    resources = [web, remote_state("platform", cluster="blue"), remote_state("edge", zone="Z1")]
    yield Write(_FIRST_DAY, search, state(search, 8, resources, address="search.internal"))
    yield Write(_FIRST_DAY, edge, state(edge, 5, [web, remote_state("search", address="search.internal")], zone="Z1"))


def _from_git() -> Iterator[Write]:
    """Their configurations and branches come from the sample repository."""
    yield Write(_FIRST_DAY, repository.KEY, repository.applied_state())
    yield from (Write(_FIRST_DAY, root.key, root.state()) for root in pull_requests.ROOTS)
    yield from (Write(_FIRST_DAY, key, body) for key, body in modules.states())


def _quiet() -> Iterator[Write]:
    """Most of a fleet has nothing wrong with it."""
    for name, zones, records in (("dns", 6, 240), ("monitoring", 2, 60), ("sandbox", 1, 5)):
        key = f"{name}/terraform.tfstate"
        for serial, days_ago in enumerate(range(_FIRST_DAY, -1, -10), start=1):
            resources = [
                DemoResource("aws_route53_zone.this", keys=range(zones)),
                DemoResource("aws_route53_record.this", ["aws_route53_zone.this"], range(records + serial % 3)),
            ]
            yield Write(days_ago, key, state(key, serial, resources, "1.13.4"))


def _odd() -> Iterator[Write]:
    """A state that was cut short, and a plan whose state lives elsewhere."""
    key = "legacy/terraform.tfstate"
    whole = state(key, 90, [DemoResource("aws_instance.bastion", keys=range(2))], "1.5.7")
    yield Write(_FIRST_DAY, key, whole)
    yield Write(5, key, whole[:-40])
    elsewhere, source = "billing/terraform.tfstate", 'resource "aws_s3_bucket" "invoices" {}\n'
    body = plan(elsewhere, state(elsewhere, 5, [DemoResource("aws_s3_bucket.invoices")]), {"": source})
    yield Write(5, "plans/nightly/billing.tfplan", body)
