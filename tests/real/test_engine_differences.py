"""Shapes that the generator seldom draws, with the engine as the referee."""

import json

import pytest

import tfknot
from tests.support.builders import with_deposed
from tests.support.cases import findings
from tests.support.predicting import block, files
from tools.lab.driver import ENGINES, Workspace

KEY = 'resource "tls_private_key" "key" {\n algorithm = "ED25519"\n %s\n}\n'
PROVIDER = 'provider "tls" {\n proxy { url = "http://127.0.0.1/${%s}" }\n}\n'


@pytest.mark.parametrize(("engine", "verdict"), [("terraform@1.5.7", "no"), ("terraform@1.10.3", "maybe")])
def test_an_unchanged_block_passes_a_wait_on_only_from_1_6(engine, verdict, tmp_path):
    kept = 'resource "terraform_data" "cluster" { triggers_replace = %d }\n'
    kept += 'resource "terraform_data" "between" { depends_on = [terraform_data.cluster] }\n'
    removed = 'resource "terraform_data" "slot" { input = terraform_data.cluster.id }\n'
    removed += KEY % "depends_on = [terraform_data.slot]"
    provider = PROVIDER % "terraform_data.between.id"
    workspace = Workspace(engine, tmp_path)
    workspace.write({"main.tf": kept % 1 + provider + removed})
    workspace.must("apply", "-auto-approve")
    workspace.write({"main.tf": kept % 2 + provider})

    # A run that may fail does so about every second time.
    runs = range(8 if verdict == "no" else 60)
    assert any(workspace.run("plan", "-out=plan").cycle for _ in runs) == (verdict == "maybe")
    assert tfknot.analyze(tmp_path / "plan").change.cycle == verdict


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("nested", [False, True])
def test_a_removed_object_keeps_only_its_own_module_waiting_for_its_provider(engine, nested, tmp_path):
    def root(source):
        cluster = f'resource "terraform_data" "cluster" {{ {source} }}\n'
        return cluster + PROVIDER % "terraform_data.cluster.id" + 'module "m" { source = "./modules/m" }'

    workspace = Workspace(engine, tmp_path)
    inner = {"modules/m/main.tf": 'module "inner" { source = "../inner" }', "modules/inner/main.tf": KEY % ""}
    workspace.write({"main.tf": root("")} | (inner if nested else {"modules/m/main.tf": KEY % ""}))
    workspace.must("apply", "-auto-approve")
    workspace.write({"main.tf": root("depends_on = [module.m]"), "modules/m/main.tf": ""})
    run = workspace.run("plan")

    found = findings(tfknot.analyze(workspace.state, config=tmp_path, engine=engine), "cycle")
    assert len(found) == run.cycle == (not nested)
    assert all(link.source in run.output for finding in found for link in finding.loop)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_targeted_deposed_object_takes_those_of_its_dependents_along_from_1_10(engine, tmp_path):
    main = block("a") + block("b", "depends_on = [terraform_data.a]") + block("c", "depends_on = [terraform_data.b]")
    workspace = Workspace(engine, tmp_path)
    workspace.write({"main.tf": main + block("apart")})
    workspace.must("apply", "-auto-approve")
    stored = json.loads(workspace.state.read_text())
    stored["resources"] = [with_deposed(resource) for resource in stored["resources"]]
    workspace.state.write_text(json.dumps(stored))
    workspace.must("plan", "-target=terraform_data.a", "-out=plan")

    planned = {item.address for item in tfknot.analyze(tmp_path / "plan").change.actions}
    report = tfknot.analyze(workspace.state, config=tmp_path, engine=engine, target=["terraform_data.a"])
    assert {item.address for item in report.change.actions} == planned
    assert len(planned) == (3 if tfknot.Engine.parse(engine).behaviour.deposed_wait_for_dependents else 1)


