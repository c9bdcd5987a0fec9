"""tools/lab/refactorings.py asks the engines about the same patches."""

import json
import re
import shutil

import pytest

import tfknot
from tests.support.builders import SECRET, provider, resource, state
from tests.support.cases import case, findings
from tfknot.planning.prediction.walk import Walk
from tfknot.render import FORMATS
from tools.lab.patches import git_apply

ENGINE = "terraform@1.15.5"


def stored(name, triggers, module="", **extra):
    """A `null_resource` with one trigger for each key."""
    by_key = triggers if isinstance(triggers, dict) else {None: triggers}
    instances = [
        {"index_key": key, "attributes": {"id": f"{name}-{key}", "triggers": text and {"t": text}}, **extra}
        for key, text in by_key.items()
    ]
    return resource(f"null_resource.{name}", module=module) | {"instances": instances}


def block(name, trigger=None, more=""):
    triggers = f"triggers = {{ t = {trigger} }}" if trigger else ""
    return f'resource "null_resource" "{name}" {{\n  {triggers}\n  {more}\n}}\n'


def call(name, more="", source="./m"):
    return f'module "{name}" {{\n  source = "{source}"\n  {more}\n}}\n'


def found(folder, resources, files, engine=ENGINE):
    for name, text in (files if isinstance(files, dict) else {"main.tf": files}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return findings(tfknot.analyze(state(*resources), config=folder, engine=engine, patches=True), "needless-destroy")


def moves(needless):
    """Those that the findings show. They are simulated, and all in one patch."""
    fixes = [finding.fixes[0] for finding in needless]
    assert all(fix.simulated for fix in fixes)
    (patch,) = {fix.patch for fix in fixes}
    shown = sorted(move for fix in fixes for move in re.findall(r"from = (.+)\n  to   = (.+)", "\n".join(fix.code)))
    assert set(shown) == set(re.findall(r"from = (.+)\n\+  to   = (.+)", patch))
    return [tuple(side.replace("null_resource.", "") for side in move) for move in shown]


@pytest.mark.parametrize("base", [None, "before"])
@pytest.mark.parametrize("name", ["count-becomes-for-each", "module-call-gains-count"])
def test_the_patch_has_the_recorded_moves_and_leaves_nothing_to_destroy(tmp_path, name, base):
    recorded = case(f"failing/{name}")
    folder = shutil.copytree(recorded / "after", tmp_path / "after")
    report = tfknot.analyze(recorded / "terraform.tfstate", config=folder, base=base and recorded / base, patches=True)
    needless = findings(report, "needless-destroy")
    assert moves(needless) == sorted(map(tuple, recorded["moves"]))
    assert all(finding.locations[0].file == "main.tf" for finding in needless)
    git_apply(folder, needless[0].fixes[0].patch)
    assert tfknot.analyze(recorded / "terraform.tfstate", config=folder).change.outcome == "changes"


def test_a_move_that_the_engine_makes_by_itself_is_no_finding():
    recorded = case("failing/ok-tofu-moves-module-gaining-count")
    assert not tfknot.analyze(
        recorded / "terraform.tfstate", config=recorded / "after", engine="opentofu@1.11.5"
    ).findings


def test_a_shifted_index_gets_state_moves_in_an_order_that_works():
    recorded = case("failing/list-insert-shifts-count")
    route, subnet = findings(
        tfknot.analyze(recorded / "terraform.tfstate", config=recorded / "after"), "needless-destroy"
    )
    assert (route.pattern, subnet.pattern) == ("shifted", "shifted")
    assert subnet.fixes[-1].commands == (
        "terraform state mv 'terraform_data.subnet[2]' 'terraform_data.subnet[3]'",
        "terraform state mv 'terraform_data.subnet[1]' 'terraform_data.subnet[2]'",
    )


def test_the_removed_item_of_a_list_is_moved_out_of_the_way_first(tmp_path):
    text = block("a", '["y", "z"][count.index]', "count = 2")
    (finding,) = found(tmp_path, [stored("a", {0: "x", 1: "y", 2: "z"})], text)
    assert [re.findall(r"\d+", line) for line in finding.fixes[-1].commands] == [["0", "5"], ["1", "0"], ["2", "1"]]


@pytest.mark.parametrize(
    ("resources", "files", "expected"),
    [
        ([stored("a", {0: "x0", 1: "x1"})], block("b", '"x${count.index}"', "count = 2"), [("a", "b")]),
        ([stored("a", dict.fromkeys(range(50)))], block("b", more="count = 50"), [("a", "b")]),
        ([stored("a", "x")], {"main.tf": call("m"), "m/main.tf": block("b", '"x"')}, [("a", "module.m.b")]),
        (
            [stored("a", "x", "module.old"), stored("b", None, "module.old"), stored("dropped", "y", "module.old")],
            {"main.tf": call("new"), "m/main.tf": block("a", '"x"') + block("b")},
            [("module.old", "module.new")],
        ),
        (
            [stored("a", "x", "module.old"), stored("b", "y", "module.old")],
            {"main.tf": call("new"), "m/main.tf": block("a", '"x"') + block("b", '"other"')},
            [("module.old.a", "module.new.a")],
        ),
        (
            [stored("a", "x", "module.m[0]"), stored("a", "x", "module.m[1]"), stored("a", "x", "module.n")],
            {"main.tf": call("m", "count = 2") + call("n"), "m/main.tf": block("b", '"x"')},
            [("a", "b"), ("a", "b")],
        ),
        (
            [stored("a", {"Web_1": None})],
            block("a", more='for_each = toset(["web-1"])'),
            [('a["Web_1"]', 'a["web-1"]')],
        ),
        (
            [stored("a", "x")],
            block("c", '"x"') + "moved {\n  from = null_resource.b\n  to = null_resource.c\n}\n",
            [("a", "b")],
        ),
    ],
)
def test_the_fewest_blocks_are_written(tmp_path, resources, files, expected):
    assert moves(found(tmp_path, resources, files)) == expected


def test_a_long_chain_takes_one_more_walk_to_pair_and_one_to_prove(tmp_path, monkeypatch):
    walks, run = [], Walk.run
    monkeypatch.setattr(Walk, "run", lambda walk: (walks.append(walk), run(walk)))
    resources = [stored(f"a{n}", f"a{n - 1}-None" if n else "x") for n in range(30)]
    text = "".join(block(f"b{n}", f"null_resource.b{n - 1}.id" if n else '"x"') for n in range(30))
    assert moves(found(tmp_path, resources, text)) == sorted((f"a{n}", f"b{n}") for n in range(30))
    assert sum(bool(walk.context.adopt or walk.context.scenario.edits) for walk in walks) == 2
    walks.clear()
    assert not found(tmp_path, resources, block("b0", '"other"'))
    assert not any(walk.context.adopt for walk in walks)


@pytest.mark.parametrize(
    ("resources", "text"),
    [
        ([stored("a", "x")], block("b", '"y"')),
        ([stored("a", "x")], block("b", '"y"', "lifecycle { ignore_changes = all }")),
        ([stored("a", "x", status="tainted")], block("b", '"x"')),
        ([stored("a", "x")], block("b", '"x"') + "removed {\n  from = null_resource.a\n}\n"),
        ([stored("a", None)], block("b", more='provisioner "local-exec" { command = "true" }')),
        ([stored("a", "x")], 'provider "null" { alias = "far" }\n' + block("b", '"x"', "provider = null.far")),
        ([stored("a", "x"), stored("c", "a-None")], block("b", '"y"') + block("d", "null_resource.b.id")),
        # One user leaves and another joins. Their passwords have the same arguments.
        ([stored("password", {"ann": "x", "bo": "x"})], block("password", '"x"', 'for_each = toset(["ann", "cy"])')),
        (
            [stored("user", {0: "ann"}), stored("password", {0: None})],
            block("user", "each.key", 'for_each = toset(["cy"])') + block("password", more='for_each = toset(["cy"])'),
        ),
    ],
)
def test_another_object_is_not_paired(tmp_path, resources, text):
    assert not found(tmp_path, resources, text)


def test_a_queue_that_is_replaced_only_for_a_rename_makes_that_critical(tmp_path):
    queue = resource("aws_sqs_queue.q", ["null_resource.a"], using=provider("aws"), attributes={"name": "a-None"})
    text = block("b", '"x"') + 'resource "aws_sqs_queue" "q" {\n  name = null_resource.b.id\n}\n'
    (finding,) = found(tmp_path, [stored("a", "x"), queue], text)
    assert (finding.severity, "also replaces aws_sqs_queue.q" in finding.why) == ("critical", True)
    assert finding.fixes[0].effect == "The plan then destroys nothing."


def test_an_ambiguous_pairing_is_told_and_not_patched(tmp_path):
    (finding,) = found(tmp_path, [stored("a", "x"), stored("b", "x")], block("c", '"x"') + block("d", '"x"'))
    assert (finding.pattern, [fix.kind for fix in finding.fixes]) == ("ambiguous", ["advice"])
    assert "null_resource.a and null_resource.b" in finding.summary


def test_the_users_of_identical_objects_tell_them_apart(tmp_path):
    users = [stored(f"on_{name}", f"{name}-None", dependencies=[f"null_resource.{name}"]) for name in "ab"]
    text = block("c") + block("d") + block("on_a", "null_resource.d.id") + block("on_b", "null_resource.c.id")
    assert moves(found(tmp_path, [stored("a", None), stored("b", None), *users], text)) == [("a", "d"), ("b", "c")]


def test_only_the_known_arguments_of_a_type_tell_its_objects_apart(tmp_path):
    def pet(name, length):
        attributes = {"id": name, "length": length, "separator": "-", "prefix": None, "keepers": None}
        return resource(f"random_pet.{name}", using=provider("random")) | {"instances": [{"attributes": attributes}]}

    text = "".join(f'resource "random_pet" "new{n}" {{\n  length = {n}\n}}\n' for n in (1, 2, 4))
    needless = found(tmp_path, [pet(f"old{n}", n) for n in (1, 2, 3)], text)
    assert moves(needless) == [(f"random_pet.old{n}", f"random_pet.new{n}") for n in (1, 2)]


@pytest.mark.parametrize(("engine", "kind"), [(ENGINE, "add-moved"), ("terraform@1.2.9", "edit-state")])
def test_the_caller_moves_what_a_remote_module_renames(tmp_path, engine, kind):
    installed = {"Key": "m", "Source": "git::https://example.invalid/m.git", "Dir": ".terraform/modules/m"}
    files = {
        "main.tf": call("m", source=installed["Source"]),
        ".terraform/modules/modules.json": json.dumps({"Modules": [installed]}),
        ".terraform/modules/m/main.tf": block("b", '"x"'),
    }
    (finding,) = found(tmp_path, [stored("a", "x", "module.m")], files, engine)
    assert (finding.fixes[0].kind, finding.fixes[0].for_authors_of) == (kind, "")
    assert kind == "edit-state" or moves([finding]) == [("module.m.a", "module.m.b")]


def test_a_renamed_queue_is_one_critical_finding_that_shows_its_block_and_no_value(tmp_path):
    queue = resource("aws_sqs_queue.old", using=provider("aws"), attributes={"name": SECRET, "id": "url"})
    (tmp_path / "main.tf").write_text(
        f'resource "aws_sqs_queue" "new" {{\n  name = "{SECRET}"\n  tags = {{ a = 1 }}\n}}\n'
    )
    report = tfknot.analyze(state(queue), config=tmp_path)
    assert [item.severity for item in findings(report, "needless-destroy")] == ["critical"]
    assert not findings(report, "data-loss")
    text = FORMATS["text"].write(report)
    assert "from = aws_sqs_queue.old" in text
    assert SECRET not in text


@pytest.mark.parametrize(("trigger", "count"), [("x", 1), ("y", 0)])
def test_a_saved_plan_gets_blocks_that_are_not_simulated(trigger, count):
    def change(name, action, **values):
        return {"type": "null_resource", "name": name, "change": {"actions": [action], **values}}

    changes = [
        change("a", "delete", before={"id": "1", "triggers": {"t": "x"}}),
        change("b", "create", after={"triggers": {"t": trigger}}, after_unknown={"id": True}),
    ]
    prior = {"values": {"root_module": {"resources": [{"type": "null_resource", "name": "a"}]}}}
    plan = {"format_version": "1.2", "terraform_version": "1.15.5", "resource_changes": changes, "prior_state": prior}
    fixes = [item.fixes[0] for item in findings(tfknot.analyze(json.dumps(plan).encode()), "needless-destroy")]
    assert [(fix.simulated, fix.code[1]) for fix in fixes] == [(False, "  from = null_resource.a")] * count


def test_a_new_key_that_comes_from_a_secret_is_not_written(tmp_path):
    text = f'variable "s" {{\n  default = "{SECRET}"\n  sensitive = true\n}}\n'
    text += block("a", '"x"', "for_each = toset([nonsensitive(var.s)])")
    (finding,) = found(tmp_path, [stored("a", {0: "x"})], text)
    assert finding.pattern == "unmovable"
    assert SECRET not in repr(finding)


def test_a_move_that_opentofu_implies_is_written_out_once_a_block_names_the_module(tmp_path):
    files = {"main.tf": call("m", "count = 1"), "m/main.tf": block("b", '"x"')}
    needless = found(tmp_path, [stored("a", "x", "module.m")], files, "opentofu@1.11.5")
    assert moves(needless) == [("module.m", "module.m[0]"), ("a", "b")]


@pytest.mark.parametrize("data_types", [(), ("null_resource",)])
@pytest.mark.parametrize("target", ["", block("b", '"x"'), block("c", '"x"')])
def test_a_move_from_an_address_that_is_still_declared_is_one_finding(tmp_path, target, data_types):
    moved = "moved {\n  from = null_resource.a\n  to = null_resource.b\n}\n"
    (tmp_path / "main.tf").write_text(block("a", '"x"') + target + moved)
    thresholds = tfknot.Thresholds(data_types=data_types)
    report = tfknot.analyze(state(stored("a", "x")), config=tmp_path, engine=ENGINE, thresholds=thresholds)
    assert [(item.rule, item.pattern) for item in report.findings] == [("plan-fails", "moved-still-declared")]
