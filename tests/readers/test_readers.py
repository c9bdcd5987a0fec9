import bz2
import gzip
import json
import lzma
import tracemalloc
import zlib
from pathlib import Path

import pytest

import tfknot
from tests.support.builders import SECRET, resource, roles_and_associations, state, tarred, zipped
from tests.support.cases import CASES, case

PUBLIC = Path(__file__).parents[3] / "shared" / "cases" / "public"
ODD = json.loads((CASES / "odd-shapes" / "index.json").read_text())
STATE = state(resource("null_resource.a", keys=["é", "日本"]), resource("null_resource.b", ["null_resource.a"]))
TEXT = json.dumps(json.loads(STATE), indent=2, ensure_ascii=False)


def assert_matches_index(folder, entry):
    artifact = tfknot.read(folder / entry["file"])
    report = tfknot.analyze(artifact)
    counted = (
        sum(change.managed and not change.deposed for change in artifact.plan.changes)
        if artifact.plan
        else report.graph.instances
    )
    assert artifact.kind == entry["kind"].removesuffix("-binary")
    assert entry["managed_instances"] in (counted, report.graph.instances)
    assert tfknot.could_be_artifact((folder / entry["file"]).read_bytes()[:4096])
    assert tfknot.analyze(tfknot.Artifact.from_bytes(artifact.to_bytes())) == report
    assert tfknot.Report.from_json(report.to_json()) == report


@pytest.mark.parametrize("entry", ODD, ids=lambda entry: entry["file"])
def test_odd_shapes_are_read(entry):
    assert_matches_index(CASES / "odd-shapes", entry)


@pytest.mark.skipif(
    not PUBLIC.exists(), reason="other projects' files are not copied here; they are read from ../shared"
)
def test_other_projects_files_are_read_or_refused_with_a_cause():
    for entry in json.loads((PUBLIC / "index.json").read_text()):
        try:
            assert_matches_index(PUBLIC, entry)
        except tfknot.InputError:
            assert entry["may_refuse"], entry["file"]


def test_a_binary_plan_names_its_state():
    artifact = tfknot.read(CASES / "s3-backend" / "plan.tfplan")
    assert artifact.plan.locator.url == "s3://sample-states/env:/staging/shop/app.tfstate"
    assert artifact.state.lineage == tfknot.read(CASES / "s3-backend" / "terraform.tfstate").state.lineage


@pytest.mark.parametrize("name", ["tf0.11-alias-deposed.tfstate", "tf0.12-alias-deposed.tfstate"])
def test_old_states_keep_aliases_and_deposed_objects(name):
    report = tfknot.analyze(CASES / "odd-shapes" / name)
    assert report.graph.cross_alias_edges > 0
    assert "deposed" in [finding.pattern for finding in report.findings]


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        b"\n\n " + STATE + b"\n",
        gzip.compress(TEXT.encode("utf-16")),
        bz2.compress(STATE),
        b"[command]/runner/terraform-bin state pull\n" + TEXT.encode() + b"\n::debug::exitcode: 0\n",
        lzma.compress(STATE),
        zipped({"backup/any name": STATE, "README": "hello", "other.json": "{}", "__MACOSX/backup/._any": STATE}),
        gzip.compress(tarred({"./terraform.tfstate": STATE, "terraform.tfstate.backup": state()})),
    ],
    ids=range(12),
)
def test_however_a_state_was_saved_it_reads_the_same(saved):
    assert tfknot.read(saved) == tfknot.read(STATE)


@pytest.mark.parametrize(("command", "name"), [("tofu", "opentofu"), ("terraform", "terraform")])
def test_the_lock_file_names_the_engine_where_no_provider_does(command, name):
    lock = {".terraform.lock.hcl": f'# This file is maintained automatically by "{command} init".\n'}
    plan = zipped({"tfplan": b"\x08\x03", "tfstate": state()} | lock)
    folder = zipped({"main.tf": 'resource "terraform_data" "a" {}'} | lock)
    assert [tfknot.read(item).engine.name for item in (plan, folder)] == [name, name]


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize(
    "text",
    [b'\na = "caf\xe9"', b'\na = "${1}caf\xe9"', b"a = <<E\ncaf\xe9\nE", b"\ncaf\xe9 = 1", b"\na = { \xe9 = 1 }"],
)
def test_latin_1_is_refused_with_its_file_and_line_except_in_a_comment(mark, text):
    comment = mark + b"# caf\xe9\n"
    assert tfknot.read(zipped({"main.tf": comment + b"locals {}"})).configuration
    with pytest.raises(tfknot.InputError, match=r"main\.tf, line 4: this is not UTF-8"):
        tfknot.read(zipped({"main.tf": comment + b"locals {\n" + text + b"\n}\n"}))


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({}, "Terraform or OpenTofu 1.10.3"),
        ({"terraform.tfstate": state(version="1.5.7")}, "Terraform 1.5.7"),
        ({"terraform.tfstate": state(version="1.11.5")}, "OpenTofu 1.11.5"),
        ({"terraform.tfstate": state(version="1.10.3").replace(b" ", b"")}, "OpenTofu 1.10.3"),
        ({".terraform.lock.hcl": '# maintained automatically by "terraform init".'}, "Terraform 1.10.3"),
        ({".terraform/providers/registry.opentofu.org/hashicorp/null/3.2.4/x": ""}, "OpenTofu 1.10.3"),
        ({".opentofu-version": "1.10.3"}, "OpenTofu 1.10.3"),
        ({"more.tf": "terraform {\nencryption {}\n}"}, "OpenTofu 1.10.3"),
        ({"more.tf": 'resource "terraform_data" "a" {\nlifecycle { enabled = true }\n}'}, "OpenTofu 1.10.3"),
    ],
)
def test_an_engine_is_named_only_where_some_sign_tells(files, named):
    files = {"main.tf": "locals {}", "terraform.tfstate": state(version="1.10.3")} | files
    together = tfknot.analyze(tarred(files))
    apart = tfknot.analyze(files.pop("terraform.tfstate"), config=tarred(files))
    assert (str(together.engine), str(apart.engine)) == (named, named)
    assert together.to_dict()["engine"].get("assumed", False) == (" or " in named)


