"""A real kube-apiserver and etcd, with no nodes, and the part of a kubelet's job that the tests need."""

import base64
import json
import secrets
import ssl
from contextlib import contextmanager

import httpx2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.real.programs import program
from tests.real.servers import Process, free_port, wait_for

_OPERATOR_KINDS = ("ServiceMonitor", "PrometheusRule")


class Cluster:
    def __init__(self, client, kubeconfig):
        self.client = client
        self.kubeconfig = kubeconfig

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def create(self, path, body):
        response = self.client.post(path, json=body)
        assert response.status_code == 201, response.text
        return response.json()

    def add_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def add_secret(self, namespace, name, /, **data):
        self.create(f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": name}, "stringData": data})

    def secret(self, namespace, name):
        data = self.get(f"/api/v1/namespaces/{namespace}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def add_pod(self, namespace, deployment):
        """A pod of this Deployment, as admission lets it in."""
        template = self.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/{deployment}")["spec"]["template"]
        template["metadata"]["generateName"] = f"{deployment}-"
        return self.create(f"/api/v1/namespaces/{namespace}/pods", template)

    def prepare(self, pod, root):
        """Lay out the pod's volumes under `root`, and give its command line and its environment."""
        namespace, (container,) = pod["metadata"]["namespace"], pod["spec"]["containers"]
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            if source := volumes[mount["name"]].get("configMap"):
                for name, text in self.get(f"/api/v1/namespaces/{namespace}/configmaps/{source['name']}")[
                    "data"
                ].items():
                    (folder / name).write_text(text)
        environment = {}
        for source in container.get("envFrom", ()):
            environment |= self.secret(namespace, source["secretRef"]["name"])
        for variable in container["env"]:
            reference = variable.get("valueFrom", {}).get("secretKeyRef")
            value = self.secret(namespace, reference["name"])[reference["key"]] if reference else variable["value"]
            environment[variable["name"]] = value
        return container["command"] + container["args"], environment


@contextmanager
def start_cluster(folder):
    store, peer, server = (f"127.0.0.1:{free_port()}" for _ in range(3))
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    encoding = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "accounts.key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*encoding))
    certificate = folder / "certs" / "apiserver.crt"
    etcd = [
        program("etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls=http://{store}",
        f"--advertise-client-urls=http://{store}",
        f"--listen-peer-urls=http://{peer}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        program("kube-apiserver"),
        f"--etcd-servers=http://{store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={server.split(':')[1]}",
        f"--cert-dir={certificate.parent}",
        f"--token-auth-file={folder}/tokens.csv",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
        f"--service-account-issuer=https://{server}",
        "--service-cluster-ip-range=10.96.0.0/24",
    ]
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://{server}", "certificate-authority": str(certificate)}}
        ],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    with Process(folder, etcd), Process(folder, apiserver):
        # The key is written after the certificate.
        wait_for(certificate.with_suffix(".key").exists)
        trust = ssl.create_default_context(cafile=certificate)
        headers = {"Authorization": f"Bearer {token}"}
        with httpx2.Client(
            base_url=f"https://{server}", verify=trust, headers=headers, timeout=30, trust_env=False
        ) as client:
            wait_for(lambda: client.get("/readyz").is_success, seconds=90)
            cluster = Cluster(client, folder / "kubeconfig")
            for kind in _OPERATOR_KINDS:
                cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", _definition(kind))
            wait_for(
                lambda: len(client.get("/apis/monitoring.coreos.com/v1").raise_for_status().json()["resources"]) == 2
            )
            yield cluster


def _definition(kind):
    """Stands in for the Prometheus Operator's own, and checks no field."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
