"""How each page and API call grows with the fleet: `python -m tools.benchmarks.pages`."""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.service.pages import large_fleet
from tests.service.pages.large_fleet import APP, BROKEN, HUB, MODULE, TEAM
from tests.service.pages.site import Site
from tfknot_workers.context import Context
from tfknot_workers.db import queries
from tfknot_workers.logs import configure_logging
from tfknot_workers.settings import Settings

LISTS = ("/", "/?q=app-7", "/plans", "/links", "/links?q=app-7", "/modules", "/score", "/analyses", "/silences")
API_LISTS = ("workspaces", "findings", "plans", "links", "links/order", "modules", "upgrades", "score", "sources")


def paths(site, upgrade):
    """By the name that is printed."""
    found = {path: path for path in (*LISTS, "/sources", "/rules", "/metrics")}
    for name, key in (("app", APP), ("team", TEAM), ("hub", HUB)):
        found[f"/workspaces/{{{name}}}"] = site.path(key)
        found[f"/links?around={{{name}}}"] = f"/links?around={site.id(key)}"
        found[f"/api/v1/workspaces/{{{name}}}/links"] = f"/api/v1{site.path(key)}/links"
    (plan,) = queries.plans(site.context.database, workspace_id=site.id(BROKEN))
    found |= {
        "/workspaces/{app}/findings/{id}": site.finding(BROKEN, "broken-remote-state")[1],
        "/plans/{id}": f"/plans/{plan.id}",
        "/modules/workspaces": f"/modules/workspaces?source={MODULE}&version=1.0.0",
        "/modules/upgrades/{id}": f"/modules/upgrades/{upgrade}",
        "/modules/upgrades/{id}/{app}": f"/modules/upgrades/{upgrade}/{site.id(APP)}",
        "/api/v1/workspaces/{app}": f"/api/v1{site.path(APP)}",
        "/api/v1/findings?workspace={app}": f"/api/v1/findings?workspace={site.id(BROKEN)}",
        "/api/v1/upgrades/{id}": f"/api/v1/upgrades/{upgrade}",
    }
    return found | {f"/api/v1/{name}": f"/api/v1/{name}?limit=50" for name in API_LISTS}


def measure(site, path):
    """CPU milliseconds, and the answer's size in KiB."""
    start = time.process_time()
    response = site.client.get(path).raise_for_status()
    return 1000 * (time.process_time() - start), len(response.content) / 1024


def open_site(folder):
    sources = [{"name": "main", "url": str(folder / "bucket")}]
    settings = Settings(sources=sources, data_dir=folder, log_level="error", requests_per_minute=0, settle_seconds=0)
    configure_logging(settings)
    context = Context(settings)
    context.database.migrate()
    return Site(context)


def main(folder, sizes, turns):
    sites = [open_site(folder / str(size)) for size in sizes]
    addresses = [paths(site, large_fleet.fill(site, size)) for site, size in zip(sites, sizes, strict=True)]
    print(f"{'':40}{'ratio':>7}   CPU ms at {sizes[0]:,} and {sizes[1]:,}, and KiB")
    with closing(sites[0].context.database), closing(sites[1].context.database):
        for name in addresses[0]:
            (small, small_size), (large, large_size) = (
                min(measure(site, own[name]) for _ in range(turns)) for site, own in zip(sites, addresses, strict=True)
            )
            print(f"{name:40}{large / small:6.1f}x{small:8.1f}{large:8.1f}{small_size:8.0f}{large_size:8.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(500, 5000))
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), arguments.sizes, arguments.turns)
