"""For one reference of a cycle in a configuration, the edits that fit what it is."""

import difflib
import re
from collections.abc import Iterator

from tfknot.addrs import is_managed, is_provider, is_within, label_of, short_provider, spell_key, top_module, words_of
from tfknot.fixes.verifier import Candidate, at
from tfknot.graph import cycle_patterns as patterns
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.edges import Edge, Why
from tfknot.graph.gaps import no_such_output
from tfknot.model import Reference
from tfknot.planning.edits.edit import Edit
from tfknot.planning.edits.ordering import DropListed, NarrowDependency
from tfknot.planning.edits.references import DropReference, LiteralKey, Respell, SplitLocal
from tfknot.planning.edits.relocating import MoveValidation, OwnProvider
from tfknot.wording import listed

_MOST_OUTPUTS = 3
_SEPARATE_RESOURCES = {
    ("aws_security_group", "ingress"): "aws_vpc_security_group_ingress_rule",
    ("aws_security_group", "egress"): "aws_vpc_security_group_egress_rule",
    ("aws_network_acl", "ingress"): "aws_network_acl_rule",
    ("aws_network_acl", "egress"): "aws_network_acl_rule",
    ("aws_route_table", "route"): "aws_route",
    ("aws_eip", "instance"): "aws_eip_association",
    ("aws_iam_role", "inline_policy"): "aws_iam_role_policy",
    ("aws_iam_role", "managed_policy_arns"): "aws_iam_role_policy_attachment",
    ("aws_kms_key", "policy"): "aws_kms_key_policy",
    ("aws_s3_bucket", "policy"): "aws_s3_bucket_policy",
    ("aws_secretsmanager_secret", "policy"): "aws_secretsmanager_secret_policy",
    ("aws_sns_topic", "policy"): "aws_sns_topic_policy",
    ("aws_sqs_queue", "policy"): "aws_sqs_queue_policy",
    ("aws_sqs_queue", "redrive_policy"): "aws_sqs_queue_redrive_policy",
    ("aws_sqs_queue", "redrive_allow_policy"): "aws_sqs_queue_redrive_allow_policy",
    ("azurerm_key_vault", "access_policy"): "azurerm_key_vault_access_policy",
    ("azurerm_network_security_group", "security_rule"): "azurerm_network_security_rule",
    ("azurerm_virtual_network", "subnet"): "azurerm_subnet",
}
# A provider without these still reaches the same account, and reads the same.
_COSMETIC_SETTINGS = ("default_tags", "default_labels")


