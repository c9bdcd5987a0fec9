"""No secret becomes an instance key. tests/real/test_secret_keys.py has the saved plans."""

import pytest

import tfknot
from tests.core.builders import SECRET, state
from tests.core.cases import case
from tests.core.predicting import block, data
from tfknot.formats.addresses import parse_address
from tfknot.formats.hidden_keys import around_hidden_keys


@pytest.mark.parametrize(
    "content",
    [
        state(data("a", given=SECRET)),
        b'{"format_version":"1.2","terraform_version":"1.15.5"}',
        (case("deferred/module-depends-on-region") / "after.tfplan").read_bytes(),
    ],
    ids=["state", "plan JSON", "plan"],
)
def test_a_state_or_plan_is_not_read_under_any_name(tmp_path, content):
    (tmp_path / "main.tf").write_text(block("a", 'for_each = toset([filebase64("pulled")])'))
    (tmp_path / "pulled").write_bytes(content)
    report = tfknot.analyze(state(), config=tmp_path)
    assert [gap.kind for gap in report.gaps] == ["file"]


@pytest.mark.parametrize(
    ("address", "target"),
    [
        ('module.a["k"].x_y.z["(hidden 1)"]', 'module.a["k"].x_y.z'),
        ('module.a["k"].module.b["(hidden 2)"].x_y.z[0]', 'module.a["k"].module.b'),
        ('x_y.z["k"]', 'x_y.z["k"]'),
    ],
)
def test_a_target_leaves_out_hidden_keys(address, target):
    assert str(around_hidden_keys(parse_address(address))) == target
