"""The pages for developers are true. The examples of a rule and a store are tested beside the rules and the stores."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import tfknot
from tests.support.cases import case
from tfknot_workers.settings.alerts import RECEIVERS, AlertSettings

ROOT = Path(__file__).parents[2]


def example(heading):
    [code] = re.findall(rf"## {heading}\n.*?```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    return code


@pytest.mark.parametrize("page", ["architecture", "extending"])
def test_each_path_exists(page):
    text = (ROOT / f"docs/{page}.md").read_text()
    paths = re.findall(r"`((?:core|connectors|workers|service|tests|tools)/[\w./-]+)`", text)
    assert paths and [path for path in paths if "tainted" not in path and not (ROOT / path).exists()] == []


def test_the_example_receiver_works_with_one_line_in_the_table(monkeypatch, tmp_path):
    module = ModuleType("tfknot_workers.alerts.receivers.logbook")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(example("A receiver"), vars(module))
    monkeypatch.setitem(RECEIVERS, "logbook", "logbook:LogbookSettings")
    settings = AlertSettings(receivers=[{"name": "default", "type": "logbook", "path": tmp_path / "log"}])
    assert settings.receivers[0].open(settings).check() == "the file can be written"


def test_the_example_format_writes_a_report():
    names = {}
    exec(example("An output format"), names)
    report = tfknot.analyze(case("cycles/cbd-dependent-removed-base-replaced") / "after.tfplan")
    assert names["as_lines"](report).startswith("critical: ")
