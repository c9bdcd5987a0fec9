"""Outcomes recorded from the real engines. The configurations and their descriptions are model-written."""

import json
import re
from pathlib import Path

import pytest

CASES = Path(__file__).parent.parent / "cases"
VERDICTS = {"ok": "no", "cycle": "yes", "either": "maybe"}


class Case(dict):
    def __init__(self, folder):
        super().__init__(json.loads((folder / "case.json").read_text()))
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def has(self, name):
        return (self / name).exists()


def case(name):
    return Case(CASES / name)


def each(group, keep=lambda case: True, misses=None):
    """`misses` gives the reason for each case that tfknot is known to get wrong. It must go on failing."""
    found = [Case(path.parent) for path in sorted((CASES / group).glob("*/case.json"))]
    chosen = [item for item in found if keep(item)]
    assert chosen
    marks = {
        name: pytest.mark.xfail(reason=why, strict=True, raises=AssertionError) for name, why in (misses or {}).items()
    }
    assert marks.keys() <= {item.folder.name for item in chosen}
    return pytest.mark.parametrize(
        "case", [pytest.param(item, id=item.folder.name, marks=marks.get(item.folder.name, ())) for item in chosen]
    )


def findings(report, rule):
    return [finding for finding in report.findings if finding.rule == rule]


def block_of(node):
    return re.sub(r'\[(\d+|"(?:[^"\\]|\\.)*")\]| \(.*\)$', "", node)


def without_deposed_key(node):
    return re.sub(r"deposed [0-9a-f]{8}", "deposed", node)
