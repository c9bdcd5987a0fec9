"""The options that several commands share."""

import enum
from pathlib import Path
from typing import Annotated

import typer

import tfknot
from tfknot_service.output_formats import Format

PASSPHRASE_VARIABLE = "TFKNOT_PASSPHRASE"
THRESHOLDS = tfknot.Thresholds()


class FailOn(enum.StrEnum):
    """The severities that `--fail-on` takes."""

    warning = "warning"
    critical = "critical"


ConfigOption = Annotated[str | None, typer.Option(metavar="DIR", help="The root module's folder, or an archive of it.")]
EngineOption = Annotated[
    str | None,
    typer.Option(metavar="NAME@VERSION", help="Model this engine, such as terraform@1.10.3 or opentofu@1.11.5."),
]
FormatOption = Annotated[Format, typer.Option("--format", help="dot and mermaid draw the loops and chains.")]
FailOnOption = Annotated[
    FailOn | None, typer.Option(help="Exit with 1 if a finding is this severe or worse, or if the plan fails.")
]
PassphraseOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Holds OpenTofu's encryption passphrase; {PASSPHRASE_VARIABLE} works too."),
]
KmsOption = Annotated[bool, typer.Option("--kms", help="Open an OpenTofu-encrypted file through AWS KMS.")]
BaseOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="The configuration that was last applied. Pre-existing findings then do not count."
    ),
]
VarFileOption = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Root variables, as the engine takes them.")
]
VarOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="One root variable. Of this and --var-file, the later wins."),
]
WorkspaceOption = Annotated[str | None, typer.Option(metavar="NAME", help="The value of terraform.workspace.")]
ReplaceOption = Annotated[
    list[str] | None, typer.Option(metavar="ADDR", help="What if this block, instance or module is replaced?")
]
RemoveOption = Annotated[list[str] | None, typer.Option(metavar="ADDR", help="What if it is removed?")]
UpdateOption = Annotated[list[str] | None, typer.Option(metavar="ADDR", help="What if it is updated in place?")]
DestroyOption = Annotated[bool, typer.Option("--destroy", help="What if everything is destroyed?")]
TargetOption = Annotated[list[str] | None, typer.Option(metavar="ADDR", help="Predict the plan with this -target.")]
AllowGapsOption = Annotated[
    bool, typer.Option("--allow-gaps", help="With --fail-on, pass even if part of the change could not be seen.")
]
IgnoreFileOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Findings to accept, beside those in the root module's .tfknotignore."),
]
NoIgnoreOption = Annotated[bool, typer.Option("--no-ignore", help="Report ignored findings like any other.")]
PatchOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the first fix that has a patch here, for git apply.")
]
PatchDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write every fix's patch here. Those of one finding are alternatives."),
]
DataTypeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE", help="One more resource type that holds data, for data-loss. * stands for any text."),
]
WarningSecondsOption = Annotated[float, typer.Option(min=0, help="slow-plan warns from here.")]
CriticalSecondsOption = Annotated[float, typer.Option(min=0, help="slow-plan is critical from here.")]
ObjectSecondsOption = Annotated[float, typer.Option(min=0, help="How long the cloud takes to refresh one object.")]
ParallelismOption = Annotated[int, typer.Option(min=1, help="The engine's -parallelism, for the time of a refresh.")]
BaseRefOption = Annotated[
    str | None, typer.Option(metavar="REF", help="The branch that the change is for. By default CI or git names it.")
]
NoBaseOption = Annotated[bool, typer.Option("--no-base", help="Compare with the state alone, and leave git out.")]
StateOption = Annotated[
    str | None, typer.Option("--state", metavar="STATE", help="A path, - or a store's URL, in place of the backend.")
]
BackendConfigOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE|FILE", help="As for init, in a folder that is not initialised.")
]
RenderedOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The output of `terragrunt render --json`, for what tfknot cannot work out."),
]
ModuleHostOption = Annotated[
    list[str] | None,
    typer.Option(metavar="HOST", help="Get modules that are not installed from here; TFKNOT_MODULE_HOSTS works too."),
]
