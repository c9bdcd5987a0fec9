"""The deployment files, parsed."""

import json
import re
import shutil
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "tfknot"
DEPLOY = ROOT / "deploy"

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((CHART / "dashboards").glob("*.json"))}
ALERTS = [
    rule for group in yaml.safe_load((CHART / "rules/alerts.yaml").read_text())["groups"] for rule in group["rules"]
]


def queries(dashboard):
    return [(panel["title"], target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]


def dockerfile_stages():
    """For each stage, its instructions as (word, argument)."""
    stages = []
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        word, _, argument = line.partition(" ")
        if word == "FROM":
            stages.append([])
        if stages and re.fullmatch("[A-Z]+", word):
            stages[-1].append((word, argument.strip()))
    return stages


def copy_build_context(folder):
    """What .dockerignore lets through."""
    folder.mkdir()
    for name in re.findall("^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder
