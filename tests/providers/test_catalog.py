import pytest

from tfknot.errors import InputError
from tfknot.providers.catalog import Catalog
from tfknot.providers.tables import Field, Schema, packed


def write_table(folder, source, version):
    file = folder / source / f"{version}.xz"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(packed({"acme_thing": Schema({"name": Field()})}))
    return file


def versions(catalog):
    return [table.version for table in catalog.tables]


def test_only_the_locked_release_is_exact():
    assert Catalog("registry.opentofu.org/hashicorp/aws", "5.100.0", locked=True).exact.version == "5.100.0"
    assert Catalog("hashicorp/aws", "5.100.0").exact is None
    assert Catalog("hashicorp/aws", "5.99.0", locked=True).exact is None
    beta = Catalog("hashicorp/google-beta", "7.33.0", locked=True)
    assert beta.exact is None
    assert beta.schema("google_project")


def test_two_releases_tell_what_an_upgrade_drops():
    old = Catalog("hashicorp/aws", "5.100.0", locked=True)
    new = old.at("6.46.0")
    assert "aws_opsworks_stack" in old.exact
    assert "aws_opsworks_stack" not in new.exact
    assert old.schema("aws_eip").fields["vpc"].deprecated
    assert "vpc" not in new.schema("aws_eip").fields
    assert (old.schema("aws_instance").version, new.schema("aws_instance").version) == (1, 2)


def test_a_table_has_what_validation_needs():
    aws = Catalog("hashicorp/aws", "6.46.0", locked=True)
    block = aws.schema("aws_eks_cluster").fields["vpc_config"]
    assert (block.block, block.min_items, block.max_items, block.fields["subnet_ids"].required) == (True, 1, 1, True)
    assert "region" in aws.schema("provider").fields
    assert "ephemeral.aws_kms_secrets" in aws.exact
    assert any(field.truncated for field in _all_fields(aws.schema("aws_wafv2_web_acl").fields))


def _all_fields(fields):
    for field in fields.values():
        yield field
        yield from _all_fields(field.fields)


def test_a_provider_of_the_same_name_elsewhere_has_no_table():
    assert not Catalog("example.com/hashicorp/aws").tables
    assert not Catalog("acme/aws").tables


@pytest.mark.parametrize(
    ("version", "locked", "expected"),
    [
        ("1.2.0", True, ["1.2.0"]),
        ("1.1.0", True, ["1.2.0"]),
        ("1.11.0", True, ["1.10.0"]),
        ("1.1.0", False, ["1.10.0"]),
        ("3.0.0", True, []),
        (None, False, ["2.0.0", "1.10.0"]),
    ],
)
def test_the_nearest_learnt_table_is_chosen(tmp_path, version, locked, expected):
    for each in ("1.2.0", "1.10.0", "2.0.0"):
        write_table(tmp_path, "example.com/acme/acme", each)
    assert versions(Catalog("example.com/acme/acme", version, locked=locked, learnt=tmp_path)) == expected


def test_another_major_version_serves_only_for_a_steady_provider():
    assert versions(Catalog("hashicorp/aws", "4.67.0", locked=True)) == ["5.100.0", "6.46.0"]
    assert versions(Catalog("hashicorp/helm", "2.17.0", locked=True)) == []


def test_helm_has_its_nested_attributes():
    fields = Catalog("hashicorp/helm", "3.0.0", locked=True).schema("helm_release").fields
    assert "change" in fields["namespace"].forces
    assert fields["set"].fields["value"].forces == fields["version"].forces == ()
    assert fields["version"].default is None


def test_a_source_cannot_lead_out_of_the_folder(tmp_path):
    write_table(tmp_path, "acme/acme", "1.0.0")
    (tmp_path / "tables").mkdir()
    assert not Catalog("../acme/acme", learnt=tmp_path / "tables").tables


def test_a_damaged_table_is_named(tmp_path):
    write_table(tmp_path, "acme/acme", "1.0.0").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"1\.0\.0\.xz: delete it"):
        Catalog("acme/acme", learnt=tmp_path).schema("acme_thing")
