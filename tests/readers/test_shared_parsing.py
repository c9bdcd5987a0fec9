import pytest

import tfknot
from tfknot.readers.configuration import parsing
from tfknot.readers.reader import open_input

BLOCK = 'resource "terraform_data" "a" {\n  input = 1\n  lifecycle {\n    ignore_changes = [input]\n  }\n}\n'
CALLS = 'module "one" { source = "./one" }\nmodule "two" { source = "./two" }\n'
FILES = {"main.tf": CALLS, "one/main.tf": BLOCK, "two/main.tf": BLOCK}


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def block_in(opened, path):
    return opened.loaded.modules[path].merged.blocks["terraform_data.a"]


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], parsing.parse_hcl
    monkeypatch.setattr(parsing, "parse_hcl", lambda text, *rest: texts.append(text.decode()) or parse(text, *rest))
    return texts


def test_copies_of_a_text_are_parsed_once_and_keep_their_own_places(tmp_path, parsed):
    opened = open_input(written(tmp_path, FILES))
    assert parsed == [CALLS, BLOCK]
    for name in ("one", "two"):
        block = block_in(opened, f"module.{name}")
        places = (block, block.attributes["input"], block.blocks[0].attributes["ignore_changes"])
        assert {place.file for place in places} == {f"{name}/main.tf"}


@pytest.mark.parametrize(("overridden", "plain"), [("one", "two"), ("two", "one")])
def test_an_override_leaves_the_other_copies_alone(tmp_path, overridden, plain):
    override = {f"{overridden}/override.tf": 'resource "terraform_data" "a" { input = 2 }'}
    change = open_input(written(tmp_path / "change", FILES | override))
    base = open_input(written(tmp_path / "base", FILES), lender=change)
    assert block_in(change, f"module.{overridden}").get("input") == 2
    assert block_in(change, f"module.{plain}").get("input") == 1
    assert block_in(base, f"module.{overridden}").get("input") == 1


def test_of_a_base_only_what_differs_is_parsed(tmp_path, parsed):
    earlier = BLOCK.replace("1", "0")
    change = open_input(written(tmp_path / "change", FILES))
    base = open_input(written(tmp_path / "base", FILES | {"one/main.tf": earlier}), lender=change)
    assert parsed == [CALLS, BLOCK, earlier]
    assert [block_in(base, path).get("input") for path in ("module.one", "module.two")] == [0, 1]


def test_what_a_base_borrows_counts_against_the_limit(tmp_path):
    limits = tfknot.Limits(configuration_tokens=80)
    change = open_input(written(tmp_path / "change", FILES), limits=limits)
    with pytest.raises(tfknot.LimitError, match="names, literals and symbols"):
        open_input(written(tmp_path / "base", FILES | {"more.tf": BLOCK * 2}), limits=limits, lender=change)
