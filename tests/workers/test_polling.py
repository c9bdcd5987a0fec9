import gzip
import os
import shutil

import pytest

from tests.workers import samples
from tests.workers.samples import KEY, healthy
from tests.workers.stand_ins import DENIED, s3_error
from tfknot_workers import db
from tfknot_workers.backoff import Backoff
from tfknot_workers.db import queries


def bucket(**settings):
    return {"sources": [{"name": "main", "url": "s3://states", **settings}]}


def source_error(harness):
    return queries.sources(harness.database, ["main"])[0].error


def test_states_are_recognised_by_content_and_nothing_is_downloaded_twice(watch, s3):
    s3.put("no-ending", healthy())
    s3.put("zipped", gzip.compress(healthy()))
    s3.put("env:/staging/app key+ü", healthy())
    s3.put("no-ending.tflock", b'{"ID": "1"}')
    s3.put("notes.json", b'{"version": 2, "hello": []}')
    s3.put("video.mp4", os.urandom(200_000))
    s3.put("folder/", b"")
    harness = watch(**bucket())
    harness.run()
    assert harness.keys() == ["env:/staging/app key+ü", "no-ending", "zipped"]
    assert harness.workspace("env:/staging/app key+ü").name == "staging"
    assert not queries.unreadable_objects(harness.database)
    assert len(s3.seen("get")) == 5

    s3.requests.clear()
    harness.restart()
    harness.run()
    assert [request.kind for request in s3.requests] == ["list"]


def test_only_what_starts_like_a_state_or_is_named_like_one_is_a_damaged_state(watch):
    harness = watch()
    others = {"audit.jsonl": b'{"a": 1}\n{"a": 2}\n', "template": b"{{ name }}", "draft.tf": b'resource "a" {'}
    for key, body in (others | {"cut": healthy()[:200], "odd.tfstate": b"{{"}).items():
        harness.put(key, body)
    harness.run()
    assert harness.keys() == [each.key for each in queries.unreadable_objects(harness.database)]
    assert harness.keys() == ["cut", "odd.tfstate"]


def test_its_own_database_is_never_opened_as_an_object(watch, tmp_path):
    harness = watch(sources=[str(tmp_path)])
    harness.write(KEY, healthy())
    assert [row.key.endswith(KEY) for row in harness.rows(db.objects.table)] == [True]


def test_a_prefix_covers_its_named_workspaces_and_not_its_neighbours(watch, s3):
    for key in ("prod/app", "production/app", "env:/blue/prod/app", "env:/blue/dev/app", "prod/old/app"):
        s3.put(key, healthy())
    harness = watch(**bucket(url="s3://states/prod", exclude="old/*"))
    harness.run()
    assert harness.keys() == ["env:/blue/prod/app", "prod/app"]


def test_a_policy_that_hides_named_workspaces_is_an_error_only_once_some_were_seen(watch, s3):
    s3.put("prod/app", healthy())
    s3.put("env:/blue/prod/app", healthy())
    harness = watch(**bucket(url="s3://states/prod"))
    for denied, keys, failed in ((True, 1, False), (False, 2, False), (True, 2, True)):
        s3.interfere = lambda request, _, denied=denied: denied and request.key == "env:/" and DENIED
        harness.run()
        assert (len(harness.keys()), bool(source_error(harness))) == (keys, failed)


def test_include_limits_what_is_read(watch, s3):
    s3.put("a.tfstate", healthy())
    s3.put("b.json", healthy())
    watch(**bucket(include="*.tfstate")).run()
    assert [request.key for request in s3.seen("get")] == ["a.tfstate"]


def test_a_partial_listing_adds_but_deletes_nothing(watch, s3):
    s3.page_size = 2
    for key in "bcde":
        s3.put(key, healthy())
    harness = watch(**bucket())
    harness.run()
    s3.put("a", healthy())
    s3.delete("b")
    s3.interfere = lambda request, _: "continuation-token" in request.query and DENIED
    harness.run()
    assert harness.keys() == list("abcde")
    assert "allow s3:ListBucket on arn:aws:s3:::states" in source_error(harness)

    s3.interfere = lambda *_: None
    harness.run()
    assert (harness.keys(), source_error(harness)) == (list("acde"), None)


