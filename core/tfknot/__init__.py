"""Bytes in, report out: Terraform and OpenTofu graphs as the engine builds them."""

from tfknot.analysis.analyze import analyze, block_sizes
from tfknot.analysis.comparison import compared_with
from tfknot.analysis.explanation import explain
from tfknot.analysis.targets import targets
from tfknot.engine import Engine
from tfknot.errors import EncryptedError, InputError, LimitError, NotAnArtifactError
from tfknot.model import Artifact, Diagnostic, Gap, Ignore
from tfknot.options import Checkout, Keys, Limits, Thresholds, Variables
from tfknot.planning.evaluation import read
from tfknot.planning.inputs import Predictor, predict
from tfknot.readers.reader import could_be_artifact
from tfknot.readers.upgrade import Upgrade
from tfknot.report import (
    Blockers,
    BlockSize,
    Change,
    Doubt,
    Finding,
    Fix,
    GraphSize,
    IgnoredFinding,
    InstanceAction,
    Link,
    Location,
    Pair,
    PlanTime,
    Report,
    Step,
    TimeCause,
    WorstCase,
)

__all__ = [
    "Artifact",
    "BlockSize",
    "Blockers",
    "Change",
    "Checkout",
    "Diagnostic",
    "Doubt",
    "EncryptedError",
    "Engine",
    "Finding",
    "Fix",
    "Gap",
    "GraphSize",
    "Ignore",
    "IgnoredFinding",
    "InputError",
    "InstanceAction",
    "Keys",
    "LimitError",
    "Limits",
    "Link",
    "Location",
    "NotAnArtifactError",
    "Pair",
    "PlanTime",
    "Predictor",
    "Report",
    "Step",
    "Thresholds",
    "TimeCause",
    "Upgrade",
    "Variables",
    "WorstCase",
    "analyze",
    "block_sizes",
    "compared_with",
    "could_be_artifact",
    "explain",
    "predict",
    "read",
    "targets",
]
