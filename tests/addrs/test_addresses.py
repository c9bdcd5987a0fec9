import pytest

from tfknot import addrs
from tfknot.addrs import Address, LocalProvider, ResourceInstance, parse_address

AWKWARD = 'module.a["x.module.y[0]"].module.b[1]'


@pytest.mark.parametrize(
    ("address", "module", "kind", "label"),
    [
        ("aws_vpc.main", "", "resource", "main"),
        ("module.a.data.aws_region.here", "module.a", "data", "here"),
        ("module.a.module.b", "module.a", "module", "b"),
        ("module.data.var.module", "module.data", "var", "module"),
        ("module.a.local_file.output", "module.a", "resource", "output"),
    ],
)
def test_the_parts_of_an_address(address, module, kind, label):
    assert (addrs.module_of(address), addrs.kind_of(address), addrs.label_of(address)) == (module, kind, label)


def test_a_key_that_looks_like_an_address_stays_a_key():
    assert addrs.module_calls(AWKWARD) == (
        ("", "module.a", "x.module.y[0]"),
        ('module.a["x.module.y[0]"]', "module.b", 1),
    )
    assert addrs.enclosing_modules(f"{AWKWARD}.aws_vpc.module") == ("module.a", "module.a.module.b")


def test_an_instance_equals_its_parsed_text():
    instance = ResourceInstance.of("module.a.module.b.aws_vpc.main", AWKWARD, 'say "${hi}"')
    assert parse_address(str(instance)) == instance
    assert instance.block == "module.a.module.b.aws_vpc.main"


@pytest.mark.parametrize(
    ("target", "covers"),
    [
        ("module.a.module.b", True),
        ("module.a.module.b[1]", True),
        ("module.a.module.b[0]", False),
        ('module.a.module.b["1"]', False),
        ("module.ab", False),
    ],
)
def test_a_module_without_a_key_covers_all_its_instances(target, covers):
    assert parse_address(target).covers_module(AWKWARD) is covers


@pytest.mark.parametrize("name", ["module.a.module.b", "module.a.data.aws_region.here", "aws_vpc.main"])
def test_a_whole_resource_or_module(name):
    assert Address.whole(name) == parse_address(name)


def test_a_local_provider():
    assert LocalProvider.parse("provider.aws.west") == LocalProvider.parse("aws.west") == ("aws", "west")


def test_manifest_keys():
    assert addrs.manifest_key("module.a.module.module") == "a.module"
    assert addrs.path_of_manifest_key("a.module") == "module.a.module.module"
