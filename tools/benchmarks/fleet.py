"""A fleet in MinIO: the first scan against a plain download, answer times, idle polls, and a second Celery worker.

    python -m tools.benchmarks.fleet [--workspaces 5000] [--rounds 5] [--polls 1000] [--scan-only]

Needs Linux and the programs of .ci/install-tools.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import httpx2
import msgspec

from tests.real.servers import MinIO, PostgreSQL, Redis, Service, Worker
from tfknot_service.demo import files
from tfknot_service.demo.fleet import identity_resources

PROCESSES = 2
ATTRIBUTES = {"policy": "x" * 600, "tags": {f"tag-{n}": f"value-{n}" for n in range(8)}}


def state(number: int) -> bytes:
    """7 to 35 instances, of about a kilobyte each."""
    document = msgspec.json.decode(files.state(str(number), 1, identity_resources(1 + number % 5)))
    for resource in document["resources"]:
        for instance in resource["instances"]:
            instance["attributes"] = ATTRIBUTES
    return msgspec.json.format(msgspec.json.encode(document))


def download(bucket: str, keys: list[str]) -> int:
    s3 = boto3.client("s3")
    return sum(len(s3.get_object(Bucket=bucket, Key=key)["Body"].read()) for key in keys)


def plain_download(bucket: str) -> float:
    """List, then GET each object, with boto3 already imported."""
    started = time.monotonic()
    pages = boto3.client("s3").get_paginator("list_objects_v2").paginate(Bucket=bucket)
    keys = [item["Key"] for page in pages for item in page.get("Contents", ())]
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("fork")) as pool:
        list(pool.map(download, [bucket] * PROCESSES, [keys[n::PROCESSES] for n in range(PROCESSES)]))
    return time.monotonic() - started


def answer_times(service: Service, times: dict[str, list[float]]) -> None:
    for path in ("/metrics", "/"):
        times.setdefault(path, []).append(service.http.get(path).raise_for_status().elapsed.total_seconds())


@contextmanager
def timing_answers(service: Service) -> Iterator[dict[str, list[float]]]:
    times: dict[str, list[float]] = {}
    done = threading.Event()

    def ask() -> None:
        while not done.wait(1):
            answer_times(service, times)

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield times
    finally:
        done.set()
        thread.join()


def finish_scan(service: Service, workspaces: int) -> None:
    """Asks less often while much is left, since each answer takes CPU time from the scan."""
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline:
        [source] = service.items("sources")
        if source["workspaces"] == workspaces and not source["owed_jobs"]:
            return
        time.sleep(0.5 if workspaces - source["workspaces"] > 1000 else 0.1)
    raise TimeoutError("the scan did not finish")


def gets(minio: MinIO) -> float:
    text = httpx2.get(f"{minio.url}/minio/metrics/v3/api/requests").text
    return float(re.search(r'minio_api_requests_total\{name="GetObject".*\} (\S+)', text)[1])


def resident_mib(pids: list[int]) -> float:
    return (
        sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids) * os.sysconf("SC_PAGE_SIZE") / 2**20
    )


def show(name: str, times: dict[str, list[float]]) -> None:
    for path, seconds in times.items():
        print(
            f"{path} {name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s of {len(seconds)}"
        )


def first_scans(folder: Path, variables: dict[str, object], bucket: str, workspaces: int, rounds: int) -> None:
    """Rounds alternate, so that a busy moment hits both sides."""
    scans, plains = [], []
    for number in range(rounds):
        plain, started = plain_download(bucket), time.monotonic()
        with Service(folder, variables | {"TFKNOT_DATA_DIR": folder / f"scan-{number}"}) as service:
            finish_scan(service, workspaces)
            scan = time.monotonic() - started
        print(f"first scan, from process start: {scan:.1f} s; plain download: {plain:.1f} s; ratio {scan / plain:.2f}")
        scans.append(scan)
        plains.append(plain)
    ratio = statistics.median(scan / plain for scan, plain in zip(scans, plains, strict=True))
    seconds = f"{statistics.median(scans):.1f} s against {statistics.median(plains):.1f} s"
    print(f"median of {rounds}: ratio {ratio:.2f}; {seconds}")


def answers(folder: Path, variables: dict[str, object], workspaces: int) -> None:
    with Service(folder, variables | {"TFKNOT_DATA_DIR": folder / "answers"}) as service:
        with timing_answers(service) as times:
            finish_scan(service, workspaces)
        show("during a scan", times)
        times = {}
        for _ in range(10):
            answer_times(service, times)
        show("at rest", times)


def idle_polls(folder: Path, variables: dict[str, object], minio: MinIO, polls: int) -> None:
    """Back to back, on the database of the last scan."""
    before = gets(minio)
    with Service(folder, variables | {"TFKNOT_DATA_DIR": folder / "answers", "TFKNOT_POLL_INTERVAL": 0.01}) as service:
        first = service.metric("tfknot_source_polls_total")
        for mark in (polls // 10, polls // 2, polls):
            while service.metric("tfknot_source_polls_total") - first < mark:
                time.sleep(5)
            print(f"after {mark} polls: {resident_mib(service.group()):.0f} MiB, {gets(minio) - before:.0f} GETs")


def celery(folder: Path, variables: dict[str, object], workspaces: int) -> None:
    with PostgreSQL(folder) as postgresql, Redis(folder) as redis:
        for count in (1, 2):
            own = {
                "TFKNOT_DATABASE_URL": postgresql.new_database(),
                "TFKNOT_BROKER_URL": redis.url,
                "TFKNOT_WORKERS": 1,
            }
            with ExitStack() as stack:
                started = time.monotonic()
                for _ in range(count):
                    stack.enter_context(Worker(folder, variables | own))
                finish_scan(stack.enter_context(Service(folder, variables | own)), workspaces)
                print(f"first scan with {count} Celery workers of one process: {time.monotonic() - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workspaces", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--polls", type=int, default=1000, help="0 skips this part, which takes the longest")
    parser.add_argument("--no-celery", action="store_true")
    parser.add_argument("--scan-only", action="store_true", help="only the first scan against a plain download")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, MinIO(folder := Path(name)) as minio:
        os.environ.update(minio.environment, AWS_EC2_METADATA_DISABLED="true")
        bucket = minio.new_bucket(versioned=False)

        def put(number: int) -> int:
            minio.s3.put_object(
                Bucket=bucket, Key=f"team-{number % 50}/app-{number}.tfstate", Body=(body := state(number))
            )
            return len(body)

        with ThreadPoolExecutor(4) as pool:
            size = sum(pool.map(put, range(options.workspaces)))
        print(
            f"{options.workspaces} states, {size / 2**20:.0f} MiB in all; {PROCESSES} processes; {os.cpu_count()} cores"
        )
        variables = minio.environment | {"TFKNOT_SOURCES": f"s3://{bucket}", "TFKNOT_WORKERS": PROCESSES}
        first_scans(folder, variables, bucket, options.workspaces, options.rounds)
        if options.scan_only:
            return
        answers(folder, variables, options.workspaces)
        if not options.no_celery:
            celery(folder, variables, options.workspaces)
        if options.polls:
            idle_polls(folder, variables, minio, options.polls)


if __name__ == "__main__":
    main()
