"""States that read each other, in the form that the engines write."""

import json

from tfknot.report.links import WorkspaceLink

SECRET = "canary-7f3a"
ARN = "arn:aws:ssm:eu-west-1:123456789012:parameter/network/vpc"


def _resource(mode, kind, name, attributes):
    provider = 'provider["terraform.io/builtin/terraform"]'
    return {"mode": mode, "type": kind, "name": name, "provider": provider, "instances": [{"attributes": attributes}]}


def _typed(value):
    return {"value": value, "type": ["object", dict.fromkeys(value, "string")]} if value is not None else None


def reads(name, outputs, *, defaults=None, backend="local", workspace=None, **config):
    config = config or {"path": f"../{name}/terraform.tfstate"}
    attributes = {"backend": backend, "workspace": workspace, "config": _typed(config | {"secret_key": SECRET})}
    return _resource(
        "data", "terraform_remote_state", name, attributes | {"defaults": _typed(defaults), "outputs": _typed(outputs)}
    )


def parameter(mode, version):
    return _resource(mode, "aws_ssm_parameter", "vpc", {"arn": ARN, "version": version, "value": SECRET})


def hcp_outputs(workspace, values):
    return _resource(
        "data", "tfe_outputs", "it", {"organization": "acme", "workspace": workspace, "values": _typed(values)}
    )


def link(consumer="app", producer="net", **fields):
    address = f"data.terraform_remote_state.{producer}"
    return WorkspaceLink(consumer=consumer, producer=producer, address=address, kind="terraform_remote_state", **fields)


def state(name, *resources, serial=1, **outputs):
    document = {"version": 4, "terraform_version": "1.10.3", "serial": serial, "lineage": name, "resources": resources}
    return json.dumps(document | {"outputs": {key: {"value": value} for key, value in outputs.items()}}).encode()
