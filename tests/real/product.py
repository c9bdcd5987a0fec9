"""tfknot, started the way that a deployment file or an installation says."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.real.servers import Process, free_port, wait_for

INSTALLED = Path(sys.executable).parent


class Product(Process):
    """Runs `command` with `root` standing in for a container's file system, and a loopback port for its own."""

    def __init__(self, root, command, variables, programs=INSTALLED):
        self.root, self.address = Path(root), f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._serves = "serve" in command
        (self.root / "tmp").mkdir(parents=True, exist_ok=True)
        self.environment = {name: self._moved(value) for name, value in variables.items()} | {
            "PATH": f"{programs}{os.pathsep}{os.defpath}",
            "TMPDIR": str(self.root / "tmp"),
            "TFKNOT_LISTEN": self.address,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        token = variables.get("TFKNOT_API_TOKEN")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(root, command, env=self.environment, cwd=root)

    def _moved(self, text):
        return re.sub(r"(?:^|(?<= ))(?=/tmp$|/(?:tmp|etc|var/lib)/tfknot)", str(self.root), text)

    def request(self, method, path, **options):
        return httpx2.request(method, self.url + path, headers=self._headers, timeout=60, **options).raise_for_status()

    def items(self, path):
        return self.request("GET", f"/api/v1/{path}").json()["items"]

    def is_ready(self):
        return not self._serves or self.request("GET", "/readyz")

    def execute(self, command):
        """The exit status of a command that is run in its container."""
        return subprocess.run([self._moved(part) for part in command], env=self.environment, cwd=self.root).returncode

    def passes(self, probe):
        """Whether a Kubernetes probe does. A kubelet sends no token."""
        if "exec" in probe:
            return self.execute(probe["exec"]["command"]) == 0
        return httpx2.get(self.url + probe["httpGet"]["path"]).is_success

    def wait_for_workspaces(self, count):
        wait_for(lambda: len([each for each in self.items("workspaces") if each["edges"] is not None]) >= count)

    def stops_cleanly(self):
        return self.stop(signal.SIGTERM) == 0


def demo(root, programs=INSTALLED, **variables):
    return Product(root, ["tfknot", "serve", "--demo"], variables, programs)
