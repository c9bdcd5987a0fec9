"""Follows tfknot's fixes for a deferred read, and asks the engine whether the replacements are gone."""

import shlex
import shutil

import pytest

import tfknot
from tests.support.cases import case, findings
from tfknot.addrs import ResourceInstance
from tools.lab.driver import Workspace
from tools.lab.patches import git_apply


def replacements(workspace, found):
    workspace.must("plan", "-out=plan", *found["args"])
    changes = tfknot.read(workspace.folder / "plan").plan.changes
    return {str(ResourceInstance.of(item.block, item.module, item.key)) for item in changes if "-create" in item.action}


def planned(name, folder):
    """The applied case, what its change replaces, and the finding about that."""
    found = case(f"deferred-shapes/{name}")
    workspace = Workspace(found["engine"], shutil.copytree(found / "after", folder / name))
    workspace.must("init")
    workspace.must("apply", "-auto-approve")
    replaced = replacements(workspace, found)
    (finding,) = findings(
        tfknot.analyze(workspace.folder / "plan", config=workspace.folder, patches=True), "deferred-replace"
    )
    return found, workspace, replaced, finding


@pytest.mark.parametrize("name", ["two-lines", "instances", "through-updates"])
def test_the_first_fix_ends_the_named_replacements_and_no_others(name, tmp_path):
    found, workspace, replaced, finding = planned(name, tmp_path)
    git_apply(workspace.folder, finding.fixes[0].patch)
    assert replaced - replacements(workspace, found) == set(finding.addresses)


def test_applying_the_trigger_first_ends_them_too(tmp_path):
    found, workspace, replaced, finding = planned("replacement-defers-another-read", tmp_path)
    first, _ = finding.fixes[-1].commands
    assert "0 destroyed" in workspace.must(*shlex.split(first)[1:], "-auto-approve", *found["args"]).output
    assert replaced - replacements(workspace, found) == set(finding.addresses)
