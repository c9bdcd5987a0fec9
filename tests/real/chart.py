"""Runs helm on the chart."""

import json
import subprocess

import yaml

from tests.deploy.files import CHART
from tests.real.programs import program

LARGE = {"database": {"existingSecret": "postgres"}, "broker": {"existingSecret": "redis"}}
EVERY_OPTION = {
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/tfknot"}},
    "ingress": {"enabled": True, "className": "nginx", "host": "ops.example.com", "path": "/knots", "tlsSecret": "tls"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
    "dashboards": {"enabled": True},
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
    "imagePullSecrets": [{"name": "registry"}],
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"example.com/owner": "platform"},
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
}


class HelmError(Exception):
    pass


def helm(*arguments, values):
    # JSON is YAML.
    command = [program("helm"), *arguments, CHART, "--values", "-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise HelmError(done.stderr + done.stdout)
    return done


def render(values):
    """The objects, by (kind, name)."""
    text = helm("template", "tfknot", "--namespace", "tools", values=values).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}
