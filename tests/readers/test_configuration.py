import json
import tarfile

import pytest

import tfknot
from tests.support.builders import configuration, provider, resource, state, zipped
from tests.support.diagnostics import diagnostic
from tfknot.graph.configuration.builder import ConfigurationGraph


def graph_of(artifact):
    return ConfigurationGraph(artifact.configuration, artifact.engine)


def dependencies(artifact, block):
    return set(graph_of(artifact).dependencies(block))


@pytest.mark.parametrize(
    "body",
    [
        "v = x_y.a.id",
        "v = resource.x_y.a.id",
        'v = "a-${x_y.a[0].id}"',
        'v = "%{ if x_y.a.on }yes%{ endif }"',
        'v = "%{ for item in x_y.a.list }${item}%{ endfor }"',
        "v = <<-END\n  ${x_y.a.id}\n  END",
        "v = [for item in x_y.a : item.id if item.on]",
        "v = { for key, item in var.map : key => x_y.a[key].id }",
        "v = x_y.a[*].id",
        "v = x_y.a.*.id",
        "v = x_y.a.0.id",
        "v = { (x_y.a.id) = 1e3 }",
        "v = var.map[x_y.a.id]",
        "v = provider::p::f(1, x_y.a.ids...)",
        "v = true ? merge({ a = -x_y.a.n }, {}) : null",
        "v = local.through",
        "count = length(x_y.a)",
        "for_each = x_y.a",
        "depends_on = [x_y.a]",
        'depends_on = ["x_y.a"]',
        "outer {\n inner {\n v = x_y.a.id\n }\n }",
        'dynamic "rule" {\n for_each = x_y.a.rules\n content {\n v = rule.value\n }\n }',
        'dynamic "rule" {\n for_each = var.map\n content {\n v = x_y.a.id\n }\n }',
        'provisioner "local-exec" {\n command = x_y.a.id\n }',
        "connection {\n host = x_y.a.ip\n }",
        'lifecycle {\n precondition {\n condition = x_y.a.on\n error_message = "no"\n }\n }',
        "lifecycle {\n replace_triggered_by = [x_y.a.id]\n }",
        "provider = x.built",
        "v = 2-1e3 + x_y.a.n",
        "v = {\n name = item\n (x_y.a.id) = 1\n -1 = 2\n }",
        'dynamic "rule" {\n for_each = [1]\n labels = [x_y.a.id]\n content {}\n }',
        'tags {\n "kubernetes.io/role" = "${x_y.a.id}",\n guest.info = "0.11 allowed these",\n }',
    ],
)
def test_references_are_found_wherever_they_stand(body):
    main = f"""
        variable "map" {{}}
        locals {{ through = x_y.a.id }}
        provider "x" {{
          alias = "built"
          host  = local.through
        }}
        resource "x_y" "a" {{}}
        resource "x_y" "b" {{
          {body}
        }}
    """
    assert dependencies(configuration(main), "x_y.b") == {"x_y.a"}


@pytest.mark.parametrize(
    "body",
    [
        'v = "x_y.a.id $${x_y.a.id}"',
        "# v = x_y.a.id",
        "v = [for x_y in [1] : x_y.a]",
        "v = { x_y = { a = 1 } }",
        'dynamic "rule" {\n for_each = [1]\n iterator = x_y\n content {\n v = x_y.a\n }\n }',
        "lifecycle {\n ignore_changes = [x_y.a]\n }",
    ],
)
def test_lookalikes_are_no_references(body):
    assert not dependencies(configuration(f'resource "x_y" "a" {{}}\nresource "x_y" "b" {{\n{body}\n}}'), "x_y.b")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("module.m.id", {"module.m.x_y.shown"}),
        ("module.m[0].id", {"module.m.x_y.shown"}),
        ("module.m[*].id", {"module.m.x_y.shown", "module.m.x_y.hidden"}),
        ("module.m", {"module.m.x_y.shown", "module.m.x_y.hidden"}),
    ],
)
def test_only_a_named_output_spares_the_wait_for_the_whole_module(expression, expected):
    child = 'resource "x_y" "shown" {}\nresource "x_y" "hidden" {}\noutput "id" { value = x_y.shown.id }'
    artifact = configuration(f'module "m" {{ source = "./m" }}\nresource "x_y" "b" {{ v = {expression} }}', m=child)
    assert dependencies(artifact, "x_y.b") == expected


