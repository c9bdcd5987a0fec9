"""The marks that a provider's schema gives, which both refusals and hidden keys go by."""

import pytest

from tfknot.planning.prediction.sensitivity import by_schema, sensitive_parts
from tfknot.providers.tables import Field

LOGIN = {"user": "me", "password": "secret"}
MARKED = {"password": True}


@pytest.mark.parametrize(
    ("nesting", "value", "marks"),
    [
        ("single", LOGIN, MARKED),
        ("single", [LOGIN], {0: MARKED}),
        ("list", (None, LOGIN), {1: MARKED}),
        ("map", {"password": LOGIN}, {"password": MARKED}),
    ],
)
def test_only_the_sensitive_attribute_of_a_nested_block_is_marked(nesting, value, marks):
    field = Field(nesting=nesting, fields={"user": Field(), "password": Field(sensitive=True)})
    assert by_schema(field, value) == marks
    assert list(sensitive_parts(field, value)) == ["secret"]
