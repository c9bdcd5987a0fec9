"""Real servers, and tfknot itself, as processes on the loopback address. Each is a context manager."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import boto3
import httpx2
import psycopg
import redis
import yaml

from tests.real.programs import program

PATIENCE = 90


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=PATIENCE):
    """The condition's first true value. An exception counts as not yet."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except Exception as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"still {last!r} after {seconds} s")


class Process:
    """Leads a process group of its own, so that it can be killed with all that it started."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder, command, **options):
        self.log = Path(folder) / f"{type(self).__name__.lower()}-{uuid.uuid4().hex[:6]}.log"
        self._command, self._options = [str(part) for part in command], options
        self.process = None

    def is_ready(self):
        return True

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        return self

    def wait_until_ready(self):
        wait_for(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def group(self):
        """The ids of the living processes in its group."""
        members = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, group = path.read_text().rpartition(")")[2].split()[:3]
                members += [int(path.parent.name)] * (int(group) == self.process.pid and state != "Z")
        return members

    def children(self):
        return [pid for pid in self.group() if pid != self.process.pid]

    def stop(self, number=None):
        """Signal the leader alone, and return its exit status."""
        self.process.send_signal(number or self.stop_signal)
        return self.process.wait(PATIENCE)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        try:
            return self.start().wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.kill()


class MinIO(Process):
    access_key, secret_key = "tester", "tester-secret"

    def __init__(self, folder, certificates=None):
        """With a folder that holds public.crt and private.key, it serves HTTPS."""
        address = f"127.0.0.1:{free_port()}"
        self.url = f"{'https' if certificates else 'http'}://{address}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.url,
        }
        settings = {"MINIO_ROOT_USER": self.access_key, "MINIO_ROOT_PASSWORD": self.secret_key, "HOME": str(folder)}
        settings |= {
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
            "PATH": os.defpath,
        }
        command = [program("minio"), "server", Path(folder, "minio"), "--address", address]
        super().__init__(folder, [*command, *(["--certs-dir", certificates] if certificates else [])], env=settings)
        keys = {"aws_access_key_id": self.access_key, "aws_secret_access_key": self.secret_key}
        self.s3 = boto3.Session(region_name="us-east-1", **keys).client("s3", endpoint_url=self.url)

    def is_ready(self):
        return httpx2.get(f"{self.url}/minio/health/cluster").is_success

    def new_bucket(self, versioned=True):
        name = f"states-{uuid.uuid4().hex[:8]}"
        self.s3.create_bucket(Bucket=name)
        if versioned:
            self.s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        return name


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        super().__init__(folder, command)

    def client(self):
        return redis.Redis.from_url(self.url)

    def is_ready(self):
        with self.client() as client:
            return client.ping()


class PostgreSQL(Process):
    stop_signal = signal.SIGQUIT

    def __init__(self, folder):
        self._port = free_port()
        self._home = Path(tempfile.mkdtemp(prefix="tfknot-postgresql-"))
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        programs = (debian[-1] if debian else program("postgres")).parent
        options = {"cwd": self._home, "env": {"PATH": os.defpath}}
        if os.geteuid() == 0:
            # It refuses to run as root.
            shutil.chown(self._home, "nobody")
            options["user"] = "nobody"
        data = self._home / "data"
        initdb = [programs / "initdb", "-D", data, "-U", "tfknot", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", self._port, "-k", "", "-F"]
        super().__init__(folder, command, **options)

    def url(self, database="postgres"):
        return f"postgresql://tfknot@127.0.0.1:{self._port}/{database}"

    def is_ready(self):
        with psycopg.connect(self.url()):
            return True

    def new_database(self):
        """Returns its URL."""
        name = f"test_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __exit__(self, *details):
        super().__exit__(*details)
        shutil.rmtree(self._home)


class Prometheus(Process):
    def __init__(self, folder, targets):
        """`targets` are spelled host:port."""
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        scrape = {"job_name": "tfknot", "scrape_interval": "1s", "static_configs": [{"targets": list(targets)}]}
        settings = Path(folder, "prometheus.yaml")
        settings.write_text(yaml.safe_dump({"scrape_configs": [scrape]}))
        options = {"config.file": settings, "storage.tsdb.path": Path(folder, "tsdb"), "web.listen-address": address}
        super().__init__(folder, [program("prometheus"), *(f"--{name}={value}" for name, value in options.items())])

    def is_ready(self):
        return httpx2.get(f"{self.url}/-/ready").is_success

    def query(self, expression):
        return httpx2.get(f"{self.url}/api/v1/query", params={"query": expression}).json()["data"]["result"]


class Worker(Process):
    """`tfknot worker`, with nothing in its environment but `variables`."""

    arguments = ("worker",)

    def __init__(self, folder, variables):
        environment = {"PATH": os.defpath, "HOME": str(folder), "TMPDIR": str(folder)}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true", **{name: str(value) for name, value in variables.items()}}
        super().__init__(folder, [Path(sys.executable).with_name("tfknot"), *self.arguments], env=environment)


class Service(Worker):
    """`tfknot serve`."""

    arguments = ("serve",)

    def __init__(self, folder, variables):
        self.address = f"127.0.0.1:{free_port()}"
        self.http = httpx2.Client(base_url=f"http://{self.address}", timeout=30)
        super().__init__(folder, variables | {"TFKNOT_LISTEN": self.address})

    def is_ready(self):
        return self.http.get("/readyz").is_success

    def items(self, path, **parameters):
        return self.http.get(f"/api/v1/{path}", params=parameters).raise_for_status().json()["items"]

    def metric(self, name):
        """The sum of the series that start with `name`."""
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def __exit__(self, *details):
        self.http.close()
        super().__exit__(*details)