def test_providers_are_inherited_passed_or_declared():
    main = """
        provider "null" { alias = "west" }
        module "inherits" { source = "./plain" }
        module "is_given" {
          source    = "./plain"
          providers = { null = null.west }
        }
        module "declares" { source = "./own" }
    """
    block = 'resource "null_resource" "r" {}'
    graph = graph_of(configuration(main, plain=block, own=f'provider "null" {{ setting = 1 }}\n{block}'))
    assert graph.providers == {
        "module.inherits.null_resource.r": provider(),
        "module.is_given.null_resource.r": provider(alias="west"),
        "module.declares.null_resource.r": f"module.declares.{provider()}",
    }


def test_the_json_syntax_gives_the_same_graph_with_lines():
    document = {
        "//": "a comment",
        "locals": {"id": "${x_y.a.id}"},
        "resource": {
            "x_y": {
                "a": {"lifecycle": {"create_before_destroy": True}},
                "b": {"rule": [{"v": "p-${local.id}"}]},
                "c": [{"depends_on": ["x_y.b"]}],
            }
        },
    }
    text = json.dumps(document, indent=1)
    graph = graph_of(tfknot.read(zipped({"main.tf.json": text})))
    assert set(graph.dependencies("x_y.c")) == {"x_y.a", "x_y.b"}
    assert graph.declarations["x_y.a"].create_before_destroy
    assert "local.id" in text.splitlines()[graph.references["x_y.b"][0].line - 1]


def test_the_json_syntax_may_repeat_a_name_and_keeps_the_backend_literal():
    text = """{
      "terraform": {"backend": {"local": {"path": "${"}}},
      "resource": {"x_y": {"a": {}}},
      "resource": {"x_y": {"b": {"v": "${x_y.a.id}"}}}
    }"""
    assert dependencies(tfknot.read(zipped({"main.tf.json": text})), "x_y.b") == {"x_y.a"}


def test_an_import_makes_its_block_wait_also_inside_a_module():
    main = 'resource "x_y" "a" {}\nmodule "m" { source = "./m" }\nimport {\n to = module.m.x_y.b[0]\n id = x_y.a.id\n}'
    assert dependencies(configuration(main, m='resource "x_y" "b" {}'), "module.m.x_y.b") == {"x_y.a"}


def test_a_lone_file_keeps_its_name_and_may_quote_a_plan(tmp_path):
    (tmp_path / "network.tf").write_text('resource "x_y" "a" {\n  note = "No changes. Error: Cycle: none"\n}')
    assert graph_of(tfknot.read(tmp_path / "network.tf")).origin("x_y.a") == "network.tf:1"


def test_override_files_replace_arguments_and_merge_lifecycle():
    files = {
        "main.tf": 'resource "x_y" "a" {}\nresource "x_y" "b" {}\n'
        'resource "x_y" "c" {\n v = x_y.a.id\n lifecycle { create_before_destroy = true }\n}',
        "a_override.tf": 'resource "x_y" "c" {\n v = x_y.b.id\n lifecycle { ignore_changes = all }\n}',
    }
    graph = graph_of(tfknot.read(zipped(files)))
    assert graph.dependencies("x_y.c") == ("x_y.b",)
    assert (graph.declarations["x_y.c"].create_before_destroy, graph.declarations["x_y.c"].ignore_changes) == (
        True,
        ("*",),
    )


@pytest.mark.parametrize(("engine", "block"), [(None, "x_y.tofu"), (tfknot.Engine("terraform"), "x_y.tf")])
def test_tofu_files_stand_in_for_tf_files_except_under_terraform(engine, block):
    files = zipped({"main.tf": 'resource "x_y" "tf" {}', "main.tofu": 'resource "x_y" "tofu" {}'})
    assert graph_of(tfknot.read(files, engine=engine)).blocks == [block]


