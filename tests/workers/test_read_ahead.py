import threading
import time

import pytest

from tests.workers.samples import healthy
from tests.workers.stand_ins import DENIED
from tfknot_workers.jobs import read_ahead, runner

KEYS = [f"{number:02}.tfstate" for number in range(16)]


@pytest.fixture
def distant(s3):
    """S3 with a slow answer to each GET. Gives the number of GETs under way as each began."""
    under_way, counts, lock = set(), [], threading.Lock()

    def delay(request, _answer):
        if request.kind != "get":
            return None
        with lock:
            under_way.add(request.key)
            counts.append(len(under_way))
        time.sleep(0.05)
        with lock:
            under_way.discard(request.key)
        return DENIED if request.key == "denied.tfstate" else None

    s3.versioned, s3.interfere = False, delay
    for key in KEYS:
        s3.put(key, healthy(lineage=key))
    return counts


def test_a_scan_of_a_distant_store_overlaps_its_downloads_and_a_failure_stays_with_its_object(s3, distant, watch):
    s3.put("denied.tfstate", healthy())
    s3.put("last.tfstate", healthy()[:-9])
    harness = watch(sources=["s3://states"])
    harness.poll()
    harness.work()
    assert 1 < max(distant) <= 4
    assert harness.keys()[: len(KEYS)] == KEYS
    assert [key for key in (*KEYS, "last.tfstate") if harness.workspace(key).error] == ["last.tfstate"]


def test_a_batch_that_runs_out_of_time_throws_no_download_away(s3, distant, watch, monkeypatch):
    monkeypatch.setattr(runner, "_BATCH_SECONDS", 0.25)
    harness = watch(sources=["s3://states"])
    harness.run()
    assert sorted(request.key for request in s3.seen("get")) == harness.keys() == KEYS


def test_a_failure_in_a_run_of_downloads_stays_with_its_object(s3, watch, monkeypatch):
    monkeypatch.setattr(read_ahead, "_SLOW_SECONDS", 60)
    monkeypatch.setattr(runner, "_BATCH_SECONDS", 60)
    s3.versioned, s3.interfere = False, lambda request, _: request.key == KEYS[2] and DENIED
    for key in KEYS[:6]:
        s3.put(key, healthy(lineage=key))
    harness = watch(sources=["s3://states"])
    harness.poll()
    harness.runner.run_batch()
    assert harness.keys() == [*KEYS[:2], *KEYS[3:6]]
    assert [request.key for request in s3.seen("get") if request.key != KEYS[2]] == harness.keys()
