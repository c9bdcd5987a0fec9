"""Things break under real processes. Afterwards every version is in the history once, and every alert was sent once."""

import gzip
import os
import resource
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.real.servers import PATIENCE, wait_for
from tests.real.watching import MODES, installed
from tests.workers.samples import healthy, identity, slow
from tests.workers.stand_ins import DENIED, THROTTLED, Answer, s3_error


class Story:
    """Each chapter is a new workspace whose third and last version raises one alert."""

    def __init__(self, tfknot, s3, slack):
        self.tfknot, self.s3, self.slack = tfknot, s3, slack
        self.keys = []

    def start(self, **options):
        self.tfknot.start(**options)
        wait_for(lambda: self.tfknot.service.metric("tfknot_source_up"))
        return self.tfknot

    def write(self, name):
        self.keys.append(key := f"{name}/terraform.tfstate")
        for body in (healthy(1), healthy(2), slow(serial=3)):
            self.s3.put(key, body)
        return key

    @contextmanager
    def in_mid_job(self, name):
        """The block runs while a job waits for this new workspace's download."""
        arrived, released = threading.Event(), threading.Event()

        def stall(request, _answer):
            if request.kind == "get" and request.key.startswith(name) and not arrived.is_set():
                arrived.set()
                released.wait(PATIENCE)

        self.s3.interfere = stall
        self.write(name)
        assert arrived.wait(PATIENCE)
        try:
            yield
        finally:
            released.set()

    def nothing_was_lost(self):
        wait_for(lambda: all(self.slack.texts(key) for key in self.keys))
        self.tfknot.wait_until_idle()
        assert {key: self.tfknot.serials(key) for key in self.keys} == {key: [1, 2, 3] for key in self.keys}
        assert {key: len(self.slack.texts(key)) for key in self.keys} == dict.fromkeys(self.keys, 1)
        assert "most recent call last" not in self.tfknot.logs()


@pytest.fixture(params=MODES)
def story(request, tmp_path, s3, slack):
    credentials = tmp_path / "credentials"
    credentials.write_text("[default]\naws_access_key_id = first\naws_secret_access_key = secret\n")
    variables = {
        "AWS_ENDPOINT_URL": s3.url,
        "AWS_SHARED_CREDENTIALS_FILE": credentials,
        "TFKNOT_SOURCES": "s3://states",
        "TFKNOT_SLACK_WEBHOOK_URL": slack.url,
        "TFKNOT_IGNORE_RULES": "growth",
    }
    with installed(request, request.param, tmp_path, variables) as tfknot:
        yield Story(tfknot, s3, slack)


def test_a_worker_or_the_whole_service_is_killed_in_mid_job(story):
    tfknot = story.start()
    with story.in_mid_job("worker-killed"):
        for pid in tfknot.job_processes():
            os.kill(pid, signal.SIGKILL)
    story.nothing_was_lost()

    with story.in_mid_job("all-killed"):
        tfknot.service.stop(signal.SIGKILL)
        wait_for(lambda: not tfknot.service.group())
        for worker in tfknot.workers:
            worker.kill()
    tfknot.start()
    story.nothing_was_lost()


def test_sigterm_stops_cleanly_and_leaves_no_child(story):
    tfknot = story.start()
    with story.in_mid_job("interrupted"):
        assert tfknot.service.stop(signal.SIGTERM) == 0
        for worker in tfknot.workers:
            worker.process.terminate()
    assert [worker.process.wait(PATIENCE) for worker in tfknot.workers] == [0] * len(tfknot.workers)
    assert [process.group() for process in tfknot.processes] == [[]] * len(tfknot.processes)
    tfknot.start()
    story.nothing_was_lost()


