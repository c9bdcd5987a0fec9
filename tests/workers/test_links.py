import pytest

from tests.connectors.backends.stand_ins import HcpTerraform
from tests.support.linked_states import SECRET, hcp_outputs, parameter, reads, state
from tfknot.readers.state.connections import RemoteRead
from tfknot_connectors.backends import SourceError
from tfknot_connectors.backends.stores.folder import FolderStore
from tfknot_service import metrics
from tfknot_service.demo.files import plan
from tfknot_workers import db
from tfknot_workers.db import queries
from tfknot_workers.links import recording, views

APP, NET = "app/terraform.tfstate", "net/terraform.tfstate"
PRODUCER = state("net", vpc=SECRET)
CONSUMER = state("app", reads("net", {"vpc": SECRET}))
USES_IT = 'data "terraform_remote_state" "net" {}\nlocals { a = data.terraform_remote_state.net.outputs.vpc }'


@pytest.fixture
def watcher(watch):
    return watch(settle_seconds=0)


@pytest.fixture
def linked(watcher):
    watcher.put(NET, PRODUCER)
    watcher.write(APP, CONSUMER)
    assert statuses(watcher) == ["current"] and watcher.rules() == []
    watcher.told()
    return watcher


def statuses(watcher):
    return [link.status for link in views.links(watcher.database, limit=1000)]


def findings(watcher):
    return [(each.workspace, each.rule, each.severity) for each in queries.findings(watcher.database)]


def test_a_changed_output_is_stale_until_the_consumer_is_applied(linked):
    linked.write(NET, state("net", serial=2, vpc=f"{SECRET}-2"))
    assert findings(linked) == [(APP, "stale-remote-state", "warning")]
    [alert] = linked.told()
    assert "the output vpc" in alert and SECRET not in alert
    assert b'tfknot_links{status="stale"} 1.0' in metrics.render(linked.context)
    linked.write(APP, state("app", reads("net", {"vpc": f"{SECRET}-2"}), serial=2))
    assert linked.rules() == [] and len(linked.told()) == 1
    assert not any(SECRET in repr(linked.rows(table)) for table in db.schema.metadata.tables.values())


def test_a_removed_output_is_critical_once_its_use_is_known(linked):
    linked.write(NET, state("net", serial=2))
    assert findings(linked) == [(APP, "broken-remote-state", "warning")]
    linked.write("app.tfplan", plan(APP, CONSUMER, {"": USES_IT}))
    assert findings(linked) == [(APP, "broken-remote-state", "critical")]


def test_a_removed_output_breaks_the_link_only_while_the_configuration_uses_it(linked):
    linked.write(NET, state("net", serial=2))
    assert statuses(linked) == ["broken"]
    linked.write("app.tfplan", plan(APP, CONSUMER, {"": 'data "terraform_remote_state" "net" {}'}))
    assert (statuses(linked), findings(linked)) == (["current"], [])
    linked.write(NET, state("net", serial=3))
    [link] = views.links(linked.database, statuses=["current"], limit=10)
    assert link.unused == ("vpc",)
    assert b'tfknot_links{status="broken"} 0.0' in metrics.render(linked.context)
    linked.write("app.tfplan", plan(APP, CONSUMER, {"": USES_IT}))
    assert (statuses(linked), findings(linked)) == (["broken"], [(APP, "broken-remote-state", "critical")])


def test_a_deleted_state_breaks_its_consumers_until_it_is_back(linked):
    (linked.folder / NET).unlink()
    linked.run()
    assert findings(linked) == [(APP, "broken-remote-state", "critical")]
    linked.write(NET, PRODUCER)
    assert linked.rules() == []


def test_a_producer_that_no_poll_has_seen_yet_is_not_gone(watcher):
    watcher.put(APP, CONSUMER)
    watcher.poll()
    watcher.put(NET, PRODUCER)
    watcher.work()
    assert statuses(watcher) == ["current"]


def test_a_changed_state_rechecks_only_its_own_links(linked, monkeypatch):
    linked.put("dns/terraform.tfstate", state("dns", zone=1))
    linked.put("web/terraform.tfstate", state("web", reads("dns", {"zone": 1})))
    linked.write(APP, state("app", reads("net", {"vpc": SECRET}), reads("dns", {"zone": 1}), serial=2))
    fetched, download = [], FolderStore.download
    monkeypatch.setattr(
        FolderStore, "download", lambda self, key, *more: fetched.append(key) or download(self, key, *more)
    )
    linked.write(NET, state("net", serial=2, vpc=SECRET, new=1))
    assert sorted(fetched) == [APP, NET, NET]


def test_a_source_that_is_away_changes_no_verdict(linked, monkeypatch):
    download = FolderStore.download

    def failing(self, key, *more):
        if key == APP:
            raise SourceError("away")
        return download(self, key, *more)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "download", failing)
        linked.write(NET, state("net", serial=2))
    assert statuses(linked) == ["current"]
    linked.skip_waits()
    linked.run()
    assert statuses(linked) == ["broken"]


def test_a_workspace_that_many_read_is_checked_in_turns(linked):
    for number in range(55):
        linked.put(f"app{number}/terraform.tfstate", state(f"app{number}", reads("net", {"vpc": SECRET})))
    linked.run()
    linked.write(NET, state("net", serial=2))
    assert statuses(linked) == ["broken"] * 56


def test_a_cycle_opens_and_ends_with_a_link_of_another_workspace(linked):
    linked.write(NET, state("net", reads("app", {}), serial=2, vpc=SECRET))
    assert findings(linked) == [(APP, "workspace-cycle", "warning"), (NET, "workspace-cycle", "warning")]
    [alert] = linked.told()
    assert alert.startswith(f"Warning: Workspaces read each other in {APP}")
    linked.write(NET, state("net", serial=3, vpc=SECRET))
    [end] = linked.told()
    assert linked.rules() == [] and end.startswith(f"Resolved: workspace-cycle in {APP}")


