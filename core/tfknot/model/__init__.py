"""What is left of a state, plan or configuration once every attribute value is dropped.

Services store this model (`Artifact.to_bytes`): add fields, with defaults, and never change one.
"""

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

__all__ = [
    "DESTROYING",
    "Action",
    "ActionTrigger",
    "Artifact",
    "CollectionKind",
    "Configuration",
    "Declaration",
    "DeclarationKind",
    "Diagnostic",
    "Evaluation",
    "ForcingAttribute",
    "Gap",
    "Ignore",
    "Kind",
    "Module",
    "Objects",
    "OutputAction",
    "OutputNeed",
    "OutputUse",
    "OwnIndex",
    "Plan",
    "Prediction",
    "Reference",
    "ResourceChange",
    "S3Backend",
    "SameObject",
    "State",
    "StateLocator",
    "StoredKey",
    "Via",
    "in_words",
]