def test_a_job_that_stalls_past_its_claim_cannot_undo_later_ones(story):
    tfknot = story.start(TFKNOT_WORKERS=2)
    story.s3.put(key := "stalled/terraform.tfstate", healthy(1))
    tfknot.wait_until_idle()
    stalled = []

    def freeze_reader(request, _answer):
        if request.kind == "get" and not stalled:
            [pid] = [pid for pid in tfknot.job_processes() if is_connected(pid, story.s3.url)]
            os.kill(pid, signal.SIGSTOP)
            stalled.append(pid)

    story.s3.interfere = freeze_reader
    story.s3.put(key, healthy(2))
    wait_for(lambda: stalled)
    story.s3.put(key, slow(serial=3))
    story.keys.append(key)
    story.nothing_was_lost()
    os.kill(stalled[0], signal.SIGCONT)
    story.write("afterwards")
    story.nothing_was_lost()
    assert (tfknot.workspace(key)["serial"], story.slack.texts("Resolved")) == (3, [])


def is_connected(pid, url):
    port = f":{int(url.rpartition(':')[2]):04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    established = {f"socket:[{row[9]}]" for row in rows if row[2].endswith(port) and row[3] == "01"}
    return any(str(link.readlink()) in established for link in Path(f"/proc/{pid}/fd").iterdir())


def test_a_job_that_always_runs_out_of_memory_or_time_is_set_aside(story):
    tfknot = story.start(TFKNOT_JOB_MEMORY_MIB=300, TFKNOT_JOB_TIMEOUT=3, TFKNOT_JOB_ATTEMPTS=2)
    story.s3.interfere = lambda request, _: request.kind == "get" and "endless" in request.key and time.sleep(20)
    story.s3.put("huge.tfstate", gzip.compress(identity(1)[:-1] + b" " * 400_000_000 + b"}", 1))
    story.s3.put("endless.tfstate", healthy())
    story.write("innocent")
    story.nothing_was_lost()
    assert "out of memory" in tfknot.workspace("huge.tfstate")["error"]
    assert "out of time" in tfknot.workspace("endless.tfstate")["error"]
    assert tfknot.service.metric("tfknot_jobs_set_aside") == 2
    downloads = Counter(request.key for request in story.s3.seen("get"))
    assert (downloads["huge.tfstate"], downloads["endless.tfstate"]) == (2, 2)


def test_two_replicas_start_together_and_one_takes_over_from_the_other(story):
    tfknot = story.start(replicas=2)
    story.write("both")
    story.nothing_was_lost()
    leader = next(service for service in tfknot.services if "this replica polls" in service.log.read_text())
    assert "another tfknot on this database polls" in tfknot.logs()
    leader.kill()
    tfknot.services.remove(leader)
    story.write("survivor")
    story.nothing_was_lost()


@pytest.mark.parametrize("story", ["celery"], indirect=True)
def test_redis_is_flushed_or_restarted(story, redis):
    tfknot = story.start()
    with story.in_mid_job("running"), redis.client() as client:
        story.write("flushed")
        wait_for(lambda: client.llen("tfknot") or client.hlen("unacked"))
        client.flushall()
    story.nothing_was_lost()

    redis.kill()
    story.write("while-down")
    tfknot.wait_for_polls()
    redis.start().wait_until_ready()
    story.nothing_was_lost()


@pytest.mark.parametrize("story", ["celery", "postgresql"], indirect=True)
def test_postgresql_is_restarted_in_mid_job(story, postgresql):
    http = story.start().service.http
    with story.in_mid_job("running"):
        postgresql.stop(signal.SIGQUIT)
    try:
        story.write("while-down")
        assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/workspaces")] == [200, 503, 503]
        assert "tfknot_database_up 0" in http.get("/metrics").text
    finally:
        postgresql.start().wait_until_ready()
    story.nothing_was_lost()


