"""A rule is its module, its test, its page and one line in the registry."""

import ast
import json
import re
from pathlib import Path

import pytest

import tfknot
from tests.support.builders import resource, state
from tfknot.render import FORMATS
from tfknot.rules.registry import RULES_BY_ID

ROOT = Path(__file__).parents[2]
MODULES = {f"tfknot.rules.{rule.replace('-', '_')}" for rule in RULES_BY_ID}


@pytest.mark.parametrize("rule", RULES_BY_ID)
def test_each_rule_has_its_test_and_its_page(rule):
    assert RULES_BY_ID[rule].id == rule
    assert (ROOT / f"tests/rules/test_{rule.replace('-', '_')}.py").exists()
    assert (ROOT / f"docs/rules/{rule}.md").read_text().startswith(f"# {rule}\n")


def test_no_caller_imports_a_rules_module():
    for package in ("core", "connectors", "workers", "service"):
        for path in (path for path in (ROOT / package).rglob("*.py") if path.parent.name != "rules"):
            text = path.read_text()
            for node in ast.walk(ast.parse(text)) if "tfknot.rules" in text else ():
                if isinstance(node, ast.ImportFrom):
                    assert MODULES.isdisjoint([node.module, *(f"{node.module}.{each.name}" for each in node.names)]), (
                        path
                    )


def test_the_manuals_example_rule_and_its_test_work_with_one_line_in_the_registry(monkeypatch):
    section = (ROOT / "docs/extending.md").read_text().split("## A rule\n")[1].split("\n## ")[0]
    module, test = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    names = {}
    exec(module + test, names)
    monkeypatch.setitem(RULES_BY_ID, "tainted", names["RULE"])
    names["test_only_a_tainted_object_is_named"]()
    report = tfknot.analyze(state(resource("null_resource.a", status="tainted")))
    [run] = json.loads(FORMATS["sarif"].write(report))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["tainted"]
    assert "tainted" in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
