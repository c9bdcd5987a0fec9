import pytest

from tests.workers.repositories.harness import GitHarness
from tests.workers.repositories.samples import FROM_VARIABLE, state
from tfknot_workers import db

SETTINGS = "roots:\n  - {path: '{name}', state: '{name}.tfstate', variables: {trigger: '1'}}\n"
EXTRA = '\nresource "terraform_data" "extra" {}\n'


@pytest.fixture
def service(tmp_path):
    harness = GitHarness(tmp_path)
    harness.watch(
        {"a.tfstate": state(), "b.tfstate": state(lineage="b")}, {".tfknot.yaml": SETTINGS, "a/main.tf": FROM_VARIABLE}
    )
    yield harness
    harness.close()


@pytest.mark.parametrize(
    "edited", ["exclude: a", SETTINGS.replace("{name}.tfstate", "b.tfstate").replace("'1'", "'2'"), "roots: ["]
)
def test_the_file_of_the_default_branch_counts_and_never_that_of_a_pull_request(service, edited):
    assert service.configured() == ["a.tfstate"]
    service.push("change", {".tfknot.yaml": edited, "a/main.tf": FROM_VARIABLE + EXTRA})
    assert service.proposed() == {("change", "a.tfstate"): ["create"]}


def test_a_bad_file_on_the_default_branch_is_named_and_unties_nothing(service):
    service.origin.commit({".tfknot.yaml": "roots:\n  - {var_file: a}"})
    service.run()
    with service.database.read() as connection:
        assert "unknown key var_file" in db.repositories.get(connection, "infra").survey_error
    assert service.configured() == ["a.tfstate"]
