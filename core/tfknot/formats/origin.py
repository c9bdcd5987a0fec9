"""Which engine wrote a file. Both call their version `terraform_version`."""

from collections.abc import Iterable

from tfknot.engine import Engine


def identify_engine(version: object, providers: Iterable[str], *, lacks_applyable: bool = False) -> Engine:
    """Providers name their registry; failing that, only Terraform marks its plans as applyable, from 1.8."""
    engine = Engine.of("terraform", version)
    registries = "".join(providers)
    if "registry.opentofu.org/" in registries:
        return Engine("opentofu", engine.version)
    if (
        lacks_applyable
        and "registry.terraform.io/" not in registries
        and engine.version
        and engine.numbers >= (1, 8, 0)
    ):
        return Engine("opentofu", engine.version)
    return engine
