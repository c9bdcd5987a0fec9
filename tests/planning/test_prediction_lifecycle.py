"""Predictions of `ignore_changes` and `replace_triggered_by`."""

import pytest

from tests.support.builders import provider, resource
from tests.support.predicting import actions, block, data, predicted


@pytest.mark.parametrize(
    ("ignored", "expected"), [("[input]", {}), ("all", {}), ("[triggers_replace]", {"a": "update"})]
)
def test_ignore_changes(ignored, expected):
    main = block("a", 'input = "new"', f"lifecycle {{ ignore_changes = {ignored} }}")
    assert actions(predicted([data("a", given="old")], main)) == expected


@pytest.mark.parametrize(
    ("entry", "replaced"),
    [
        ("terraform_data.a", ["b[0]", "b[1]"]),
        ("terraform_data.a[count.index]", ["b[1]"]),
        ("terraform_data.a[1].output", ["b[0]", "b[1]"]),
        ("terraform_data.a[1].id", []),
        ("terraform_data.a[2]", []),
    ],
)
def test_replace_triggered_by_fires_on_updates_of_what_it_names(entry, replaced):
    main = block("a", "count = 3", 'input = count.index == 1 ? "new" : "old"')
    main += block("b", "count = 2", f"lifecycle {{ replace_triggered_by = [{entry}] }}")
    report = predicted([data("a", given="old", keys=[0, 1]), data("b", keys=[0, 1])], main)
    assert actions(report) == {"a[1]": "update", "a[2]": "create"} | dict.fromkeys(replaced, "delete-create")


@pytest.mark.parametrize("ignored", ["[prefix]", "all"])
def test_what_the_base_ignored_was_never_applied(ignored):
    main = 'resource "random_pet" "a" {\nprefix = "new"\n%s\n}'
    attributes = {"id": "old-cat", "prefix": "old", "length": 2, "separator": "-"}
    stored = [resource("random_pet.a", using=provider("random"), attributes=attributes)]
    base = main % f"lifecycle {{ ignore_changes = {ignored} }}"
    assert actions(predicted(stored, main % "", base)) == {"random_pet.a": "delete-create"}
    assert actions(predicted(stored, base, base)) == {}
