"""The blocks and meta-arguments that tfknot knows. Any other may bear on the graph, so it is reported."""

from collections.abc import Iterator

from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body
from tfknot.model import Diagnostic
from tfknot.readers.configuration.merging import MergedModule

_TOP_LEVEL = {
    *("resource", "data", "ephemeral", "action", "module", "provider", "variable", "output", "check", "locals"),
    *("moved", "removed", "import", "terraform", "language", "atlas"),
}
_CONDITION = {"condition", "error_message"}
_DESCRIPTIVE = {"description", "type", "sensitive", "ephemeral", "deprecated"}
# Only the blocks whose contents the engine defines. A provider defines most of a resource's.
_CONTENTS = {
    "lifecycle": {
        *("create_before_destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by", "destroy", "enabled"),
        *("precondition", "postcondition", "action_trigger"),
    },
    "action_trigger": {"events", "actions", "condition", "on_failure"},
    "action": {"count", "for_each", "provider", "config"},
    "variable": _DESCRIPTIVE | {"default", "nullable", "const", "validation"},
    "output": _DESCRIPTIVE | {"value", "depends_on", "precondition"},
    "terraform": {
        *("required_version", "required_providers", "provider_meta", "experiments", "language"),
        *("backend", "cloud", "state_store", "encryption"),
    },
    "check": {"data", "assert"},
    "moved": {"from", "to"},
    "removed": {"from", "lifecycle", "provisioner", "connection"},
    "import": {"to", "id", "identity", "provider", "for_each"},
    **dict.fromkeys(("precondition", "postcondition", "validation", "assert"), _CONDITION),
}
# By block type and argument: the words that decide when something runs.
KEYWORDS = {
    ("action_trigger", "events"): ("before_create", "after_create", "before_update", "after_update"),
    ("provisioner", "when"): ("create", "destroy"),
}
_LONGEST_NAME = 80


def known_within(block_type: str) -> set[str]:
    """The empty type stands for a file."""
    return _CONTENTS.get(block_type, set()) if block_type else _TOP_LEVEL


def unknown_in(merged: MergedModule) -> Iterator[Diagnostic]:
    for block in (*merged.blocks.values(), *merged.others):
        if block.type in _TOP_LEVEL:
            yield from _unknown_within(block)
        else:
            yield _unknown("unknown-block", block.type, block)


def _unknown_within(block: Body) -> Iterator[Diagnostic]:
    known = _CONTENTS.get(block.type)
    for name, attribute in block.attributes.items():
        if known is not None and name not in known:
            yield _unknown("unknown-argument", name, attribute, within=block.type)
        elif words := KEYWORDS.get((block.type, name)):
            given = map(keyword, attribute.value if isinstance(attribute.value, list) else [attribute.value])
            yield from (
                _unknown("unknown-keyword", word, attribute, within=name) for word in given if word not in words
            )
    for inner in block.blocks:
        is_engines = inner.type == "lifecycle" or (block.type, inner.type) == ("resource", "provisioner")
        if is_engines or (known is not None and inner.type in known):
            yield from _unknown_within(inner)
        # A module's inputs are all arguments, so any block in a call is the engine's.
        elif known is not None or block.type == "module":
            yield _unknown("unknown-argument", inner.type, inner, within=block.type)


def _unknown(code: str, name: str, at: Body | Attribute, **arguments: str) -> Diagnostic:
    return Diagnostic.of(code, "", (at.file, at.line), name=name[:_LONGEST_NAME], **arguments)
