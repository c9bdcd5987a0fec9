"""States and plans for the watcher's tests."""

import io
import zipfile
from functools import cache

import tfknot
from tfknot_service.demo import files
from tfknot_service.demo.files import DemoResource, SampleChange
from tfknot_service.demo.fleet import identity_resources

SECRET = "hunter2-planted-secret"
KEY = "network/terraform.tfstate"
VPC, GROUP = "aws_vpc.main", "aws_security_group.edge"
VPC_SOURCE = f'resource "aws_vpc" "main" {{\n  cidr_block = "{SECRET}"\n}}\n'


def state(resources, serial=1, lineage=KEY):
    """Every instance holds the secret."""
    return files.state(lineage, serial, resources).replace(b'"id":', f'"password":"{SECRET}","id":'.encode())


def identity(services, serial=1, lineage=KEY):
    """Has 7 instances for each service."""
    return state(identity_resources(services), serial, lineage)


@cache
def _services_for(severity):
    def reaches(services):
        return any(finding.reaches(severity) for finding in tfknot.analyze(identity(services)).findings)

    return next(services for services in range(20, 400, 4) if reaches(services))


def slow(severity="warning", serial=1, more=0):
    """Its one finding is `slow-plan`, of this severity."""
    return identity(_services_for(severity) + more, serial)


def healthy(serial=1, lineage=KEY):
    return identity(1, serial, lineage)


def network(serial=1, lineage=KEY, group=True):
    resources = [DemoResource(VPC, create_before_destroy=True), DemoResource(GROUP, [VPC], create_before_destroy=True)]
    return state(resources if group else [DemoResource(VPC)], serial, lineage)


def looping_plan(serial=1, key=KEY, lineage=KEY):
    """Removes a create_before_destroy resource while it replaces what that depends on."""
    changes = [SampleChange(VPC, "replace", "cidr_block"), SampleChange(GROUP, "delete")]
    refreshed = state([DemoResource(VPC), DemoResource(GROUP, [VPC], create_before_destroy=True)], serial, lineage)
    return files.plan(key, refreshed, {"": VPC_SOURCE}, changes)


def removing_plan(serial=1):
    """Applied to `network()`, it gives `network(group=False)`."""
    return files.plan(KEY, network(serial), {"": VPC_SOURCE}, [SampleChange(GROUP, "delete")])


def empty_plan(serial=1):
    return files.plan(KEY, network(serial, group=False), {"": VPC_SOURCE})


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as bundle:
        for name, data in files.items():
            bundle.writestr(name, data)
    return packed.getvalue()
