"""The engines plan the same with the targets as without them."""

import pytest

import tfknot
from tests.support.predicting import block
from tools.lab.driver import Workspace
from tools.lab.targets import check_workspace, planned

BLOCKS = block("a", "count = 13") + block("b", "count = 13", "input = terraform_data.a[count.index].id") + block("c")
OUTPUT = 'output "kept" { value = terraform_data.c.id }\n'
APPLIED = BLOCKS + OUTPUT
TARGETABLE = [
    APPLIED,
    APPLIED.replace("count = 13", "count = 14"),
    APPLIED + block("d") + 'import {\nto = terraform_data.d\nid = "1"\n}',
    APPLIED + 'output "new" { value = [terraform_data.a[*].id, terraform_data.c.id] }',
]
UNTARGETABLE = [BLOCKS, APPLIED + 'output "constant" { value = 1 }']


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_no_change_instances_imports_and_outputs(engine, tmp_path):
    workspace = Workspace(engine, tmp_path)
    workspace.write({"main.tf": APPLIED})
    workspace.must("apply", "-auto-approve")
    for main in (*TARGETABLE, *UNTARGETABLE):
        workspace.write({"main.tf": main})
        found, whole = tfknot.targets(tfknot.Predictor(workspace.state, tmp_path, engine=engine)), planned(workspace)
        assert whole is not None and (found.targets is None) == (main in UNTARGETABLE)
        every_resource = [f"-target=terraform_data.{name}" for name in "abc"]
        assert (planned(workspace, *found.arguments or every_resource) == whole) == (main in TARGETABLE)


@pytest.mark.parametrize("seed", [7002, 7003])
def test_generated_changes(seed):
    results = list(check_workspace(seed, changes=4))
    assert {"equal"} <= {result for _, result, _ in results} <= {"equal", "no targets"}, results
