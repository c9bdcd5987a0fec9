"""A fleet of any size in which every workspace is linked, for the test and the benchmark of how pages grow."""

from tests.support.linked_states import reads, state
from tfknot_service.demo import files
from tfknot_workers import db, upgrades
from tfknot_workers.db.assignments import RootAssignment
from tfknot_workers.db.version_uses import VersionUse

TEAM_SIZE = 25
HUB, TEAM, APP, BROKEN = (f"{name}/terraform.tfstate" for name in ("hub", "team-0", "app-1", "app-10"))
MODULE = "acme/service/aws"


def objects(size):
    """One hub that all others read. Each team's base is also read by its apps. A tenth are broken, and have a plan."""
    yield HUB, state("hub", id="1")
    for number in range(size - 1):
        team, hub = f"team-{number // TEAM_SIZE}", reads("hub", {"id": "1"})
        if number % TEAM_SIZE == 0:
            yield f"{team}/terraform.tfstate", state(team, hub, id="1")
            continue
        name, is_broken = f"app-{number}", number % 10 == 0
        body = state(name, hub, reads(team, {"removed" if is_broken else "id": "1"}))
        yield f"{name}/terraform.tfstate", body
        if is_broken:
            yield f"{name}.tfplan", files.plan(f"{name}/terraform.tfstate", body, {"": ""})


def fill(site, size):
    """The states and plans go through the real jobs. A module that all use, and its upgrade, are only written down."""
    *others, last = objects(size)
    for key, body in others:
        path = site.context.settings.data_dir / "bucket" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
    site.write(*last)
    with site.context.database.write() as connection:
        for each in db.workspaces.all_names(connection):
            root = {"repository": "infra", "folder": each.key.partition("/")[0], "placeholders": "{}"}
            db.assignments.save(connection, [RootAssignment(id=each.id, commit_id="", fingerprint="", **root)])
            use = VersionUse(workspace_id=each.id, kind="module", source=MODULE, version="1.0.0")
            db.version_uses.replace(connection, each.id, [use])
    upgrade = upgrades.start(site.context, upgrades.NewUpgrade(kind="module", source=MODULE, to="2.0.0"))
    with site.context.database.write() as connection:
        for result in db.upgrades.results_of(connection, upgrade):
            db.upgrades.update_result(connection, result.id, outcome="no-change")
    site.client.post("/silences", data={"workspace": "app-2*", "reason": "Known", "days": "1"})
    return upgrade
