"""Makes the diagnostics that the checks yield."""

import difflib
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from tfknot.hcl.syntax import Attribute, Body
from tfknot.model import Declaration, Diagnostic

Refusals: TypeAlias = Iterator[Diagnostic]
_LONGEST_NAME = 200


def refusal(code: str, at: Body | Attribute | Declaration | Diagnostic, /, **arguments: str) -> Diagnostic:
    shortened = {name: text[:_LONGEST_NAME] for name, text in arguments.items()}
    return Diagnostic.of(code, "", (at.file, at.line), **shortened)


def invalid(at: Body | Attribute, name: str, expected: str) -> Diagnostic:
    return refusal("invalid-argument", at, name=name, expected=expected)


def misplaced(at: Body | Attribute, name: str, within: str) -> Diagnostic:
    return refusal("misplaced", at, name=name, within=within)


def missing(block: Body, *names: str) -> Refusals:
    absent = (name for name in names if name not in block.attributes)
    return (refusal("missing-argument", block, name=name, within=f"This {block.type} block") for name in absent)


def only_one(blocks: list[Body]) -> Refusals:
    for block in blocks[1:2]:
        first = blocks[0]
        name = " or ".join(dict.fromkeys((first.type, block.type)))
        yield refusal("duplicate-block", block, name=name, hint=f"{first.file}:{first.line}")


def closest(name: str, known: Iterable[str], likeness: float = 0.75) -> str:
    return "".join(difflib.get_close_matches(name[:_LONGEST_NAME], list(known), 1, likeness))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to add to a message, or nothing."""
    return f" Did you mean {close}?" if (close := closest(name, known)) else ""


def is_json(at: Body | Attribute) -> bool:
    """That syntax writes keywords and addresses as strings, and does not tell a provider's blocks from arguments."""
    return at.file.endswith(".json")