def test_installed_modules_are_read_and_missing_ones_are_not_removals(tmp_path):
    (tmp_path / "main.tf").write_text('module "vpc" { source = "org/vpc/aws" }')
    stored = state(resource("x_y.a", module="module.vpc"))
    report = tfknot.analyze(stored, config=tmp_path)
    assert (report.change.actions, report.change.cycle, report.misses_change) == ((), "unknown", True)
    assert "module.vpc" in diagnostic(report, "module-not-installed").arguments["addresses"]

    installed = tmp_path / ".terraform" / "modules"
    (installed / "vpc").mkdir(parents=True)
    (installed / "vpc" / "main.tf").write_bytes('resource "x_y" "a" {\r\n}\r\n'.encode("utf-16"))
    (installed / "modules.json").write_text('{"Modules": [{"Key": "vpc", "Dir": ".terraform/modules/vpc"}]}')
    assert graph_of(tfknot.read(tmp_path)).blocks == ["module.vpc.x_y.a"]


@pytest.mark.parametrize(
    ("call", "record", "is_read"),
    [
        ('source = "org/m/aws"\n version = "= 2.0.0"', {"Version": "2.0.0"}, True),
        ('source = "org/m/aws"\n version = "~> 2.0"', {"Version": "2.4.1"}, True),
        ('source = "org/m/aws"\n version = "3.0.0"', {"Version": "2.0.0"}, False),
        ('source = "git.test/m?ref=fix/a"', {"Source": "git::https://git.test/m.git?ref=fix%2Fa"}, True),
        ('source = "git.test/m?ref=v3"', {"Source": "git::https://git.test/m.git?ref=v2"}, False),
    ],
)
def test_the_installed_module_does_not_stand_in_for_an_upgrade(call, record, is_read):
    files = {
        "main.tf": f'module "m" {{\n {call}\n}}',
        ".terraform/modules/modules.json": json.dumps({"Modules": [{"Key": "m", "Dir": ".terraform/m"} | record]}),
        ".terraform/m/main.tf": 'resource "x_y" "a" {}',
    }
    assert graph_of(tfknot.read(zipped(files))).missing_modules == ([] if is_read else ["module.m"])


def test_an_archives_root_is_the_folder_that_calls_the_others_and_its_links_count(tmp_path):
    (tmp_path / "live/prod").mkdir(parents=True)
    (tmp_path / "network").mkdir()
    (tmp_path / "network/main.tf").write_text('resource "x_y" "a" {}')
    (tmp_path / "live/prod/main.tf").write_text('module "m" { source = "../../network" }')
    (tmp_path / "live/prod/shared.tf").symlink_to("../../network/main.tf")
    (tmp_path / "live/prod/outside.tf").symlink_to(__file__)
    with tarfile.open(tmp_path / "packed", "w") as archive:
        archive.add(tmp_path, ".")
    assert sorted(graph_of(tfknot.read(tmp_path / "packed")).blocks) == ["module.m.x_y.a", "x_y.a"]


def test_a_module_path_cannot_lead_out_of_an_archive(tmp_path):
    (tmp_path / "main.tf").write_text('resource "x_y" "private" {}')
    manifest = json.dumps({"Modules": [{"Key": "b", "Dir": str(tmp_path)}]})
    main = f'module "a" {{ source = "{"../" * 20}{tmp_path}" }}\nmodule "b" {{ source = "org/b/aws" }}'
    graph = graph_of(tfknot.read(zipped({"main.tf": main, ".terraform/modules/modules.json": manifest})))
    assert (graph.blocks, sorted(graph.missing_modules)) == ([], ["module.a", "module.b"])


def test_a_block_that_is_declared_twice_is_refused_with_both_places():
    read = tfknot.read(zipped({"a.tf": 'resource "x_y" "a" {}', "b.tf": '\nresource "x_y" "a" {}'}))
    (refusal,) = read.configuration.refusals
    assert refusal.cause(read.engine) == "b.tf:2: x_y.a is already declared at a.tf:1."


@pytest.mark.parametrize(
    ("block", "removed"),
    [
        ("", 1),
        ("moved {\n from = module.old\n to = module.new\n}", 0),
        ('moved {\n from = module.old["k"].x_y.a\n to = module.new.x_y.a\n}', 0),
        # Before a resource, a module with no key means the instance that has none.
        ("moved {\n from = module.old.x_y.a\n to = module.new.x_y.a\n}", 1),
    ],
)
def test_a_moved_block_is_no_removal(block, removed):
    moved = configuration(f'module "new" {{ source = "./m" }}\n{block}', m='resource "x_y" "a" {}')
    report = tfknot.analyze(state(resource("x_y.a", module='module.old["k"]')), config=moved)
    assert (report.change.instances if report.change else 0) == removed
