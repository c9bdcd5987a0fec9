import pytest

from tfknot.readers.locator import locate_state

S3 = {"bucket": "b", "key": "app/state"}
AZURE = {"storage_account_name": "a", "container_name": "c", "key": "k"}
GITLAB = "https://user:secret@GitLab.test/sub/api/v4/projects/a%2Fb/terraform/state/prod?token=secret"
UNSEEN = object()


@pytest.mark.parametrize(
    ("backend", "settings", "workspace", "url"),
    [
        ("s3", S3, None, "s3://b/app/state"),
        ("s3", S3 | {"workspace_key_prefix": None}, "dev", "s3://b/env:/dev/app/state"),
        ("s3", S3 | {"workspace_key_prefix": ""}, "dev", "s3://b/dev/app/state"),
        ("s3", S3 | {"workspace_key_prefix": UNSEEN}, "dev", None),
        ("s3", {"bucket": "b"}, None, None),
        ("local", {}, None, "/infra/app/terraform.tfstate"),
        ("local", {"path": "../net/x.tfstate"}, "default", "/infra/net/x.tfstate"),
        ("local", {"path": "x.tfstate"}, "dev", "/infra/app/terraform.tfstate.d/dev/terraform.tfstate"),
        ("gcs", {"bucket": "b"}, None, "gs://b/default.tfstate"),
        ("gcs", {"bucket": "b", "prefix": "/p/"}, "dev", "gs://b/p/dev.tfstate"),
        ("gcs", {"bucket": "b", "prefix": UNSEEN}, "dev", None),
        ("azurerm", AZURE, "", "az://a/c/k"),
        ("azurerm", AZURE, "dev", "az://a/c/kenv:dev"),
        ("remote", {"organization": "o", "workspaces": [{"name": "w"}]}, None, "tfe://app.terraform.io/o/w"),
        ("remote", {"hostname": "h", "organization": "o", "workspaces": {"prefix": "p-"}}, "dev", "tfe://h/o/p-dev"),
        ("cloud", {"organization": "o", "workspaces": {"tags": ["a"]}}, "dev", "tfe://app.terraform.io/o/dev"),
        ("cloud", {"organization": "o", "workspaces": {"tags": ["a"]}}, None, None),
        ("http", {"address": GITLAB}, None, "gitlab://gitlab.test/a/b/prod"),
        ("http", {"address": "https://states.test/secret"}, None, None),
        ("consul", {"path": "a"}, None, None),
    ],
)
def test_a_backend_names_its_state(backend, settings, workspace, url):
    locator = locate_state(backend, settings, workspace, folder="/infra/app")
    assert (locator and locator.url) == url
