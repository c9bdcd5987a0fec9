"""`tfknot learn` on real providers, as a real engine installs and locks them."""

import pytest
from typer.testing import CliRunner

from tfknot.providers.catalog import Catalog
from tfknot.providers.tables import tables_in
from tfknot_service.cli import app
from tools.lab.driver import Workspace

KINDS = {"null": "null_resource", "time": "time_sleep", "tls": "tls_private_key"}


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_learning_real_providers_gives_the_bundled_rows(engine, tmp_path):
    workspace = Workspace(engine, tmp_path / "root")
    workspace.write({"main.tf": "".join(f'resource "{kind}" "a" {{}}\n' for kind in KINDS.values())})
    assert workspace.run("init").ok
    assert "h1:" in (workspace.folder / ".terraform.lock.hcl").read_text()
    named = [f"--provider=hashicorp/{name}" for name in KINDS]
    done = CliRunner().invoke(app, ["learn", str(workspace.folder), f"--out={tmp_path / 'tables'}", *named])
    assert (done.exit_code, done.stderr) == (0, "")
    for name, kind in KINDS.items():
        (table,) = tables_in(tmp_path / "tables", f"hashicorp/{name}")
        assert table.get(kind) == Catalog(name).schema(kind)
        assert any(field.forces for field in table.get(kind).fields.values())
