"""The command that renews the provider tables gives the shipped rows."""

import pytest

from tests.real.programs import PROVIDER_MIRROR
from tfknot.providers.catalog import Catalog
from tools.lab.providers.measure import measure, running


@pytest.mark.parametrize(
    ("name", "kind"), [("null", "null_resource"), ("time", "time_sleep"), ("tls", "tls_private_key")]
)
def test_probing_a_real_provider_gives_the_shipped_row(name, kind):
    (program,) = PROVIDER_MIRROR.glob(f"registry.terraform.io/hashicorp/{name}/*/*/terraform-provider-*")
    with running(program) as (plugin, _, version):
        (entry,) = (entry for entry in plugin.schemas.resources if entry.name == kind)
        found = measure(plugin, entry)
    assert found == Catalog(name, version).schema(kind)
    assert any(field.forces for field in found.fields.values())
