import json
import os
import signal

import tfknot
from tests.workers.repositories.samples import FROM_VARIABLE, TRIGGERED, backend, state
from tests.workers.repositories.support import Repository
from tfknot.render import as_json, workspaces
from tfknot_connectors.preview.parallel import on_all_cores
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner


def predicted(opened):
    return tfknot.analyze(tfknot.Predictor(opened.state(), opened.new(), workspace=opened.workspace.name))


def run(folder, analysis=predicted, **options):
    repository = LocalRepository(folder, {"TFKNOT_CACHE_DIR": str(folder / ".cache")})
    runner = WorkspaceRunner(repository, **options)
    return runner.run(runner.workspaces(repository.roots()), analysis)


def outcomes(report):
    return [(each.root, each.workspace, each.outcome) for each in report.workspaces]


def test_each_workspace_of_each_root_has_an_outcome_and_a_bad_one_stops_no_other(tmp_path):
    files = {
        "shared/main.tf": TRIGGERED % 1,
        "modules/unused/main.tf": "",
        "calls/main.tf": 'module "m" { source = "../shared" }',
        "calls/terraform.tfstate": state(module="module.m"),
        "named/main.tf": TRIGGERED % "${terraform.workspace}",
        "named/terraform.tfstate.d/dev/terraform.tfstate": state("dev"),
        "named/terraform.tfstate.d/prod/terraform.tfstate": state("old"),
        "damaged/main.tf": TRIGGERED % 1,
        "damaged/terraform.tfstate": '{"version": 4, "resources": [',
        "elsewhere/main.tf": backend("consul", path="a"),
        "missing/main.tf": TRIGGERED % 1,
    }
    report = run(Repository(tmp_path / "infra", files).path)
    assert outcomes(report) == [
        ("damaged", "default", "unknown"),
        ("elsewhere", "default", "unknown"),
        ("missing", "default", "unknown"),
        ("named", "prod", "destroys"),
        ("calls", "default", "no-change"),
        ("named", "dev", "no-change"),
    ]
    assert {"root", "workspace", "outcome", "report"} <= json.loads(as_json(report))["workspaces"][0].keys()
    text = workspaces.as_text(report)
    assert "does not read the consul backend" in text
    assert "named (prod): replace terraform_data.a" in text
    assert "calls and named (dev)" in text


def test_the_settings_file_gives_states_and_variables_and_roots_are_named_from_the_folder(tmp_path):
    settings = (
        "exclude: stacks/old\nroots:\n"
        "  - {path: 'stacks/{name}', state: 'states/{env}/{name}.tfstate', var_files: '{env}.tfvars'}\n"
    )
    files = {".tfknot.yaml": settings, "stacks/old/main.tf": "", "other/main.tf": "", "stacks/a/main.tf": FROM_VARIABLE}
    files |= {f"stacks/a/{env}.tfvars": f'trigger = "{env}"' for env in ("dev", "prod")}
    files |= {f"states/{env}/a.tfstate": state("dev") for env in ("dev", "prod")}
    report = run(Repository(tmp_path / "infra", files).path / "stacks")
    assert [(each.root, each.state, each.outcome) for each in report.workspaces] == [
        ("a", "states/prod/a.tfstate", "destroys"),
        ("a", "states/dev/a.tfstate", "no-change"),
    ]


def test_one_root_s_override_does_not_reach_another_with_the_same_file(tmp_path):
    files = {}
    for number in range(2 * os.cpu_count() + 2):
        files |= {f"r{number}/main.tf": TRIGGERED % 1, f"r{number}/terraform.tfstate": state()}
    report = run(Repository(tmp_path / "infra", files | {"r0/override.tf": TRIGGERED % 2}).path)
    assert [each.root for each in report.workspaces if each.outcome != "no-change"] == ["r0"]


def passes_over_or_fails(opened):
    if opened.workspace.folder == "b":
        raise KeyError("hunter2")


def test_an_analysis_can_pass_over_a_workspace_and_its_own_fault_shows_no_value(tmp_path):
    report = run(Repository(tmp_path / "infra", {"a/main.tf": "", "b/main.tf": ""}).path, passes_over_or_fails)
    assert outcomes(report) == [("b", "default", "unknown")]
    assert "hunter2" not in as_json(report)


def killed_by_three(number):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def test_a_process_that_is_killed_costs_only_its_own_item():
    assert list(on_all_cores(killed_by_three, range(6), lambda _: None)) == [0, 1, 2, None, 4, 5]
