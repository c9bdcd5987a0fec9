"""A workspace's measures, with real Terraform, MinIO's version history and git."""

import json

from tests.real.programs import PROVIDER_MIRROR
from tests.real.servers import wait_for
from tests.real.test_repositories import IGNORED, run
from tests.real.watching import installed
from tests.workers.repositories.support import Repository

# The state cannot show that depends_on passes no value, so by itself it takes `b` to be replaced with `a`.
MAIN = """
variable "size" { default = 150 }
resource "terraform_data" "a" { count = var.size }
resource "terraform_data" "b" {
  count      = var.size
  depends_on = [terraform_data.a]
}
"""
BUDGET = 0.9


def worst_case(service):
    """The one value that the API, the history, the forecast and the metrics all give."""
    [listed] = service.items("workspaces")
    workspace = service.http.get(f"/api/v1/workspaces/{listed['id']}").json()
    [forecast] = (each for each in workspace["forecasts"] if each["measure"] == "worst_case_seconds")
    [seconds] = {
        listed["worst_case_seconds"],
        workspace["report"]["worst_case"]["estimated_seconds"],
        service.items(f"workspaces/{listed['id']}/history")[-1]["worst_case_seconds"],
        forecast["current"],
        service.metric("tfknot_workspace_worst_case_seconds"),
    }
    page = service.http.get(f"/workspaces/{listed['id']}").raise_for_status().text
    assert ("Over budget" in page) == ('class="stat critical"' in page) == (seconds > BUDGET)
    return seconds


def test_each_measure_has_one_value_as_a_configuration_comes_and_goes(request, tmp_path, minio):
    bucket = minio.new_bucket()
    skips = ("credentials_validation", "requesting_account_id", "metadata_api_check", "s3_checksum")
    block = "".join(f"skip_{name} = true\n" for name in skips) + f'endpoints = {{ s3 = "{minio.url}" }}\n'
    backend = f'terraform {{\nbackend "s3" {{\nbucket = "{bucket}"\nkey = "app"\nuse_path_style = true\n{block}}}\n}}\n'
    files = {"backend.tf": backend, "main.tf": MAIN}
    checkout, origin = Repository(tmp_path / "checkout", IGNORED | files), Repository(tmp_path / "origin", IGNORED)
    access = {name: value for name, value in minio.environment.items() if "ENDPOINT" not in name}

    def apply(size):
        run(checkout.path, "terraform", "apply", "-auto-approve", "-refresh=false", f"-var=size={size}", **access)

    run(checkout.path, "terraform", "init", f"-plugin-dir={PROVIDER_MIRROR}", **access)
    apply(149)
    apply(150)
    settings = minio.environment | {
        "TFKNOT_SOURCES": f"s3://{bucket}",
        "TFKNOT_REPOSITORIES": json.dumps([{"url": f"file://{origin.path}"}]),
        "TFKNOT_BUDGETS": json.dumps({"worst_case_seconds": BUDGET}),
    }
    with installed(request, "embedded", tmp_path, settings) as installation:
        service = installation.start().service

        def evidence():
            installation.wait_until_idle()
            history = service.items(f"workspaces/{installation.workspace('app')['id']}/history")
            return [snapshot["evidence"] for snapshot in history]

        wait_for(lambda: evidence()[-2:] == ["state", "state"])
        from_state = worst_case(service)

        origin.commit(files)
        wait_for(lambda: evidence()[-1] == "configuration")
        assert worst_case(service) < BUDGET < from_state

        apply(151)
        wait_for(lambda: evidence()[-2:] == ["configuration", "configuration"])
        origin.commit(dict.fromkeys(files))
        wait_for(lambda: evidence()[-1] == "state")
        assert worst_case(service) > BUDGET
        assert "growth" not in [finding["rule"] for finding in service.items("findings")]
