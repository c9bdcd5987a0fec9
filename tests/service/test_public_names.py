from pathlib import Path

from tests.service.public_names import public_names

RELEASES = Path(__file__).parents[1] / "workers/releases"


def pairs(lines):
    return {(kind, name, part) for kind, name, *parts in map(str.split, lines) for part in ("", *parts)}


def test_every_name_of_an_earlier_release_still_stands(tmp_path):
    released = pairs(line for path in RELEASES.glob("*.names.txt") for line in path.read_text().splitlines())
    assert released
    lost = released - pairs(public_names(tmp_path))
    assert not lost
