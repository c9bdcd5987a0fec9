import anyio
import pytest
from fastapi import FastAPI, HTTPException, Request

from tests.service.pages.site import Site
from tests.workers.samples import KEY, healthy, slow
from tfknot_service import uploads
from tfknot_service.checks import run_checks
from tfknot_workers import db


def test_a_source_is_ok_only_while_it_answers_and_something_in_it_can_be_read(watch):
    harness = watch()
    site = Site(harness.context)

    def shown():
        [source] = site.client.get("/api/v1/sources").json()["items"]
        is_up = 'tfknot_source_up{source="main"} 1' in site.client.get("/metrics").text
        assert is_up == (source["status"] == "ok") and f"{source['status']}<" in site.client.get("/sources").text
        return source["status"]

    def check_fails():
        return any(result.status == "FAIL" for result in run_checks(harness.context.settings))

    with harness.database.write() as connection:
        db.sources.begin_poll(connection, "main", "", None, harness.context.now())
    assert shown() == "waiting"
    harness.write(KEY, healthy()[:50])
    assert (shown(), check_fails()) == ("unreadable", True)
    harness.write("network/other.tfstate", healthy())
    assert (shown(), check_fails()) == ("ok", False)
    harness.days_passed = 1 / 24
    assert shown() == "stale"


def test_escape_codes_and_direction_overrides_in_a_key_are_spelled_out(watch):
    harness = watch()
    harness.write("a\x1b[31m\u202egnp.tfstate", slow())
    site = Site(harness.context)
    texts = [site.client.get(path).text for path in ("/metrics", *site.crawl("/"))] + harness.told()
    assert not any(raw in text for text in texts for raw in "\x1b\u202e")
    assert all("u202egnp" in text for text in (*texts[:2], texts[-1]))


def test_uploads_take_bounded_memory_and_a_silent_one_gives_up_its_place(watch, monkeypatch):
    monkeypatch.setattr(uploads, "_SILENT_SECONDS", 0.2)
    app, held, most = FastAPI(), {}, []
    app.state.context = watch(max_upload_mib=1).context
    uploads.install(app)

    async def stalling(number):
        messages = [{"type": "http.request", "body": bytes(300_000), "more_body": True}] * 3

        async def receive():
            return messages.pop() if messages else await anyio.sleep_forever()

        async def read(chunks):
            async for chunk in chunks:
                held[number] = held.get(number, 0) + len(chunk)
                most.append(sum(held.values()))

        with pytest.raises(HTTPException, match="sent nothing"):
            async with uploads.held(Request({"type": "http", "app": app}, receive), read):
                pass
        del held[number]

    async def many():
        async with anyio.create_task_group() as group:
            for number in range(8):
                group.start_soon(stalling, number)

    anyio.run(many)
    assert len(most) == 24 and max(most) <= 4 * 2**20
