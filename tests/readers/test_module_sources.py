"""Which code a module call gets: by its version constraint, from what is installed, and by a computed source."""

import json

import pytest

import tfknot
from tests.support.builders import state, zipped
from tests.support.diagnostics import diagnostic
from tests.support.module_versions import CHOSEN, CHOSEN_BY_OPENTOFU_ALONE, PUBLISHED
from tests.support.predicting import actions, block, data, predicted
from tfknot import Variables
from tfknot.readers.configuration.declarations import ModuleCall
from tfknot.readers.configuration.installed import ManifestEntry
from tfknot.readers.configuration.versions import newest_fitting


def test_a_constraint_gets_the_version_that_the_engines_install():
    expected = CHOSEN | CHOSEN_BY_OPENTOFU_ALONE | {"": "3.1.0"}
    assert {constraint: newest_fitting(PUBLISHED, constraint) for constraint in expected} == expected


@pytest.mark.parametrize(
    ("installed", "constraint", "fits"),
    [("3.1.0", "~> 1", True), ("2.0.0", "2.0.0-rc1", False), ("2.0.0-rc10", ">= 2.0.0-rc1", True)],
)
def test_an_installed_version_counts_while_it_fits(installed, constraint, fits):
    assert ManifestEntry(version=installed).fits(ModuleCall("acme/m/aws", constraint)) == fits


@pytest.mark.parametrize(
    ("written", "installed", "fits"),
    [
        ("acme/m/aws//inner", "registry.opentofu.org/acme/m/aws//inner", True),
        ("github.com/acme/m/inner?ref=a/b", "git::https://github.com/acme/m.git//inner?ref=a%2Fb", True),
        ("git@git.test:acme/m.git?ref=v1&depth=1", "git::ssh://git@git.test/acme/m.git?depth=1&ref=v1", True),
        ("git::https://ci:new@git.test/m.git", "git::https://ci:old@git.test/m.git", True),
        ("code.s3-eu-west-1.amazonaws.com/m.zip", "s3::https://s3-eu-west-1.amazonaws.com/code/m.zip", True),
        ("/srv/modules/m", "file:///srv/modules/m", True),
        ("git::https://git.test/fork.git?ref=v1", "git::https://git.test/m.git?ref=v1", False),
        ("git::https://git.test/m.git//b?ref=v1", "git::https://git.test/m.git//a?ref=v1", False),
        ("git::https://git.test/m.git?ref=v1", "git::https://git.test/m.git", False),
        ("git::https://git.test/m.git", "registry.terraform.io/acme/m/aws", False),
        ("private.test/acme/m/aws", "registry.terraform.io/acme/m/aws", False),
        ("https://files.test/2.0/m.zip", "https://files.test/1.0/m.zip", False),
        ("acme/m/aws", "../modules/m", False),
    ],
)
def test_an_installed_module_counts_only_for_its_own_source(written, installed, fits):
    assert ManifestEntry(source=installed).fits(ModuleCall(written, "")) == fits


def call(source, *lines):
    return f'module "m" {{\nsource = {source}\n' + "\n".join(lines) + "\n}\n"


STORED = [data("a", given="1", module="module.m")]
TWO_VERSIONS = {f"v{number}/main.tf": block("a", f'input = "{number}"') for number in (1, 2)}
BY_VARIABLE = 'variable "v" {}\n' + call('"./v${var.v}"')


def test_a_base_keeps_its_own_files_where_the_source_is_computed(tmp_path):
    main = 'locals { base = "./modules" }\n' + call('"${local.base}/app"')
    manifest = json.dumps({"Modules": [{"Key": "m", "Source": "./modules/app", "Dir": "modules/app"}]})
    loop = block("a", "input = terraform_data.b.id") + block("b", "input = terraform_data.a.id")
    new = {"main.tf": main, "modules/app/main.tf": loop, ".terraform/modules/modules.json": manifest}
    report = predicted(STORED, new, base={"main.tf": main, "modules/app/main.tf": block("a", 'input = "1"')})
    assert [(each.rule, each.introduced) for each in report.findings] == [("cycle", True)]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"main.tf": BY_VARIABLE, "terraform.tfvars": "v = 2"}, {}),
        ({"main.tf": BY_VARIABLE, "terraform.tfvars": "v = 1"}, {"variables": Variables(assignments=("v=2",))}),
        ({"main.tf": call('"./${terraform.workspace}"')}, {"workspace": "v2"}),
        ({"main.tf": call('true ? "./v2" : "./v1"')}, {}),
        ({"main.tf.json": json.dumps({"locals": {"v": 2}, "module": {"m": {"source": "./v${local.v}"}}})}, {}),
    ],
)
def test_a_source_is_evaluated_with_the_variables_of_the_plan(files, options):
    report = predicted(STORED, files | TWO_VERSIONS, **options)
    assert (actions(report), report.gaps) == ({"module.m.a": "update"}, ())


def test_each_call_of_a_module_gives_it_its_own_source():
    main = 'module "x" {\nsource = "./outer"\ncount = 2\nv = 1\n}\nmodule "y" {\nsource = lower("./OUTER")\nv = 2\n}\n'
    outer = 'variable "v" {}\n' + call('"../v${var.v}"')
    modules = tfknot.read(zipped({"main.tf": main, "outer/main.tf": outer} | TWO_VERSIONS)).configuration.modules
    files = [modules[f"module.{name}.module.m"].declarations["terraform_data.a"].file for name in "xy"]
    assert files == ["v1/main.tf", "v2/main.tf"]


@pytest.mark.parametrize(("version", "asked"), [('"~> ${local.v}.0"', "~> 2.0"), ("1.2", "1.2"), ("null", "")])
def test_a_computed_version_is_what_is_fetched(tmp_path, version, asked):
    (tmp_path / "main.tf").write_text("locals { v = 2 }\n" + call('"acme/m/aws"', f"version = {version}"))
    requests = []
    tfknot.read(tfknot.Checkout(tmp_path, modules=lambda *request: requests.append(request)))
    assert requests == [("m", "acme/m/aws", asked)]


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        (BY_VARIABLE, "var.v has no value"),
        ('variable "v" {\ndefault = 1\nsensitive = true\n}\n' + call('"./v${var.v}"'), "it is sensitive"),
        (block("b") + call('"./v${terraform_data.b.id}"'), "`init` does not know"),
        (call('"./${terraform.workspace}"'), "cannot work out the name of the workspace"),
        (call('"./v${local.missing}"'), "local.missing is not declared"),
    ],
)
def test_a_source_that_cannot_be_evaluated_is_a_gap_whatever_is_installed(main, cause):
    manifest = json.dumps({"Modules": [{"Key": "m", "Source": "./v1", "Dir": "v1"}]})
    report = predicted(STORED, {"main.tf": main, ".terraform/modules/modules.json": manifest} | TWO_VERSIONS)
    assert (report.change.cycle, report.misses_change) == ("unknown", True)
    assert cause in diagnostic(report, "module-source-unknown").arguments["reason"]


def test_a_change_cannot_send_a_secret_away_by_taking_its_mark_off(tmp_path):
    for name, mark in (("base", "sensitive = true"), ("new", "")):
        (tmp_path / name).mkdir()
        source = call('"https://files.test/${var.v}.zip"')
        (tmp_path / name / "main.tf").write_text(f'variable "v" {{\ndefault = "x"\n{mark}\n}}\n{source}')
    requests = []
    new = tfknot.Checkout(tmp_path / "new", modules=lambda *request: requests.append(request))
    assert (tfknot.analyze(state(*STORED), config=new, base=tmp_path / "base").misses_change, requests) == (True, [])
