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
    typer.Option(
        metavar="NAME@VERSION",
        help="The Terraform or OpenTofu version to model, such as terraform@1.10.3 or opentofu@1.11.5.",
    ),
]
FormatOption = Annotated[
    Format, typer.Option("--format", help="dot and mermaid draw the findings' cycles and chains of causes.")
]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", help="Also show every changed resource, the plan time and the size of the graph.")
]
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
    list[Path] | None, typer.Option(metavar="FILE", help="Set root variables from a file, like -var-file.")
]
VarOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Set a root variable, like -var. A later option overrides an earlier one."),
]
WorkspaceOption = Annotated[str | None, typer.Option(metavar="NAME", help="The value of terraform.workspace.")]
ReplaceOption = Annotated[
    list[str] | None, typer.Option(metavar="ADDR", help="What if this resource, instance or module is replaced?")
]
RemoveOption = Annotated[
    list[str] | None, typer.Option(metavar="ADDR", help="What if this resource, instance or module is removed?")
]
UpdateOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ADDR", help="What if this resource, instance or module is updated in place?"),
]
DestroyOption = Annotated[bool, typer.Option("--destroy", help="What if everything is destroyed?")]
TargetOption = Annotated[list[str] | None, typer.Option(metavar="ADDR", help="Predict the plan with this -target.")]
AllowGapsOption = Annotated[
    bool, typer.Option("--allow-gaps", help="With --fail-on, pass even if part of the change could not be seen.")
]
IgnoreFileOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A file of findings to ignore, in addition to the root module's .tfknotignore."),
]
NoIgnoreOption = Annotated[bool, typer.Option("--no-ignore", help="Report ignored findings like any other.")]
PatchOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the first fix that has a patch here, for git apply.")
]
PatchDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write every fix's patch here. Apply only one patch for each finding."),
]
DataTypeOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TYPE", help="Another resource type whose destruction is a data-loss finding. * is a wildcard."
    ),
]
WarningSecondsOption = Annotated[float, typer.Option(min=0, help="A plan of this many seconds is a slow-plan warning.")]
CriticalSecondsOption = Annotated[
    float, typer.Option(min=0, help="A plan of this many seconds is a critical slow-plan finding.")
]
ObjectSecondsOption = Annotated[float, typer.Option(min=0, help="How long the cloud takes to refresh one object.")]
ParallelismOption = Annotated[int, typer.Option(min=1, help="The plan's -parallelism, to estimate the refresh time.")]
BaseRefOption = Annotated[
    str | None,
    typer.Option(metavar="REF", help="The branch that the change will merge into. By default taken from CI or git."),
]
NoBaseOption = Annotated[bool, typer.Option("--no-base", help="Compare with the state alone, and leave git out.")]
StateOption = Annotated[
    str | None,
    typer.Option(
        "--state", metavar="STATE", help="Read the state from this path, URL or - (stdin), not from the backend."
    ),
]
BackendConfigOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE|FILE", help="Like init's -backend-config, for a folder where init has not run."),
]
RenderedOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The output of `terragrunt render --json`, for what tfknot cannot work out."),
]
ModuleHostOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HOST", help="Allow downloading missing modules from this host; TFKNOT_MODULE_HOSTS works too."
    ),
]