def test_a_configuration_in_utf_16_fails_as_it_does_in_the_engine():
    assert tfknot.analyze(zipped({"main.tf": "locals {}".encode("utf-16")})).fails("critical")
    with pytest.raises(tfknot.InputError, match=r"terraform\.tfvars: this is not UTF-8"):
        tfknot.analyze(state(), config=zipped({"main.tf": "locals {}", "terraform.tfvars": "a = 1".encode("utf-16")}))


def test_the_plan_of_an_archive_s_own_files_counts_and_one_that_may_be_left_over_is_refused():
    recorded = case("cycles/reversed-dependency-both-replaced")
    plan = (recorded / "after.tfplan").read_bytes()
    folder = {"main.tf": (recorded / "after/main.tf").read_bytes()}
    assert tfknot.read(tarred(folder | {"tfplan": plan})) == tfknot.read(plan)
    as_json = (recorded / "after.plan.json").read_bytes()
    for leftovers in ({"tfplan": plan, "terraform.tfvars": ""}, {"plan.json": as_json}):
        with pytest.raises(tfknot.InputError, match="may be left from an earlier run"):
            tfknot.read(tarred(folder | leftovers))


@pytest.mark.parametrize("leftovers", [{"tfplan": ""}, {"example/main.tf": "", "example/terraform.tfstate": STATE}])
def test_what_is_not_the_root_module_s_plan_or_state_leaves_it_a_configuration(leftovers):
    assert tfknot.read(tarred({"main.tf": "locals {}"} | leftovers)).kind == "configuration"


