"""Files that people take for a state, a plan or a configuration, and what to supply in their place."""

import re

from tfknot.errors import NotAnArtifactError

_PLAN_FILE = "supply the file that `terraform plan -out=FILE` writes"
_STATE_FILE = "supply the output of `terraform state pull`"

EVENT_STREAM = f"this is the event stream of `terraform plan -json`, not a plan: {_PLAN_FILE}"
BACKEND_POINTER = (
    f"this is a backend pointer file (.terraform/terraform.tfstate), which only says where the state is: {_STATE_FILE}"
)

# A configuration can quote the engine's output, but only in a comment or after a quote or an equals sign.
_LINE_START = rb'(?m)^(?![ \t]*+(# |//))[^"=\n]{0,120}?'
_CYCLE_ERROR = _LINE_START + rb"(Error|\*)(\x1b\[[0-9;]*m|[ :]){1,20}Cycle:"
_TEXTS = (
    (
        _LINE_START + rb"(will perform the following actions|No changes\.|Plan:.{0,12} \d+ to (add|import)"
        rb"|Changes to Outputs:)|: (\x1b\[[0-9;]*m)*Refreshing state\.\.\.",
        f"this is a plan as printed for people: {_PLAN_FILE}",
    ),
    (
        rb'\A\s*(\x1b\[[0-9;]*m)*# [\w-]+\.[^\n]{1,2000}:( \([^\n]{1,80})? ?\r?\n(resource|data) "'
        rb"|\AThe state file is empty",
        f"this is a state as printed for people: {_STATE_FILE}",
    ),
    (
        rb'(?m)\A# This file is maintained automatically by|^provider "[^"/\n]+/[^"/\n]+/[^"/\n]+" \{',
        "this is a dependency lock file (.terraform.lock.hcl): supply a state, a plan or the .tf files",
    ),
    (
        rb'(?m)^(inputs\s*=|(include|dependency|generate) "[\w-]+" \{|(include|remote_state) \{)',
        "this is a Terragrunt file: supply the unit's folder, its plan, or the output of `terragrunt state pull`",
    ),
    (rb"\Adigraph\b", "this is the output of `terraform graph`: supply a state, a plan or the .tf files"),
    (rb"\A\x28\xb5\x2f\xfd", "this file is compressed with zstd: supply it plain, or in gzip, zip or tar"),
    (rb"\APK\x03\x04", "this is a zip or a binary plan that was spoiled by saving it as text: copy it as it is"),
    (rb"\AUEsDB", "this is a zip or a binary plan in base64: decode it first"),
    (rb"\Atfplan", "this plan was written by Terraform 0.11 or earlier: supply its state and its configuration"),
    (rb"\Aversion https://git-lfs", "this is a Git LFS pointer: run `git lfs pull` and supply the real file"),
)


def describe(text: bytes) -> NotAnArtifactError | None:
    """What a file that is not JSON is, where it is something known."""
    if re.search(_CYCLE_ERROR, text):
        return NotAnArtifactError.of("input-is-log")
    return next((NotAnArtifactError(message) for pattern, message in _TEXTS if re.search(pattern, text)), None)


def describe_json(keys: set[str]) -> NotAnArtifactError:
    """What JSON with these keys at its top is, if it is neither a state nor a plan."""
    if "@level" in keys:
        return NotAnArtifactError(EVENT_STREAM)
    if "remote_plan_format" in keys:
        return NotAnArtifactError(
            "this file is only a bookmark of a run in HCP Terraform, which keeps the plan itself: supply the output of "
            "`terraform show -json FILE`, which needs admin access to the workspace, or run `tfknot preview`"
        )
    if {"ID", "Operation"} <= keys:
        return NotAnArtifactError("this is a state lock file: supply the state that it locks")
    if keys & {"resource", "module"}:
        return NotAnArtifactError.of("unknown-json")
    return NotAnArtifactError("this JSON is neither a state nor a plan")
