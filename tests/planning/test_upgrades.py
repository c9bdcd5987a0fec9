"""An upgrade as a question for the planner. No file changes, and the present configuration is the base."""

import pytest

import tfknot
from tests.support.builders import resource, state
from tests.support.predicting import block, data
from tfknot import Checkout, InputError, Upgrade
from tfknot.planning.upgrading import may_concern

SOURCE = "acme/app/any"
AWS = 'provider["registry.terraform.io/hashicorp/aws"]'
OLD = block("x", 'input = "a"', 'triggers_replace = "one"')
RELEASES = {
    "1.0.0": OLD,
    "1.1.0": OLD + "# Only a comment.\n",
    "1.2.0": OLD.replace('"a"', '"b"'),
    "2.0.0": OLD.replace('"one"', '"two"'),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def call(source, version="", name="app"):
    return f'module "{name}" {{\nsource = "{source}"\n' + (f'version = "{version}"\n' if version else "") + "}\n"


def stored(module="module.app"):
    return state(data("x", given="a", trigger="one") | {"module": module})


@pytest.fixture
def checkout(tmp_path):
    for version, text in RELEASES.items():
        write(tmp_path / version, {"main.tf": text, "inner/main.tf": text})
    write(tmp_path / "wrapper", {"main.tf": call(SOURCE, "1.0.0")})

    def find(_key, source, version):
        folder = tmp_path / ("wrapper" if "wrapper" in source else version or source.rpartition("ref=v")[2])
        folder = folder / "inner" if "//inner" in source else folder
        return folder if folder.exists() else None

    return lambda main: Checkout(write(tmp_path / "root", {"main.tf": main}), modules=find)


def outcome(given, config, *upgrades):
    return tfknot.analyze(given, config=config, upgrades=upgrades).change.outcome


@pytest.mark.parametrize(
    ("to", "expected"), [("1.1.0", "no-change"), ("1.2.0", "changes"), ("2.0.0", "destroys"), ("9.0.0", "unknown")]
)
def test_a_registry_module_goes_to_each_release(checkout, to, expected):
    config = checkout(main := call(SOURCE, "1.0.0"))
    assert outcome(stored(), config, Upgrade("module", SOURCE, to)) == expected
    assert [(path.name, path.read_text()) for path in config.root.iterdir()] == [("main.tf", main)]


def test_a_git_module_goes_to_another_ref_however_its_url_is_spelled(checkout):
    config = checkout(call("git::https://example.test/acme/app.git?depth=1&ref=v1.0.0"))
    assert outcome(stored(), config, Upgrade("module", "git@example.test:acme/app.git", "v2.0.0")) == "destroys"


def test_a_nested_call_is_upgraded_too(checkout):
    config, upgrade = checkout(call("acme/wrapper/any", "1.0.0", "outer")), Upgrade("module", SOURCE, "2.0.0")
    assert may_concern(upgrade, tfknot.read(config))
    assert outcome(stored("module.outer.module.app"), config, upgrade) == "destroys"


@pytest.mark.parametrize(("source", "folder"), [(SOURCE, "2.0.0"), (f"{SOURCE}//inner", "2.0.0/inner")])
def test_an_unreleased_folder_is_the_package_or_the_module_as_the_source_says(checkout, tmp_path, source, folder):
    config = checkout(call(f"{SOURCE}//inner", "1.0.0"))
    write(tmp_path / "2.0.0", {"main.tf": OLD})
    assert outcome(stored(), config, Upgrade("module", source, tmp_path / folder)) == "destroys"


def test_a_local_module_can_only_go_to_a_folder(checkout, tmp_path):
    config = checkout(call("../1.0.0"))
    assert outcome(stored(), config, Upgrade("module", "../1.0.0", tmp_path / "1.2.0")) == "changes"
    with pytest.raises(InputError, match="upgrade it to a folder"):
        outcome(stored(), config, Upgrade("module", "../1.0.0", "1.2.0"))


def test_only_a_user_of_the_module_is_concerned_or_one_that_hides_its_calls(checkout):
    other = Upgrade("module", "acme/other/any", "2.0.0")
    assert not may_concern(other, tfknot.read(checkout(call(SOURCE, "1.0.0"))))
    assert may_concern(other, tfknot.read(checkout(call(SOURCE, "9.0.0"))))


def test_one_predictor_answers_for_several_upgrades_and_for_none(checkout):
    predictor = tfknot.Predictor(stored(), checkout(call(SOURCE, "1.0.0")))
    asked = [[Upgrade("module", SOURCE, "2.0.0")], [], [Upgrade("module", SOURCE, "1.2.0")]]
    outcomes = [tfknot.analyze(predictor, upgrades=each).change.outcome for each in asked]
    assert outcomes == ["destroys", "no-change", "changes"]


def test_another_engine_is_modelled_and_sees_its_own_files(checkout):
    config = checkout(block("x", 'input = "a"'))
    write(config.root, {"main.tofu": block("x", 'input = "b"')})
    upgrade = Upgrade("engine", "opentofu")
    report = tfknot.analyze(state(data("x", given="a")), config=config, engine="terraform", upgrades=[upgrade])
    assert (str(report.engine), report.change.outcome) == ("OpenTofu 1.11.5", "changes")


def aws_root(folder, main, version="5.100.0"):
    lock = f'provider "registry.terraform.io/hashicorp/aws" {{\nversion = "{version}"\n}}\n'
    return write(folder, {"main.tf": 'provider "aws" {\nregion = "eu-west-1"\n}\n' + main, ".terraform.lock.hcl": lock})


def aws_object(address, **attributes):
    found = resource(address, using=AWS, attributes={"id": "i", **attributes})
    del found["instances"][0]["attributes"]["password"]
    return found


VPC = 'resource "aws_vpc" "a" {\ncidr_block = "10.0.0.0/16"\n}\n'
VPC_STATE = state(aws_object("aws_vpc.a", cidr_block="10.0.0.0/16"))
AWS_6 = Upgrade("provider", "hashicorp/aws", "6.46.0")


def test_a_pull_request_that_bumps_a_provider_gets_the_answer_of_the_upgrade(tmp_path):
    old, new = aws_root(tmp_path / "old", VPC), aws_root(tmp_path / "new", VPC, "6.46.0")
    for report in (
        tfknot.analyze(VPC_STATE, config=old, upgrades=[AWS_6]),
        tfknot.analyze(VPC_STATE, config=new, base=old),
    ):
        assert report.change.outcome == "no-change"
        assert "This is a provider upgrade: hashicorp/aws goes to 6.46.0." in report.notes
    assert not any("upgrade" in note for note in tfknot.analyze(VPC_STATE, config=old, base=old).notes)


def test_naming_the_region_that_an_object_of_aws_5_is_in_changes_nothing(tmp_path):
    new = aws_root(tmp_path / "new", VPC.replace("}", 'region = "eu-west-1"\n}'), "6.46.0")
    assert tfknot.analyze(VPC_STATE, config=new, base=aws_root(tmp_path / "old", VPC)).change.outcome == "no-change"


def test_a_release_with_no_table_is_unknown(tmp_path):
    report = tfknot.analyze(VPC_STATE, config=aws_root(tmp_path, VPC), upgrades=[Upgrade("provider", "aws", "7.0.0")])
    assert report.change.outcome == "unknown"
    assert [gap.name for gap in report.gaps] == ["hashicorp/aws"]


def test_a_new_default_changes_the_objects_that_leave_the_argument_out(tmp_path):
    arguments = 'cluster_identifier = "c"\nnode_type = "n"\nencrypted = true\n'
    main = f'resource "aws_redshift_cluster" "a" {{\n{arguments}}}\n'
    cluster = {"cluster_identifier": "c", "node_type": "n", "encrypted": True, "publicly_accessible": True}
    given = state(aws_object("aws_redshift_cluster.a", **cluster))
    [action] = tfknot.analyze(given, config=aws_root(tmp_path, main), upgrades=[AWS_6]).change.actions
    assert (action.action, action.attributes) == ("update", ("publicly_accessible",))
    explicit = aws_root(tmp_path, main.replace("}", "publicly_accessible = true\n}"))
    assert outcome(given, explicit, AWS_6) == "no-change"


@pytest.mark.parametrize(
    "asked",
    [("provider", "hashicorp/aws", "6"), ("provider", "../x", "6.0.0"), ("module", SOURCE, "a&b"), ("engine", "x")],
)
def test_what_names_no_version_is_refused(asked):
    with pytest.raises(InputError):
        Upgrade(*asked)


def refusals(report):
    return [(each.pattern, each.locations[0].file) for each in report.findings if each.rule == "plan-fails"]


def requiring(constraint):
    return (
        f'terraform {{\nrequired_providers {{\naws = {{ source = "hashicorp/aws", version = "{constraint}" }}\n}}\n}}\n'
    )


@pytest.mark.parametrize(
    "text",
    [
        'resource "aws_eip" "a" {\nvpc = true\n}\n',
        'resource "aws_opsworks_stack" "a" {}\n',
        'resource "aws_instance" "a" {\nami = "a"\ninstance_type = "t"\ncpu_core_count = 1\n}\n',
        'resource "aws_eip" "a" {}\noutput "a" {\nvalue = aws_eip.a.vpc\n}\n',
        'resource "aws_launch_template" "a" {\nelastic_gpu_specifications {\ntype = "t"\n}\n}\n',
        'resource "aws_guardduty_organization_configuration" "a" {\ndetector_id = "d"\n}\n',
    ],
)
def test_what_aws_6_dropped_or_requires_fails_the_upgrade(tmp_path, text):
    report = tfknot.analyze(VPC_STATE, config=aws_root(tmp_path, VPC + text), upgrades=[AWS_6])
    assert (report.change.outcome, [file for _, file in refusals(report)]) == ("fails", ["main.tf"])


@pytest.mark.parametrize("is_locked", [True, False])
@pytest.mark.parametrize(
    ("file", "constraint", "forbids"),
    [("v.tf", "5.100.0", False), ("v.tf", ">= 5", False), ("v.tf", "~> 5.0", True), ("m/v.tf", "5.100.0", True)],
)
def test_a_constraint_forbids_the_upgrade_unless_it_is_the_roots_own_pin(
    tmp_path, file, constraint, forbids, is_locked
):
    root = write(aws_root(tmp_path, VPC + call("./m")), {"m/main.tf": "locals {}", file: requiring(constraint)})
    if not is_locked:
        (root / ".terraform.lock.hcl").unlink()
    report = tfknot.analyze(VPC_STATE, config=root, upgrades=[AWS_6])
    assert (report.change.outcome, refusals(report)) == (
        ("fails", [("upgrade-forbidden", file)]) if forbids else ("no-change", [])
    )


def test_a_module_that_needs_a_newer_provider_fails_once_until_that_is_upgraded_too(tmp_path):
    root = write(aws_root(tmp_path / "root", call("./m")), {"m/main.tf": VPC})
    new = write(tmp_path / "next", {"main.tf": requiring(">= 6") + VPC.replace("}", "region = null\n}")})
    given, module = (
        state(aws_object("aws_vpc.a", cidr_block="10.0.0.0/16") | {"module": "module.app"}),
        Upgrade("module", "./m", new),
    )
    assert refusals(tfknot.analyze(given, config=root, upgrades=[module])) == [("lock-file-mismatch", "m/main.tf")]
    assert outcome(given, root, module, AWS_6) == "no-change"


def test_an_attribute_that_the_new_release_adds_is_not_taken_for_null(tmp_path):
    bucket = 'resource "aws_s3_bucket" "a" {\nbucket = "b"\n}\n'
    given = state(aws_object("aws_s3_bucket.a", bucket="b"), data("x", trigger="eu-west-1"))
    old = aws_root(tmp_path / "old", bucket + block("x", 'triggers_replace = "eu-west-1"'))
    new = aws_root(tmp_path / "new", bucket + block("x", "triggers_replace = aws_s3_bucket.a.bucket_region"), "6.46.0")
    assert not any(action.certain for action in tfknot.analyze(given, config=new, base=old).change.actions)


def test_a_constraint_that_forbids_the_upgrade_does_not_hide_what_else_breaks(tmp_path):
    root = write(aws_root(tmp_path, VPC + 'resource "aws_eip" "a" {\nvpc = true\n}\n'), {"v.tf": requiring("~> 5.0")})
    assert {file for _, file in refusals(tfknot.analyze(VPC_STATE, config=root, upgrades=[AWS_6]))} == {
        "main.tf",
        "v.tf",
    }


@pytest.mark.parametrize(("old", "new", "is_upgrade"), [("5.100.0", "6.46.0", True), (">= 5.0", ">= 5.1", False)])
def test_with_no_lock_file_a_constraint_that_excludes_the_old_releases_is_an_upgrade(tmp_path, old, new, is_upgrade):
    base, config = (write(tmp_path / each, {"main.tf": VPC + requiring(each)}) for each in (old, new))
    report = tfknot.analyze(VPC_STATE, config=config, base=base)
    assert (report.change.outcome, any("upgrade" in note for note in report.notes)) == ("no-change", is_upgrade)


def test_a_renamed_input_fails_at_the_call_and_only_what_it_cannot_alter_is_certain(tmp_path):
    def module(name):
        return f'variable "{name}" {{\ndefault = ""\n}}\n' + block("x", 'input = "a"', f"triggers_replace = var.{name}")

    main = call("./m").replace("}", 'old = "one"\n}')
    root = write(tmp_path / "root", {"main.tf": main, "m/main.tf": module("old") + block("gone")})
    given = state(*(each | {"module": "module.app"} for each in (data("x", given="a", trigger="one"), data("gone"))))
    upgrade = Upgrade("module", "./m", write(tmp_path / "next", {"main.tf": module("new")}))
    report = tfknot.analyze(given, config=root, upgrades=[upgrade])
    assert (report.change.outcome, [file for _, file in refusals(report)]) == ("fails", ["main.tf"])
    assert [each.address for each in report.change.actions if each.certain] == ["module.app.terraform_data.gone"]