def planned_and_predicted(workspace, *targets):
    workspace.must("plan", "-out=plan", *(f"-target={target}" for target in targets))
    predicted = tfknot.analyze(workspace.state, config=workspace.folder, engine=workspace.engine, target=targets)
    reports = (tfknot.analyze(workspace.folder / "plan"), predicted)
    return [{(item.address, item.action, item.attributes) for item in report.change.actions} for report in reports]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_target_takes_its_resource_from_every_removed_instance_of_its_module(engine, tmp_path):
    module = {"modules/m/main.tf": block("x", "count = 2") + block("y")}
    call = 'module "m" {\n source = "./modules/m"\n for_each = toset(%s)\n}\n'
    workspace = Workspace(engine, tmp_path)
    workspace.write(module | {"main.tf": call % '["a", "b", "c"]'})
    workspace.must("apply", "-auto-approve")
    for main, target, count in (
        (call % '["a"]', 'module.m["b"].terraform_data.x[0]', 4),
        (call % '["a"]', 'module.m["a"].terraform_data.y', 2),
        ("", 'module.m["b"].terraform_data.x[0]', 1),
    ):
        workspace.write(module | {"main.tf": main})
        planned, predicted = planned_and_predicted(workspace, target)
        assert (predicted, len(planned)) == (planned, count)


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_implied_and_blocked_moves_end_where_the_engine_puts_them(engine, tmp_path):
    def call(name, source, line=""):
        return f'module "{name}" {{\n source = "./modules/{source}"\n {line}\n}}\n'

    def moved(old, new):
        return f"moved {{\n from = {old}\n to = {new}\n}}\n"

    def modules(count):
        inner = f'module "inner" {{\n source = "../plain"\n {count}\n}}\n'
        texts = {"plain": block("a"), "nested": block("a", count) + inner, "wrapper": inner}
        texts["refactored"] = block("a") + moved("terraform_data.old", "terraform_data.a")
        return {f"modules/{name}/main.tf": text for name, text in texts.items()}

    gaining = ("plain", "nested", "wrapper", "refactored")
    before = "".join(call(name, name) for name in gaining) + call("losing", "plain", "count = 2")
    before += call("keyed", "plain") + call("named", "plain") + call("rekeyed", "nested", "count = 1")
    before += block("first") + block("second") + block("few", "count = 1") + block("taken", 'for_each = { k = "" }')
    after = "".join(call(name, name, "count = 1") for name in gaining) + call("losing", "plain")
    after += call("keyed", "plain", 'for_each = { k = "" }') + call("named", "plain", "count = 2")
    after += moved("module.named", "module.named[1]") + call("rekeyed", "nested", 'for_each = { k = "" }')
    after += moved("module.rekeyed[0]", 'module.rekeyed["k"]') + block("third") + block("taken", "count = 1")
    for old, new in (("first", "second"), ("second", "third"), ("few", "taken")):
        after += moved(f"terraform_data.{old}", f"terraform_data.{new}")
    workspace = Workspace(engine, tmp_path)
    workspace.write(modules("") | {"main.tf": before})
    workspace.must("apply", "-auto-approve")
    workspace.write(modules("count = 1") | {"main.tf": after})

    planned, predicted = planned_and_predicted(workspace)
    assert predicted == planned
    assert (("module.plain.terraform_data.a", "delete", ()) in planned) == engine.startswith("terraform")


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_no_attribute_is_blamed_for_replacing_a_tainted_object(engine, tmp_path):
    workspace = Workspace(engine, tmp_path)
    workspace.write({"main.tf": block("a", "input = 1", "triggers_replace = 1")})
    workspace.must("apply", "-auto-approve")
    workspace.must("taint", "terraform_data.a")
    workspace.write({"main.tf": block("a", "input = 2", "triggers_replace = 2")})
    planned, predicted = planned_and_predicted(workspace)
    assert predicted == planned == {("terraform_data.a", "delete-create", ())}


def test_a_value_that_turns_sensitive_is_an_update_that_fires_a_trigger(tmp_path):
    def main(value):
        return block("a", f"input = {value}") + block("b", "lifecycle { replace_triggered_by = [terraform_data.a] }")

    workspace = Workspace("terraform@1.15.5", tmp_path)
    workspace.write({"main.tf": main('"x"')})
    workspace.must("apply", "-auto-approve")
    workspace.write({"main.tf": main('sensitive("x")')})
    workspace.must("plan", "-out=plan")
    planned = {(item.address, item.action) for item in tfknot.analyze(tmp_path / "plan").change.actions}
    doubts = tfknot.analyze(workspace.state, config=tmp_path, base=files(main('"x"'))).change.doubts
    assert len(planned) == 2
    assert {(item.address, item.actions[-1]) for item in doubts} == planned
