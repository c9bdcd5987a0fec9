"""Which engine wrote a file. Both call their version `terraform_version`."""

from collections.abc import Iterable

from tfknot.engine import Engine

LOCK_FILE = ".terraform.lock.hcl"


def identify_engine(
    version: object, providers: Iterable[str], *, lock_file: bytes | None = None, lacks_applyable: bool = False
) -> Engine:
    """Providers name their registry, and a lock file its writer. Only Terraform marks plans as applyable, from 1.8."""
    engine = Engine.of("terraform", version)
    registries = "".join(providers)
    is_opentofu = "registry.opentofu.org/" in registries or (
        "registry.terraform.io/" not in registries
        and (
            locked_by_opentofu(lock_file)
            or (lacks_applyable and engine.version and engine.behaviour.marks_plans_applyable)
        )
    )
    return Engine("opentofu", engine.version) if is_opentofu else engine


def locked_by_opentofu(lock_file: bytes | None) -> bool:
    return lock_file is not None and (b'"tofu init"' in lock_file[:200] or b'"registry.opentofu.org/' in lock_file)
