import pytest

from tfknot.readers.lock_file import LockedProvider, read_lock_file, short_source

LOCKS = b"""# provider "registry.terraform.io/hashicorp/null" { version = "1.0.0" }
provider "registry.terraform.io/hashicorp/aws" {
  constraints = ">= 5.0.0"
  version     = "5.100.0"
  hashes      = ["h1:abc=", "zh:01"]
}
provider "registry.opentofu.org/hashicorp/aws" {
  version = "6.46.0"
}
"""


def test_an_entry_has_its_version_constraints_and_hashes():
    source = "registry.terraform.io/hashicorp/aws"
    assert read_lock_file(LOCKS).get(source) == LockedProvider(source, "5.100.0", ("h1:abc=", "zh:01"))


def test_an_entry_is_found_by_its_full_source():
    locks = read_lock_file(LOCKS)
    assert locks.get("registry.opentofu.org/hashicorp/aws").version == "6.46.0"
    assert locks.get("aws").version == "5.100.0"
    assert locks.get("example.com/hashicorp/aws") is None
    assert locks.get("hashicorp/null") is None


@pytest.mark.parametrize("text", [b"<<<<<<< HEAD\n", b'provider "a/b/c" {}', b'provider { version = "1" }', b"\xff"])
def test_a_damaged_file_locks_nothing_and_says_where(text):
    locks = read_lock_file(text)
    assert not locks.providers
    assert ".terraform.lock.hcl, line 1" in locks.problem


@pytest.mark.parametrize("source", ["aws", "-/aws", "HashiCorp/AWS", "registry.opentofu.org/opentofu/aws"])
def test_a_public_provider_has_one_spelling(source):
    assert short_source(source) == "hashicorp/aws"