def test_the_next_member_alerts_when_the_first_leaves_a_cycle_that_goes_on(linked):
    linked.put("web/terraform.tfstate", state("web", reads("net", {"vpc": SECRET})))
    linked.write(NET, state("net", reads("app", {}), reads("web", {}), serial=2, vpc=SECRET))
    linked.wait(3600)
    linked.told()
    linked.write(APP, state("app", serial=2))
    linked.wait(3600)
    assert [key for key, _, _ in findings(linked)] == [NET, "web/terraform.tfstate"]
    assert sum(text.count(f"\n{NET} and web/terraform.tfstate read each other") for text in linked.told()) == 1


def test_a_long_cycle_is_found_from_the_state_that_closes_it_and_outlasts_other_changes(linked):
    linked.write("web/terraform.tfstate", state("web", reads("app", {})))
    linked.write(NET, state("net", reads("web", {}), serial=2, vpc=SECRET))
    linked.put("dns/terraform.tfstate", state("dns"))
    linked.write("mail/terraform.tfstate", state("mail", reads("dns", {})))
    assert [each.addresses for each in queries.findings(linked.database)] == [(APP, NET, "web/terraform.tfstate")] * 3


def test_a_terragrunt_dependency_counts_for_cycles(linked):
    app, net = (linked.workspace(key).id for key in (APP, NET))
    for dependencies, rules in (({(net, app): RemoteRead.of_dependency("app", ())}, ["workspace-cycle"] * 2), ({}, [])):
        with linked.database.write() as connection:
            db.jobs.enqueue(connection, recording.record_dependencies(connection, [app, net], dependencies))
        linked.run()
        assert linked.rules() == rules


def test_a_terragrunt_unit_awaits_a_new_output_and_breaks_once_it_goes(linked):
    app, net = (linked.workspace(key).id for key in (APP, NET))

    def take(*outputs):
        with linked.database.write() as connection:
            dependencies = {(app, net): RemoteRead.of_dependency("net", outputs)}
            db.jobs.enqueue(connection, recording.record_dependencies(connection, [app], dependencies))
        linked.run()

    take("zone")
    assert (statuses(linked), findings(linked)) == (["current", "unchecked"], [])
    linked.write(NET, state("net", serial=2, vpc=SECRET, zone="a"))
    take("vpc", "zone")
    assert statuses(linked) == ["current", "current"]
    linked.write(NET, state("net", serial=3, vpc=SECRET, zone_id="a"))
    assert findings(linked) == [(APP, "broken-remote-state", "critical")]
    assert "`zone_id`" in queries.findings(linked.database)[0].fixes[0].summary
    take("vpc")
    assert (statuses(linked), findings(linked)) == (["current", "current"], [])


def test_a_parameter_is_linked_whichever_state_comes_first(watcher):
    watcher.write(APP, state("app", parameter("data", 1)))
    assert statuses(watcher) == ["unwatched"]
    watcher.write(NET, state("net", parameter("managed", 2)))
    assert findings(watcher) == [(APP, "stale-remote-state", "warning")]


@pytest.mark.parametrize(
    ("key", "later", "status"),
    [
        (APP, state("app", parameter("data", 1), serial=2), "unwatched"),
        ("new/terraform.tfstate", state("new", parameter("managed", 1)), "current"),
    ],
    ids=["still readable", "managed by another"],
)
def test_a_parameter_that_leaves_its_state_is_broken_until_it_is_seen_again(watcher, key, later, status):
    watcher.put(APP, state("app", parameter("data", 1)))
    watcher.write(NET, state("net", parameter("managed", 1)))
    for serial in (2, 3):
        watcher.write(NET, state("net", serial=serial))
        assert (statuses(watcher), findings(watcher)) == (["broken"], [(APP, "broken-remote-state", "warning")])
    watcher.write(key, later)
    assert (statuses(watcher), findings(watcher)) == ([status], [])


def test_a_plan_names_the_consumers_that_it_would_break(watcher):
    watcher.put(NET, PRODUCER)
    watcher.write("pr-7/net.tfplan", plan(NET, PRODUCER, {"": "locals {}"}))
    assert watcher.rules() == []
    watcher.write(APP, CONSUMER)
    [finding] = queries.findings(watcher.database)
    assert finding.plan_id and finding.workspace == NET and APP in finding.summary
    assert [each.rule for each in queries.plan(watcher.database, finding.plan_id).report.findings] == [finding.rule]


def test_an_ignore_in_the_consumers_configuration_covers_its_link(linked):
    linked.write(
        "app.tfplan", plan(APP, CONSUMER, {"": f"# tfknot:ignore stale-remote-state Rarely applied\n{USES_IT}"})
    )
    linked.write(NET, state("net", serial=2, vpc=f"{SECRET}-2"))
    assert (statuses(linked), findings(linked), linked.told()) == (["stale"], [], [])
    linked.write(NET, state("net", serial=3))
    assert findings(linked) == [(APP, "broken-remote-state", "critical")]


def test_an_hcp_workspace_is_gone_only_if_the_token_once_saw_it(watcher):
    with HcpTerraform() as store:
        store.put("app", state("app", hcp_outputs("net", {"vpc": SECRET})))
        watcher.restart(sources=[store.source])
        watcher.run()
        assert (statuses(watcher), watcher.rules()) == (["unwatched"], [])
        store.put("net", PRODUCER)
        watcher.run()
        assert statuses(watcher) == ["current"]
        store.delete("net")
        watcher.run()
        assert statuses(watcher) == ["gone"]
