"""`tfknot upgrade`. What it needs besides `analyze` is imported on use."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tfknot
from tfknot import Upgrade
from tfknot_service.cli.options import Many, PreviewOptions, option, with_options
from tfknot_service.cli.terminal import working


@dataclass(kw_only=True, repr=False, eq=False)
class UpgradeOptions(PreviewOptions):
    """The options of `preview`, in which `--engine` is the version to upgrade to."""

    engine: str | None = option("NAME@VERSION", "Upgrade to this version, such as opentofu@1.11.5.")


@with_options
def upgrade(
    options: UpgradeOptions,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Check all root modules in and below here.")] = Path(),
    module: Annotated[str | None, Option(metavar="SOURCE", help="A module's source, with no version or ref.")] = None,
    provider: Annotated[str | None, Option(metavar="SOURCE", help="A provider, such as hashicorp/aws.")] = None,
    to: Annotated[str | None, Option(metavar="VERSION", help="Its new version, git ref or folder.")] = None,
    with_provider: Annotated[Many, Option(metavar="SOURCE@VERSION", help="Also upgrade this provider.")] = None,
) -> None:
    """Predict what an upgrade does to each workspace. It can be of a module, a provider, Terraform or OpenTofu."""
    from tfknot_service.cli.changes import upgraded
    from tfknot_service.cli.many_roots import run_on_many

    with working():
        upgrades = tuple(_upgrades(module, provider, to, with_provider or [], options.modelled))
    # Until the upgrade, the engine is the state's. Unless another base is named, it starts from the files as they are.
    options.engine, options.no_base = None, options.no_base or (options.base_ref is None and options.base is None)
    run_on_many(folder, options, partial(upgraded, options, upgrades), upgrades)


def _upgrades(
    module: str | None, provider: str | None, to: str | None, with_providers: list[str], engine: tfknot.Engine | None
) -> list[Upgrade]:
    """The first one decides which workspaces are concerned."""
    if (module and provider) or not (module or provider or engine):
        raise tfknot.InputError("give one of --module, --provider and --engine. For a second one, use --with-provider")
    if bool(to) != bool(module or provider):
        raise tfknot.InputError("--engine takes NAME@VERSION, not --to" if to else "--module and --provider need --to")
    asked = []
    if module and to:
        is_folder = os.path.isdir(to)  # noqa: PTH112 - Path.is_dir raises on a long name
        asked.append(Upgrade("module", module, Path(to).resolve() if is_folder else to))
    if provider and to:
        asked.append(Upgrade("provider", provider, to))
    if engine:
        asked.append(Upgrade("engine", engine.name, engine.version or ""))
    return [*asked, *(Upgrade("provider", *each.partition("@")[::2]) for each in with_providers)]
