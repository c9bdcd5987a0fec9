"""What a page reads from the database must not grow with the fleet."""

from contextlib import ExitStack, closing

import pytest
from sqlalchemy import event

from tests.service.pages import large_fleet
from tfknot_service.pages import picking, workspaces
from tools.benchmarks.pages import open_site, paths

SIZES = (60, 110)


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    """Each site with its paths."""
    with ExitStack() as stack:
        sites = {size: open_site(tmp_path_factory.mktemp("fleet")) for size in SIZES}
        for site in sites.values():
            stack.enter_context(closing(site.context.database))
        yield [(site, paths(site, large_fleet.fill(site, size))) for size, site in sites.items()]


def rows_read(site, path):
    """By each statement."""
    statements, database = [], site.context.database

    def note(connection, cursor, statement, parameters, *_):
        statements.append((statement, parameters))

    event.listen(database.engine, "before_cursor_execute", note)
    site.client.get(path).raise_for_status()
    event.remove(database.engine, "before_cursor_execute", note)
    with database.read() as connection:
        return [len(connection.exec_driver_sql(*each).all()) for each in statements]


@pytest.mark.parametrize(
    "name",
    [
        *("/workspaces/{app}", "/workspaces/{team}", "/workspaces/{hub}", "/workspaces/{app}/findings/{id}"),
        *("/links?around={app}", "/links?around={team}", "/plans/{id}", "/analyses", "/sources"),
        *("/modules", "/modules/workspaces", "/modules/upgrades/{id}", "/modules/upgrades/{id}/{app}"),
        *("/api/v1/workspaces/{app}", "/api/v1/workspaces/{app}/links", "/api/v1/workspaces", "/api/v1/upgrades"),
    ],
)
def test_a_page_reads_no_more_in_a_larger_fleet(fleets, name, monkeypatch):
    monkeypatch.setattr(workspaces, "_MOST_LINKS_FOLLOWED", 40)
    monkeypatch.setattr(picking, "_MOST_SUGGESTIONS", 40)
    small, large = (rows_read(site, own[name]) for site, own in fleets)
    assert small and large == small


def test_what_a_page_leaves_out_is_a_link_away(fleets):
    site, own = fleets[-1]
    hub = site.get(own["/workspaces/{hub}"])
    assert "Order to apply" not in hub.text and own["/links?around={hub}"] in hub.all("a", "href")
    assert "Order to apply" in site.get(own["/workspaces/{team}"]).text
    pages = [site.get(own["/modules/upgrades/{id}"])]
    while "next" in pages[-1].all("a", "rel"):
        pages.append(site.get(pages[-1].all("a", "href")[-1]))
    assert len({key for page in pages for key in page.keys}) == SIZES[-1]
