"""Which code a module call gets: by its version constraint, from what is installed, and by a computed source."""

import pytest

from tests.core.module_versions import CHOSEN, CHOSEN_BY_OPENTOFU_ALONE, PUBLISHED
from tfknot.formats.configuration.declarations import Call
from tfknot.formats.configuration.installed import Record
from tfknot.formats.configuration.versions import newest_fitting


def test_a_constraint_gets_the_version_that_the_engines_install():
    expected = CHOSEN | CHOSEN_BY_OPENTOFU_ALONE | {"": "3.1.0"}
    assert {constraint: newest_fitting(PUBLISHED, constraint) for constraint in expected} == expected


@pytest.mark.parametrize(
    ("installed", "constraint", "fits"),
    [("3.1.0", "~> 1", True), ("2.0.0", "2.0.0-rc1", False), ("2.0.0-rc10", ">= 2.0.0-rc1", True)],
)
def test_an_installed_version_counts_while_it_fits(installed, constraint, fits):
    assert Record(version=installed).fits(Call("acme/m/aws", constraint)) == fits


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
    assert Record(source=installed).fits(Call(written, "")) == fits
