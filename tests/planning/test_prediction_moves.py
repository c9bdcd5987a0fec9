"""Predictions of `moved`, `removed` and `import` blocks."""

import pytest

from tests.support.builders import provider, resource
from tests.support.diagnostics import codes
from tests.support.predicting import actions, block, data, predicted

MODULE = {"m/main.tf": block("a")}


@pytest.mark.parametrize(
    ("stored", "main", "moves", "expected"),
    [
        (data("old"), block("a"), [("terraform_data.old", "terraform_data.a")], {}),
        (
            data("x"),
            block("a"),
            [("terraform_data.y", "terraform_data.a"), ("terraform_data.x", "terraform_data.y")],
            {},
        ),
        (data("old"), block("a"), [("resource.terraform_data.old", "resource.terraform_data.a")], {}),
        (data("a"), block("a", "count = 2"), [], {"a[1]": "create"}),
        (data("a", keys=[0, 1]), block("a"), [], {"a[1]": "delete"}),
        (data("a"), block("a", 'for_each = toset(["k"])'), [], {"a": "delete", 'a["k"]': "create"}),
        (
            data("a", keys=[0]),
            block("a", 'for_each = toset(["k"])'),
            [("terraform_data.a[0]", 'terraform_data.a["k"]')],
            {},
        ),
        (data("a"), 'module "m" { source = "./m" }', [("terraform_data.a", "module.m.terraform_data.a")], {}),
        (data("a", module="module.n"), 'module "m" {\nsource = "./m"\ncount = 1\n}', [("module.n", "module.m[0]")], {}),
        (data("a", module="module.n[0]"), 'module "m" {\nsource = "./m"\ncount = 1\n}', [("module.n", "module.m")], {}),
    ],
)
def test_moves(stored, main, moves, expected):
    moved = "".join(f"\nmoved {{\nfrom = {old}\nto = {new}\n}}\n" for old, new in moves)
    assert actions(predicted([stored], {"main.tf": main + moved} | MODULE)) == expected


@pytest.mark.parametrize(
    ("statement", "engine"),
    [
        ("moved {\nfrom = terraform_data.old.id\nto = terraform_data.a\n}", "terraform"),
        ("moved {\nfrom = resource.terraform_data.old\nto = terraform_data.a\n}", "opentofu"),
        ("moved {\nfrom = resource.terraform_data.old\nto = terraform_data.a\n}", "terraform@1.5.7"),
        ("removed {\nfrom = resource.terraform_data.old\n}", "terraform"),
    ],
)
def test_an_address_that_the_engine_refuses_fails_the_plan_even_beside_a_rename(statement, engine):
    report = predicted([data("old")], block("a") + statement, engine=engine)
    assert (report.change.outcome, codes(report, "rejected")) == ("fails", ["invalid-argument"])


def test_a_move_onto_an_occupied_address_leaves_the_object_behind():
    main = block("a") + "moved {\nfrom = terraform_data.old\nto = terraform_data.a\n}"
    assert actions(predicted([data("old"), data("a")], main)) == {"old": "delete"}


def test_a_removed_block_forgets_and_an_import_does_not_create():
    main = (
        "removed {\nfrom = terraform_data.old\nlifecycle { destroy = false }\n}\n"
        'import {\nfor_each = ["x"]\nto = terraform_data.a[each.value]\nid = "1"\n}\n'
    )
    report = predicted([data("old")], main + block("a", 'for_each = toset(["x", "y"])'))
    assert actions(report) == {"old": "forget", 'a["y"]': "create"}
    assert [doubt.address for doubt in report.change.doubts] == ["terraform_data.a"]


def test_a_finding_that_only_moves_is_not_introduced():
    base = block("a", "triggers_replace = terraform.workspace")
    base += block("b", "depends_on = [terraform_data.a]", "lifecycle { create_before_destroy = true }")
    moves = (f"moved {{\nfrom = terraform_data.{name}\nto = module.m.terraform_data.{name}\n}}\n" for name in "ab")
    main = {"main.tf": 'module "m" { source = "./m" }\n' + "".join(moves), "m/main.tf": base}
    report = predicted(
        [data("a", trigger="default"), data("b", depends=["terraform_data.a"], flagged=True)], main, base
    )
    assert {(finding.rule, finding.introduced) for finding in report.findings} == {("cycle-risk", False)}


@pytest.mark.parametrize(("main", "verdict"), [("# gone", "unknown"), ('provider "random" { alias = "old" }', "no")])
def test_a_removed_object_needs_its_provider(main, verdict):
    stored = resource("random_pet.a", using=provider("random", "old"))
    assert predicted([stored], main).change.cycle == verdict