def test_a_plan_is_found_inside_an_archive():
    plan = (case("cycles/reversed-dependency-both-replaced") / "after.tfplan").read_bytes()
    for name in ("stack.tfplan", "tfplan"):
        assert tfknot.read(tarred({name: plan, ".terraform.lock.hcl": "x", "terraform.tfstate": STATE})) == tfknot.read(
            plan
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n", "not a state"),
        (b'{"name": "%s", "resources": 3}' % SECRET.encode(), "neither a state nor a plan"),
        (STATE[:-40], "cut short"),
        (gzip.compress(STATE)[:-20], "cut short"),
        (zipped({"a": STATE})[:-20], "cut short"),
        (zipped({"a": STATE, "b": STATE}), "more than one state"),
        (zipped({"README": "x"}), "holds no state"),
        (zipped({"tfplan": SECRET}), "plan is damaged"),
        (STATE.replace(b'"version": 4', b'"version": 5'), "format version"),
        (state({"type": "a", "name": "b", "instances": SECRET}), r"damaged.*resources\[0\].instances"),
        (state(resource("a.b", dependencies=SECRET)), "dependencies are not a list"),
        (b'{"ID": "1", "Operation": "OperationTypePlan", "Who": "x"}', "lock file"),
        (b'{"version": 3, "serial": 1, "backend": {"type": "s3"}, "modules": [{"path": ["root"]}]}', "pointer file"),
        (b'# a_b.c:\nresource "a_b" "c" {\n    id = "%s"\n}\n' % SECRET.encode(), "state as printed for people"),
        (b"\nChanges to Outputs:\n  + a = 1\n", "plan as printed for people"),
        (b'terraform {\n  source = "../m"\n}\ninputs = {}\n', "Terragrunt"),
        (zipped({"tfplan": "x"}).decode("cp437").encode("utf-16"), "saving it as text"),
        (b'{"@level":"info","@message":"x"}\n{"@level":"info"}\n', "event stream"),
        (
            b'# This file is maintained automatically by "terraform init".\nprovider "a/b/c" {\n}',
            "dependency lock file",
        ),
        ((CASES / "s3-backend" / "plan.log").read_bytes(), "as printed for people"),
        ((CASES / "encrypted" / "terraform.tfstate").read_bytes(), "encrypted"),
        (b'resource "a" "b" {\n  x = "%s\n}' % SECRET.encode(), r"input.tf, line \d: this is not valid HCL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_input_is_refused_with_its_cause_and_no_value(content, cause):
    with pytest.raises(tfknot.InputError, match=cause) as refusal:
        tfknot.read(content)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "limits"),
    [
        (STATE, {"size": 100}),
        (gzip.compress(b" " * 10_000), {"unpacked_size": 5_000}),
        (zipped({"a": " " * 3_000, "b": " " * 3_000}), {"unpacked_size": 5_000}),
        (zipped({str(number): "" for number in range(20)}), {"entries": 10}),
        (tarred({str(number): "" for number in range(20)}), {"entries": 10}),
        (gzip.compress(gzip.compress(gzip.compress(STATE))), {"archive_depth": 2}),
        (b'{"version": 4, "serial": 1, "x": ' + b"[" * 200_000, {}),
        (b"locals {\n  a = " + b"[" * 300 + b"]" * 300 + b"\n}", {}),
        (b"locals {\n a = [" + b"1," * 100 + b"]\n}", {"tokens": 100}),
        (b"locals {\n a = [" + b"1," * 100 + b"]\n}", {"configuration_tokens": 100}),
        (b'{"version": 4, "serial": 1, "resources": [' + b"{}," * 1000 + b"{}]}", {"tiny_json_items": 100}),
        (b"locals {\n a = b" + b"[*]" * 50_000 + b"\n}", {}),
        (b'module "self" {\n  source = "./"\n}', {}),
    ],
    ids=range(13),
)
def test_input_past_a_limit_is_refused(content, limits):
    with pytest.raises(tfknot.LimitError):
        tfknot.read(content, limits=tfknot.Limits(**limits))


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a": data})], ids=["gzip", "zip"])
def test_only_a_large_file_that_can_be_an_artifact_is_unpacked_whole(pack, monkeypatch):
    monkeypatch.setattr("tfknot.readers.archives._KEPT_WHILE_MEASURING", 10_000)
    assert tfknot.read(pack(STATE[:-1] + b" " * 50_000 + b"}")) == tfknot.read(STATE)
    bomb = pack(bytes(30_000_000))
    tracemalloc.start()
    with pytest.raises(tfknot.NotAnArtifactError):
        tfknot.read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


@pytest.mark.parametrize("item", [b"{},", b"0,"])
def test_tiny_items_are_found_in_any_part_of_a_large_file(item):
    def padded(count):
        return STATE[:-1] + b" " * 400_000 + b', "x": [' + item * count + b"0]" + b" " * 400_000 + b"}"

    limits = tfknot.Limits(tiny_json_items=100)
    assert tfknot.read(padded(20_000), limits=limits) == tfknot.read(STATE)
    with pytest.raises(tfknot.LimitError):
        tfknot.read(padded(140_000), limits=limits)


def test_no_value_is_in_what_is_stored_or_reported():
    main = f"""
        provider "aws" {{ region = "{SECRET}" }}
        variable "v" {{ default = "{SECRET}" }}
        module "m" {{ source = "git::https://user:{SECRET}@example.test/m" }}
        resource "null_resource" "role" {{ triggers = {{ "{SECRET}" = "{SECRET}${{var.v}}" }} }}
    """
    arn = {"arn": "arn:aws:iam::123456789012:role/x"}
    artifact = tfknot.read(zipped({"main.tf": main, "state": roles_and_associations(200, role=arn)}))
    kept = zlib.decompress(artifact.to_bytes().partition(b"\n")[2]) + tfknot.analyze(artifact).to_json()
    assert artifact.configuration and artifact.state
    assert SECRET.encode() not in kept
    assert b"123456789012" not in kept


@pytest.mark.parametrize("path", ["random/1-9", "deferred/replacement-cascade"])
def test_no_id_from_a_plan_is_stored(path):
    resources = json.loads((case(path) / "terraform.tfstate").read_text())["resources"]
    ids = [instance["attributes"]["id"] for item in resources for instance in item["instances"]]
    kept = zlib.decompress(tfknot.read(case(path) / "after.tfplan").to_bytes().partition(b"\n")[2])
    assert ids
    assert not [value for value in ids if value.encode() in kept]


def test_fields_from_newer_engines_are_ignored():
    document = json.loads(STATE) | {"new": {"thing": 1}}
    document["resources"][0]["instances"][0]["identity"] = {"a": [1]}
    assert tfknot.read(json.dumps(document).encode()) == tfknot.read(STATE)