class ReferenceInCycle:
    """The reference by which `source` waits for the next node of the cycle."""

    def __init__(self, graph: ConfigurationGraph, cycle_nodes: set[str], source: str, reference: Reference) -> None:
        self._graph = graph
        self._cycle_nodes = cycle_nodes
        self._source = source
        self._reference = reference
        self._node = node = graph.node(source)
        self._target = reference.target
        self._argument = "".join(reference.into[:1])
        self._is_input = node.kind == "variable"
        name = f"the argument {label_of(node.name)} of {node.module}" if self._is_input else node.plain_name
        self._holder = name + at(reference)
        self._edited = node.module if self._is_input else node.address

    def by_cause(self) -> Iterator[Candidate]:
        """What mends the likely mistake. Nothing, where this is an ordinary reference."""
        reference, called = self._reference, self._graph.declarations.get(self._target)
        if self._graph.missing_output(reference):
            yield self._misspelt()
        elif reference.via == "depends_on":
            yield from self._depends_on()
        elif reference.via == "replace_triggered_by":
            yield self._trigger()
        elif reference.via in ("validation", "condition"):
            yield self._check()
        elif is_provider(self._target):
            provider = short_provider(self._target)
            yield self._candidate(f"Compute {self._holder} without a function of provider {provider}.")
        elif self._node.kind == "provider":
            yield self._provider()
        elif called and called.kind == "module" and (reference.dynamic or not reference.path):
            yield self._whole_module()
        elif called and called.kind == "local" and self._needs_only_a_field():
            yield self._field()
        elif separate := _SEPARATE_RESOURCES.get((words_of(self._node.name)[0], self._argument)):
            yield self._candidate(f"Move the {self._argument} of {self._holder} to a separate {separate}.")

    def by_place(self) -> Candidate:
        """Any reference can go, at some cost."""
        kind, via, holder, target = self._node.kind, self._reference.via, self._holder, self._target
        if via in ("count", "for_each"):
            setting = "enabled setting" if self._argument == "enabled" else via
            summary = f"Compute the {setting} of {holder} from the inputs of {target}, instead of from its result."
        elif via == "provisioner":
            summary = f"Move the provisioner of {holder}, which needs {target}, to a terraform_data of its own."
        elif kind == "local":
            summary = f"Move the reference to {target} out of {holder}, to where the value is needed."
        else:
            apart = "Set it in a separate resource that refers to both, such as a rule or an attachment, or build"
            how = f"{apart if kind == 'resource' else 'Build'} the value from a name that is known in advance."
            summary = f"Remove the reference to {target} from {holder}. {how}"
        return self._candidate(summary)

    def _candidate(self, summary: str, edit: Edit | None = None, kind: str = "drop-reference") -> Candidate:
        return Candidate(kind, summary, (self._edited,), [edit or DropReference(self._source, self._reference)])

    def _misspelt(self) -> Candidate:
        wrong = self._reference.path[0]
        names = [label_of(output) for output in self._graph.outputs(self._target)]
        missing = no_such_output(self._graph, self._reference)
        summary = f"{missing.message(self._graph.engine)} {patterns.MISSING_OUTPUT.advice}"
        if len(close := difflib.get_close_matches(wrong, names, cutoff=0.8)) != 1:
            return Candidate("name-output", summary, (self._edited, self._target), [])
        index = spell_key(self._reference.key)
        spelling = f"{self._graph.declarations[self._target].name}{index}.{close[0]}"
        respell = Respell(self._source, self._target, re.escape(f"{index}.{wrong}"), spelling)
        return Candidate("name-output", summary, (self._edited, self._target), [respell])

    def _depends_on(self) -> Iterator[Candidate]:
        graph, target = self._graph, self._target
        is_whole = not self._reference.path and target in graph.configuration.modules
        outside = (key for key in graph.outputs(target) if key not in self._cycle_nodes)
        free = [key for key in outside if graph.reach(key) & graph.managed_bits]
        if is_whole and 0 < len(free) <= _MOST_OUTPUTS and not graph.declarations[target].repetition:
            names = tuple(label_of(key) for key in free)
            summary = (
                f"In the depends_on of {self._holder}, write {listed([f'{target}.{name}' for name in names])} instead "
                "of the whole module. That keeps as much of the order as is possible without a cycle."
            )
            yield self._candidate(summary, NarrowDependency(self._source, target, names), "narrow-depends-on")
        summary = f"Remove {target} from the depends_on of {self._holder}: {target} already depends on it."
        yield self._candidate(summary, DropListed(self._source, frozenset([target])))

    def _trigger(self) -> Candidate:
        summary = (
            f"Remove {self._target} from the replace_triggered_by of {self._holder}. To still replace both together, "
            f"put the values that force the replacement of {self._target} in a terraform_data resource, and list that "
            "instead."
        )
        return self._candidate(summary, DropListed(self._source, frozenset([self._target]), "replace_triggered_by"))

    def _check(self) -> Candidate:
        other, via = self._graph.declarations.get(self._target), self._reference.via
        if via == "validation" and other and other.kind == "variable":
            summary = f"Move the validation of {self._holder} that refers to {self._target} into {self._target}."
            return self._candidate(summary, MoveValidation(self._edited, self._target), "move-validation")
        return self._candidate(
            f"Move the {via} of {self._holder} that refers to {self._target} to a check block, or to a precondition "
            "of something that comes after both."
        )

    def _provider(self) -> Candidate:
        graph, provider = self._graph, self._source
        users = sorted(key for key in self._cycle_nodes if graph.edges[key].get(provider) == Edge(Why.PROVIDER))
        if not users or any(map(is_managed, users)):
            return self._candidate(
                f"Set the {self._argument or 'settings'} of {self._holder} from a variable instead of from "
                f"{self._target}. Or use another provider configuration for {listed(users) or 'its dependencies'}."
            )
        summary = (
            f"Use a separate provider alias for {listed(users)}, without the {self._argument} that {self._holder} "
            f"takes from {self._target}."
        )
        places = dict.fromkeys(top_module(user) or user for user in users)
        # A call's `providers` would take its resources along, and leave it with no other provider.
        others = (block for block in graph.blocks for place in places if is_within(block, place))
        is_safe = not self._node.module and all(
            not is_managed(block) and graph.providers[block] == provider for block in others
        )
        is_mechanical = is_safe and self._argument in _COSMETIC_SETTINGS
        amendments = [OwnProvider(place, provider, self._argument) for place in places if is_mechanical]
        return Candidate("own-provider", summary, tuple(places), amendments)

    def _whole_module(self) -> Candidate:
        if not self._reference.dynamic:
            return self._candidate(
                f"In {self._holder}, refer to single outputs of {self._target} instead of the whole module."
            )
        summary = (
            f"In {self._holder}, index {self._target} by a literal key: a computed index or a splat waits for the "
            "whole module."
        )
        if self._is_input and self._node.module == self._target:
            summary += " If it has several instances, do not pass its own output back in: use the value inside it."
        return self._candidate(summary, LiteralKey(self._source, self._target), "literal-key")

    def _needs_only_a_field(self) -> bool:
        """Whether the local is in the cycle by other fields than the one that is read."""
        graph, field = self._graph, self._reference.path[:1]
        references = graph.references[self._target]
        in_cycle = (item for item in references if any(key in self._cycle_nodes for key in graph.targets(item)))
        return bool(field) and all(item.into and item.into[:1] != field for item in in_cycle)

    def _field(self) -> Candidate:
        field, local = self._reference.path[0], self._target
        summary = (
            f"Give the field {field} of {local}{at(self._graph.origin(local))} a local value of its own, and use that "
            f"in {self._holder}. A reference to one field depends on the whole local value."
        )
        return Candidate("split-local", summary, (local,), [SplitLocal(local, field)])
