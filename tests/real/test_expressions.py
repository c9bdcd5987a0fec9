import pytest

from tools.lab.expression_generator import generate
from tools.lab.expressions import ENGINES, ask_engine, compare


@pytest.mark.parametrize("engine", ENGINES)
def test_generated_expressions_agree_with_the_console(engine):
    expressions = generate(seed=1, count=150)
    counts, differences = compare(engine, expressions, ask_engine(engine, expressions))
    assert differences == []
    assert counts["agree"] > 140
