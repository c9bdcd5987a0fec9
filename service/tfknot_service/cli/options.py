"""The options that several commands share. A command takes a whole group of them as its parameter `options`."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand

import tfknot
from tfknot_service.output_formats import Format

PASSPHRASE_VARIABLE = "TFKNOT_PASSPHRASE"
THRESHOLDS = tfknot.Thresholds()
_ORDER = "option_order"

Many = list[str] | None
Sources = Annotated[
    Many, typer.Argument(metavar="[SOURCE]...", help="More states: a folder, or a URL such as s3://bucket/prefix.")
]
ConfigOption = Annotated[str | None, Option(metavar="DIR", help="The root module's folder, or an archive of it.")]
EngineOption = Annotated[
    str | None, Option(metavar="NAME@VERSION", help="Predict for this version, such as opentofu@1.11.5.")
]
FailOnOption = Annotated[
    Literal["warning", "critical"] | None,
    Option(help="Exit with 1 if a finding is this severe or worse, or if the plan fails."),
]
WorkspaceOption = Annotated[str | None, Option(metavar="NAME", help="The Terraform workspace, as in TF_WORKSPACE.")]


@dataclass(kw_only=True, repr=False, eq=False)
class ReportOptions:
    """How to open the inputs, and how to give the report."""

    output: Annotated[Format, Option("--format", help="dot and mermaid draw cycles and chains of causes.")] = "text"
    fail_on: FailOnOption = None
    engine: EngineOption = None
    passphrase_file: Annotated[
        Path | None, Option(metavar="FILE", help=f"Decrypts OpenTofu's files. {PASSPHRASE_VARIABLE} works too.")
    ] = None
    kms: Annotated[bool, Option("--kms", help="Use AWS KMS to open a file that OpenTofu encrypted.")] = False
    option_order: tuple[str, ...] = ()
    """The options' names as the command line has them, since the later of `--var` and `--var-file` wins."""

    @property
    def modelled(self) -> tfknot.Engine | None:
        return tfknot.Engine.parse(self.engine) if self.engine else None


@dataclass(kw_only=True, repr=False, eq=False)
class AnalysisOptions(ReportOptions):
    """What to plan, and how to judge the plan."""

    base: Annotated[
        str | None, Option(metavar="DIR", help="The last applied configuration. Only new findings then count.")
    ] = None
    var_file: Annotated[list[Path] | None, Option(metavar="FILE", help="Like plan's -var-file.")] = None
    var: Annotated[Many, Option(metavar="NAME=VALUE", help="Like plan's -var.")] = None
    workspace: WorkspaceOption = None
    replace: Annotated[Many, Option(metavar="ADDR", help="What if this resource or module is replaced?")] = None
    remove: Annotated[Many, Option(metavar="ADDR", help="What if this resource or module is removed?")] = None
    update: Annotated[Many, Option(metavar="ADDR", help="What if this resource or module is updated in place?")] = None
    destroy: Annotated[bool, Option("--destroy", help="What if everything is destroyed?")] = False
    target: Annotated[Many, Option(metavar="ADDR", help="Like plan's -target.")] = None
    verbose: Annotated[bool, Option("--verbose", help="Also show each change, the plan time and the sizes.")] = False
    allow_gaps: Annotated[
        bool, Option("--allow-gaps", help="With --fail-on, pass even if part of the change could not be seen.")
    ] = False
    ignore_file: Annotated[
        Path | None, Option(metavar="FILE", help="Findings to ignore, besides those in .tfknotignore.")
    ] = None
    no_ignore: Annotated[bool, Option("--no-ignore", help="Report ignored findings like any other.")] = False
    patch: Annotated[Path | None, Option(metavar="FILE", help="Write the first fix here, for git apply.")] = None
    patch_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Write every fix's patch here. Apply only one for each finding.")
    ] = None
    data_type: Annotated[
        Many, Option(metavar="TYPE", help="Count destroying this resource type as data loss. * is a wildcard.")
    ] = None
    warning_seconds: Annotated[float, Option(min=0, metavar="N", help="Warn of a plan of this many seconds.")] = (
        THRESHOLDS.warning_seconds
    )
    critical_seconds: Annotated[float, Option(min=0, metavar="N", help="A plan this slow is a critical finding.")] = (
        THRESHOLDS.critical_seconds
    )
    object_seconds: Annotated[float, Option(min=0, help="Time to refresh one resource.")] = THRESHOLDS.object_seconds
    parallelism: Annotated[int, Option(min=1, metavar="N", help="Like plan's -parallelism.")] = THRESHOLDS.parallelism

    @property
    def is_what_if(self) -> bool:
        """Whether it asks for another plan than the configuration's whole plan."""
        return bool(self.replace or self.remove or self.update or self.destroy or self.target)


@dataclass(kw_only=True, repr=False, eq=False)
class PreviewOptions(AnalysisOptions):
    """Where a checkout's states, base and modules are, and where the result goes."""

    base_ref: Annotated[
        str | None, Option(metavar="REF", help="The branch that the change will merge into. By default from CI or git.")
    ] = None
    no_base: Annotated[bool, Option("--no-base", help="Do not look in git for the last applied configuration.")] = False
    state: Annotated[
        str | None,
        Option("--state", metavar="STATE", help="A path, URL or - (stdin), in place of the backend's state."),
    ] = None
    backend_config: Annotated[Many, Option(metavar="NAME=VALUE|FILE", help="Like init's -backend-config.")] = None
    rendered: Annotated[
        str | None, Option(metavar="FILE", help="The output of `terragrunt render --json`, for run_cmd and the like.")
    ] = None
    module_host: Annotated[
        Many, Option(metavar="HOST", help="Allow downloading modules from this host. TFKNOT_MODULE_HOSTS works too.")
    ] = None
    send: Annotated[
        str | None, Option(metavar="URL", help="Post the predicted plan, with no values, to this tfknot service.")
    ] = None
    proposal: Annotated[
        str | None,
        Option(metavar="NAME", envvar="TFKNOT_PROPOSAL", help="For --send: the pull request. By default the branch."),
    ] = None


class OrderedCommand(TyperCommand):
    """A command that remembers the order of its options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ORDER] = tuple(parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2])
        return super().parse_args(ctx, args)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of the command's `options` as a parameter of its own."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("options").annotation
    fields = [field for field in dataclasses.fields(group) if field.name != _ORDER]

    @wraps(command)
    def run(context: typer.Context, **given: Any) -> None:
        values = {field.name: given.pop(field.name) for field in fields}
        command(group(**values, option_order=context.meta[_ORDER]), **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        *(parameter.replace(kind=keyword) for parameter in own.values()),
        *(inspect.Parameter(field.name, keyword, default=field.default, annotation=field.type) for field in fields),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
