"""What tfknot says of its own health is true, and it recovers by itself."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.real.servers import Service, wait_for
from tests.real.watching import installed
from tests.workers.samples import healthy


@contextmanager
def frozen(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def states(folder, *keys):
    folder.mkdir(exist_ok=True)
    for key in keys:
        (folder / f"{key}.tfstate").write_bytes(healthy(lineage=key))
    return folder


def test_a_busy_worker_outlives_redis_and_is_alive_only_while_it_makes_progress(request, tmp_path, redis):
    folder, alive = states(tmp_path / "states", "first"), tmp_path / "tfknot-worker-alive"
    with installed(request, "celery", tmp_path, {"TFKNOT_SOURCES": folder}) as tfknot:
        tfknot.start().wait_until_idle()
        wait_for(alive.exists)
        with frozen(tfknot.job_processes()):
            states(folder, "second")
            wait_for(lambda: "this worker takes no jobs" in tfknot.logs())
            assert time.time() - alive.stat().st_mtime > 3
            # The worker has a hint in hand, and acknowledges it once its process goes on.
            redis.kill()
        try:
            wait_for(lambda: tfknot.service.metric("tfknot_jobs_owed") == 0)
        finally:
            redis.start().wait_until_ready()
        states(folder, "third")
        assert tfknot.workspace("third.tfstate")["status"] == "ok"
        wait_for(lambda: time.time() - alive.stat().st_mtime < 3)


def test_with_postgresql_frozen_the_probes_answer_and_sigterm_ends_serve(request, tmp_path, postgresql):
    with installed(request, "postgresql", tmp_path, {"TFKNOT_SOURCES": states(tmp_path / "states", "a")}) as tfknot:
        service, leader = tfknot.start().service, postgresql.process.pid
        tfknot.wait_until_idle()
        with frozen([leader]), frozen(_children(leader)):
            assert service.http.get("/readyz").status_code == 503
            assert "tfknot_database_up 0" in service.http.get("/metrics").text
            assert service.stop(signal.SIGTERM) == 0
            wait_for(lambda: not service.group())


def _children(pid):
    """Each of PostgreSQL's processes leads a group of its own."""
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_two_services_with_different_sources_on_one_database_both_keep_theirs(tmp_path):
    shared = {"TFKNOT_DATA_DIR": tmp_path / "data", "TFKNOT_POLL_INTERVAL": 0.2, "TFKNOT_LEASE_SECONDS": 3}
    shared["TFKNOT_WORKERS"] = 1
    with (
        Service(tmp_path, shared | {"TFKNOT_SOURCES": states(tmp_path / "a", "a")}) as first,
        Service(tmp_path, shared | {"TFKNOT_SOURCES": states(tmp_path / "b", "b")}) as second,
    ):

        def after_some_polls(service):
            polls = service.metric("tfknot_source_polls_total")
            wait_for(lambda: service.metric("tfknot_source_polls_total") > polls + 12)
            return {item["key"]: item["status"] for item in service.items("workspaces")}

        both = {"a.tfstate": "ok", "b.tfstate": "ok"}
        wait_for(lambda: len(first.items("workspaces")) == 2)
        assert after_some_polls(second) == both
        first.stop(signal.SIGTERM)
        wait_for(lambda: "this replica polls" in second.log.read_text())
        assert after_some_polls(second) == both


def test_clients_that_stall_in_mid_upload_keep_nobody_out(tmp_path):
    variables = {"TFKNOT_DATA_DIR": tmp_path / "data", "TFKNOT_WORKERS": 1}
    with Service(tmp_path, variables) as service, ExitStack() as stack:
        host, port = service.address.split(":")
        for path in ("/api/v1/analyses", "/analyses") * 5:
            client = stack.enter_context(socket.create_connection((host, int(port))))
            client.sendall(f"POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 100000\r\n\r\nlog=a".encode())
        assert service.http.post("/api/v1/analyses", content=healthy(), timeout=25).status_code == 202


def test_check_fails_on_a_volume_that_takes_no_more(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    command, variables = [Path(sys.executable).with_name("tfknot"), "check"], {"TFKNOT_DATA_DIR": str(tmp_path)}
    check = subprocess.run(command, env=variables, preexec_fn=no_room, capture_output=True, text=True)
    assert check.returncode == 1 and "FAIL  database: cannot write in" in check.stdout
