"""Checks a module's `terraform` and `language` blocks."""

import re

from tfknot.hcl import expressions as nodes
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import references
from tfknot.planning.validation.blocks import provider_name
from tfknot.planning.validation.diagnostics import Refusals, invalid, is_json, misplaced, only_one, refusal
from tfknot.readers.configuration.merging import MergedModule, is_override

_STORES = ("backend", "cloud", "state_store")
_SOURCE = re.compile(r"(?:[^/\s]++/){0,2}(?!terraform-)[^\W_]++(?:-[^\W_]++)*+")
_EDITIONS = {("terraform", "language"): "TF2021", ("language", "edition"): "tofu2024"}


def malformed_settings(module: MergedModule) -> Refusals:
    blocks = module.of_type("terraform", "language")
    primary = [block for block in blocks if not is_override(block.file)]
    yield from only_one([inner for block in primary for inner in block.children(*_STORES)])
    yield from only_one([inner for block in primary for inner in block.children("required_providers")])
    for file in dict.fromkeys(block.file for block in blocks if is_override(block.file)):
        yield from only_one([inner for block in blocks if block.file == file for inner in block.children(*_STORES)])
    for block in blocks:
        yield from _language(block)
        for required in block.children("required_providers"):
            for name, entry in required.attributes.items():
                yield from _requirement(name, entry)
        for meta in block.children("provider_meta"):
            yield from provider_name(meta, "".join(meta.labels))
            for name, attribute in meta.attributes.items():
                if references(attribute.expression):
                    yield invalid(attribute, name, "a constant")
    for block in module.others:
        if block.type in ("required_providers", "backend"):
            yield misplaced(block, f"a {block.type} block", "the top level of a file, only in the terraform block")
        elif not block.span.end and not is_json(block):
            yield misplaced(block, f"the argument {block.type}", "the top level of a file, only in a block")


def _language(block: Body) -> Refusals:
    for (kind, name), edition in _EDITIONS.items():
        given = block.attributes.get(name) if block.type == kind and not is_json(block) else None
        if given and not (isinstance(given.expression, nodes.Variable) and keyword(given.value) == edition):
            yield invalid(given, name, f"the keyword {edition}")
    if (experiments := block.attributes.get("experiments")) and experiments.value:
        # Releases before 1.3 took some, and so do alpha builds.
        yield refusal("experiment", experiments)


def _requirement(name: str, entry: Attribute) -> Refusals:
    yield from provider_name(entry, name)
    if isinstance(entry.value, dict):
        for field in sorted(entry.value.keys() - {"source", "version", "configuration_aliases", "//"}):
            yield misplaced(entry, field, "an entry of required_providers")
        source = entry.value.get("source", "default")
        if not isinstance(source, str) or not _SOURCE.fullmatch(source):
            yield invalid(entry, "source", 'a provider\'s address, such as "hashicorp/aws"')
