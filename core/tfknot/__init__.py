"""Bytes in, report out: Terraform and OpenTofu graphs as the engine builds them."""

from tfknot.analysis import analyze, block_sizes
from tfknot.engine import Engine
from tfknot.errors import EncryptedError, InputError, LimitError, NotAnArtifactError
from tfknot.explanation import explain
from tfknot.formats.model import Artifact
from tfknot.formats.reader import could_be_artifact, read
from tfknot.options import Keys, Limits, Thresholds
from tfknot.report import BlockSize, Change, Finding, Fix, GraphSize, Link, Pair, Report, Step, WorstCase

__all__ = [
    "Artifact",
    "BlockSize",
    "Change",
    "EncryptedError",
    "Engine",
    "Finding",
    "Fix",
    "GraphSize",
    "InputError",
    "Keys",
    "LimitError",
    "Limits",
    "Link",
    "NotAnArtifactError",
    "Pair",
    "Report",
    "Step",
    "Thresholds",
    "WorstCase",
    "analyze",
    "block_sizes",
    "could_be_artifact",
    "explain",
    "read",
]