def test_a_missing_folder_deletes_nothing(watch):
    harness = watch()
    harness.write(KEY, healthy())
    shutil.rmtree(harness.folder)
    harness.run()
    assert harness.keys() == [KEY]
    assert "No such file" in source_error(harness)


def test_a_folder_skips_backups_caches_and_pipes_and_takes_any_file_name(watch):
    harness = watch()
    for key in ("terraform.tfstate.backup", ".terraform/terraform.tfstate", os.fsdecode(b"caf\xe9")):
        harness.put(key, healthy())
    os.mkfifo(harness.folder / "pipe")
    (harness.folder / "dangling").symlink_to("nowhere")
    harness.run()
    assert (harness.keys(), source_error(harness)) == (["caf\\xe9"], None)


@pytest.mark.parametrize("damage", [healthy(2)[:-30], b"", b"<html>"])
def test_an_unreadable_state_shows_its_cause_and_keeps_its_last_report(watch, damage):
    harness = watch()
    harness.write("app", samples.slow())
    good = harness.workspace("app")
    harness.write("app", damage)
    broken = harness.workspace("app")
    assert (broken.status, broken.report) == ("unreadable", good.report)
    assert broken.error == queries.unreadable_objects(harness.database)[0].error
    assert not harness.rows(db.jobs.table)

    harness.write("app", healthy(3))
    assert (harness.workspace("app").status, harness.serials("app")) == ("ok", [1, 3])


def test_an_object_over_the_size_limit_is_refused_until_the_limit_is_raised(watch):
    harness = watch(max_object_mib=0.01)
    harness.write(KEY, samples.identity(40))
    assert "limit" in harness.workspace(KEY).error
    harness.restart(max_object_mib=1)
    harness.run()
    assert harness.workspace(KEY).instances == 280


def test_a_failing_download_is_retried_and_delays_no_other(watch, s3, monkeypatch):
    monkeypatch.setattr(db.jobs, "_BACKOFF", Backoff(first=900, longest=900))
    for key in ("a.tfstate", "b.tfstate", "c.tfstate"):
        s3.put(key, healthy())
    s3.interfere = lambda request, answer: {"a.tfstate": DENIED, "b.tfstate": answer._replace(cut_short=True)}.get(
        request.key
    )
    harness = watch(**bucket())
    harness.run()
    assert harness.keys() == ["c.tfstate"]
    harness.skip_waits()
    harness.run()
    assert harness.workspace("a.tfstate").error == "access denied: allow s3:GetObject on arn:aws:s3:::states/a.tfstate"

    s3.interfere = lambda *_: None
    harness.skip_waits()
    harness.run()
    assert [harness.workspace(f"{name}.tfstate").status for name in "abc"] == ["ok"] * 3


def test_an_archived_object_is_not_retried(watch, s3):
    s3.put(KEY, healthy())
    s3.interfere = lambda request, _: request.kind == "get" and s3_error(403, "InvalidObjectState")
    harness = watch(**bucket())
    harness.run()
    assert "Glacier" in harness.workspace(KEY).error
    assert not harness.rows(db.jobs.table)


def test_an_assumed_role_sends_its_external_id_and_is_renewed(watch, s3):
    s3.role_seconds = 60
    harness = watch(**bucket(role_arn="arn:aws:iam::123456789012:role/reader", external_id="ours", endpoint_url=s3.url))
    harness.poll()
    harness.poll()
    first, second = (request.access_key for request in s3.seen("list"))
    assert first.startswith("ROLE") and second.startswith("ROLE") and first != second
    assert {(request.access_key, request.query["ExternalId"]) for request in s3.seen("assume")} == {("tester", "ours")}


def test_a_source_that_left_the_settings_is_dropped_without_an_alert(watch):
    harness = watch()
    harness.write(KEY, samples.slow())
    harness.restart(sources=[])
    harness.run()
    assert harness.keys() == [KEY]
    harness.days_passed = 1
    harness.run()
    assert (harness.keys(), harness.told()) == ([], [])


def test_odd_lineages_and_serials_do_not_break_the_store(watch):
    harness = watch()
    harness.write(KEY, healthy(2**63 + 5).replace(b'"lineage":"', b'"lineage":"\\u0000' + b"x" * 9000))
    assert harness.workspace(KEY).instances == 7