@contextmanager
def full_disk(tfknot):
    """For SQLite, the kernel refuses every write to a file. PostgreSQL is made to raise its own disk_full."""
    if tfknot.uses_celery:
        with psycopg.connect(tfknot.variables["TFKNOT_DATABASE_URL"], autocommit=True) as connection:
            connection.execute(
                "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
                "CREATE TRIGGER full_disk BEFORE INSERT ON findings EXECUTE FUNCTION full_disk();"
                "CREATE TRIGGER full_disk BEFORE INSERT ON tallies FOR EACH ROW WHEN (NEW.label = 'probe')"
                " EXECUTE FUNCTION full_disk()"
            )
            yield
            connection.execute("DROP FUNCTION full_disk CASCADE")
        return
    for pid in tfknot.service.group():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    for pid in tfknot.service.group():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_the_disk_fills_up_in_mid_job(story):
    tfknot = story.start()
    with ExitStack() as stack:
        with story.in_mid_job("running"):
            stack.enter_context(full_disk(tfknot))
        story.write("while-full")
        if tfknot.uses_celery:
            wait_for(lambda: tfknot.logs().count("the database is unavailable, so jobs wait") > 3)
        else:
            silence = {"reason": "to test a write", "rule": "cycle", "duration_seconds": 60}
            assert tfknot.service.http.post("/api/v1/silences", json=silence).status_code == 503
            wait_for(lambda: tfknot.service.metric("tfknot_jobs_oldest_due_timestamp") < time.time() - 1)
        assert story.slack.messages == []
        wait_for(lambda: tfknot.service.http.get("/readyz").status_code == 503)
        assert [tfknot.service.metric(f"tfknot_{name}_up") for name in ("database", "source")] == [0, 0]
    story.nothing_was_lost()
    tfknot.service.wait_until_ready()


def test_s3_fails_in_many_ways(story, tmp_path):
    tfknot, s3 = story.start(), story.s3
    s3.page_size, tries = 2, Counter()

    def unreliable(request, answer):
        tries[request.kind, request.key] += 1
        if request.key.startswith("throttled") and tries[request.kind, request.key] <= 4 - 2 * (request.kind != "get"):
            return THROTTLED
        if request.key.startswith("cut") and tries[request.kind, request.key] <= 1:
            return answer._replace(cut_short=True)
        return request.key.startswith("denied") and DENIED

    s3.interfere = unreliable
    denied = story.write("denied")
    for name in ("throttled", "cut"):
        story.write(name)
    wait_for(lambda: story.slack.texts("throttled") and story.slack.texts("cut"))
    assert "allow s3:GetObject" in tfknot.workspace(denied)["error"]

    s3.interfere = lambda request, _: "continuation-token" in request.query and s3_error(400, "InvalidArgument")
    wait_for(lambda: tfknot.service.metric("tfknot_source_up") == 0)
    assert len(tfknot.service.items("workspaces")) == 3

    s3.interfere = lambda request, _: request.access_key == "first" and s3_error(400, "ExpiredToken")
    story.write("expired")
    wait_for(lambda: "credentials have expired" in tfknot.service.items("sources")[0]["error"])
    (tmp_path / "credentials").write_text("[default]\naws_access_key_id = second\naws_secret_access_key = secret\n")
    story.nothing_was_lost()
    assert story.slack.texts("Resolved") == []


def test_slack_throttles_fails_and_stays_down_over_a_restart(story):
    tfknot, slack = story.start(), story.slack
    slack.failures = [Answer(429, b"rate_limited", (("Retry-After", 2),)), Answer(500, b"rollup_error")]
    story.write("throttled")
    story.nothing_was_lost()
    assert slack.attempts[1] - slack.attempts[0] >= 2

    slack.down = True
    for waiting, name in enumerate(("first", "second"), start=1):
        story.write(name)
        wait_for(lambda waiting=waiting: tfknot.service.metric("tfknot_alerts_undelivered") == waiting)
    tfknot.service.stop(signal.SIGTERM)
    slack.down = False
    tfknot.service.start().wait_until_ready()
    story.nothing_was_lost()
