"""Single edits whose outcome depends on real values, against what the real provider planned."""

import json

import pytest

from tests.support.cases import CASES
from tfknot.lang.conversion import from_json
from tfknot.lang.values import Unknown
from tfknot.providers.catalog import Catalog
from tfknot.providers.planning import Applied, Provider

EDITS = [json.loads(line) for line in (CASES / "provider-edits.jsonl").read_text().splitlines()]


def value_of(data):
    if isinstance(data, dict):
        return {name: value_of(item) for name, item in data.items()}
    if isinstance(data, list):
        return tuple(map(value_of, data))
    return Unknown() if data == "(known after apply)" else from_json(data)


@pytest.mark.parametrize("case", EDITS, ids=lambda case: "-".join((case["type"], *case["edit"])))
def test_an_edit_is_planned_as_the_provider_plans_it(case):
    assert case["answers"]
    kind, base, new = case["type"], value_of(case["base"]), value_of(case["base"] | case["edit"])
    for version, answer in case["answers"].items():
        provider = Provider(Catalog(f"hashicorp/{kind.split('_')[0]}", version), {})
        prior = provider.stored_value("managed", kind, answer["stored"])
        plan = provider.plan(kind, prior, new, base=Applied(base, provider))
        assert plan.possible == {answer["action"]}, version
        if answer["action"] == "update":
            assert [name for name in plan.unknown if new.get(name) is None] == answer["unknown"], version
        assert answer["action"] in provider.plan(kind, prior, new).possible, version
