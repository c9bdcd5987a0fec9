"""Which engine wrote a file. Both call their version `terraform_version`."""

from collections.abc import Iterable

from tfknot.engine import NEWEST_MODELLED, Engine, EngineName

LOCK_FILE = ".terraform.lock.hcl"

_FIRST_OPENTOFU = (1, 6)
_LAST_TERRAFORM_PATCH = {(1, 6): 6, (1, 7): 5, (1, 8): 5, (1, 9): 8, (1, 10): 5, (1, 11): 4, (1, 12): 2}
"""Of the closed series whose numbers OpenTofu uses too."""
_ON_ONE_LINE = b'{"version":4,"terraform_version":'
"""How OpenTofu starts a state. Terraform indents its own."""


def identify_engine(
    version: object,
    providers: Iterable[str],
    *,
    lock_file: bytes | None = None,
    state_text: bytes = b"",
    applyable: bool | None = None,
) -> Engine:
    """Goes by the surest sign that there is. `applyable` is given for a plan that Terraform would mark so."""
    engine = Engine.of("terraform", version)
    name = (
        named_in("".join(providers).encode())
        or named_in(lock_file or b"")
        or _by_version(engine)
        or _by_manner(engine, state_text, applyable)
    )
    return Engine(name, engine.version) if name else Engine("terraform", engine.version, assumed=True)


def named_in(text: bytes) -> EngineName | None:
    """The engine whose registry, or whose `init` command, stands in a list of providers or in what `init` wrote."""
    if b"registry.opentofu.org/" in text or b'"tofu init"' in text:
        return "opentofu"
    return "terraform" if b"registry.terraform.io/" in text or b'"terraform init"' in text else None


def with_sign_from(engine: Engine, other: Engine) -> Engine:
    """A state with only built-in resources may not show which engine wrote it, and its configuration may."""
    return Engine(other.name, engine.version) if engine.assumed and not other.assumed else engine


def _by_version(engine: Engine) -> EngineName | None:
    series, patch = engine.numbers[:2], engine.numbers[2]
    if not engine.version or engine.version.count(".") < 2:
        return None
    if series < _FIRST_OPENTOFU:
        return "terraform"
    return "opentofu" if patch > _LAST_TERRAFORM_PATCH.get(series, patch) else None


def _by_manner(engine: Engine, state_text: bytes, applyable: bool | None) -> EngineName | None:
    if not engine.version:
        return None
    if applyable is not None and engine.behaviour.marks_plans_applyable:
        return "terraform" if applyable else "opentofu"
    if state_text.startswith(_ON_ONE_LINE):
        return "opentofu"
    return "terraform" if engine.numbers[:2] > NEWEST_MODELLED["opentofu"] else None
