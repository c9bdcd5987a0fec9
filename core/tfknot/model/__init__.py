"""What is left of a state, plan or configuration once every attribute value is dropped.

Services store this model (`Artifact.to_bytes`): add fields, with defaults, and never change one.
"""

# mypy: implicit-reexport
# ruff: noqa: F401 - other packages take these names from here

from tfknot.model.configuration import (
    ActionTrigger,
    CollectionKind,
    Configuration,
    Declaration,
    DeclarationKind,
    Evaluation,
    Ignore,
    Module,
    OutputNeed,
    OutputUse,
    OwnIndex,
    Reference,
    Via,
)
from tfknot.model.diagnostics import Diagnostic, Gap, in_words
from tfknot.model.plan import (
    DESTROYING,
    Action,
    Artifact,
    ForcingAttribute,
    Kind,
    OutputAction,
    Plan,
    Prediction,
    ResourceChange,
    S3Backend,
    SameObject,
)
from tfknot.model.state import Objects, State, StateLocator, StoredKey
