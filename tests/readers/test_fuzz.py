import pytest

from tools.lab.fuzz import READERS, damaged_input, feed


@pytest.mark.parametrize("reader", READERS)
def test_damaged_input_is_read_or_refused_and_shows_no_value(reader):
    accepted = set()
    for seed in range(150):
        try:
            accepted.add(feed(reader, damaged_input(reader, seed)))
        except Exception as error:
            error.add_note(f"python -m tools.lab.fuzz FOLDER --reader {reader} --first {seed} --rounds 1")
            raise
    assert accepted == {True, False}, "the damage is too light or too heavy to test much"
