"""Which waits of a data source a first plan needs: with no state, what the read looks up may not exist yet."""

import re

from tfknot.formats.addresses import is_within, resource_type
from tfknot.formats.model import Block
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.knowledge import is_steady_read, schema_of
from tfknot.rules.instances import switched_off
from tfknot.rules.rule import Subject

# They work out their result from their arguments, and look for no object.
_ASK_NO_SERVER = re.compile(
    r"aws_(arn|default_tags|iam_policy_document|iam_session_context|ip_ranges)|google_iam_policy|null_data_source"
    r"|cloudinit_config|template_(file|cloudinit_config)|tls_public_key"
)
# They mostly find what the cloud's owner publishes. Each comes with the resources that could make its like.
_CATALOGUES = {
    "aws_ami": "aws_ami",
    "aws_ec2_instance_type": "",
    "aws_ec2_instance_type_offerings": "",
    "aws_eks_addon_version": "",
    "aws_iam_policy": "aws_iam_policy",
    "aws_rds_engine_version": "",
    "aws_rds_orderable_db_instance": "",
    "aws_ssm_parameter": "aws_ssm_parameter",
    "aws_vpc_endpoint_service": "aws_vpc_endpoint_service",
    "google_compute_image": "google_compute_image",
    "google_container_engine_versions": "",
}


class FirstPlan:
    """Nothing in a configuration says what a read finds, so a wait counts as needed unless it plainly is not."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._workspace = subject.workspace
        self._graph = subject.workspace.graph

    def reads_that_need(self, holder: str, target: str) -> list[Block]:
        """Of all those that this entry of a `depends_on` defers."""
        return [
            read
            for read, waits in self._workspace.deferral.waits.items()
            if read not in self._subject.shared(switched_off)
            and any(
                (wait.holder, wait.target) == (holder, target) and wait.kind != "reference" and self.needs(read, wait)
                for wait in waits
            )
        ]

    def needs(self, read: Block, wait: Wait) -> bool:
        kind = resource_type(read)
        if is_steady_read(kind) or _ASK_NO_SERVER.fullmatch(kind):
            return False
        # Whoever knows an object's id has seen it made.
        if "id" in self._graph.declarations[read].arguments:
            return False
        if wait.kind == "module" and kind in _CATALOGUES:
            maker, awaited = _CATALOGUES[kind], self._graph.blocks_in(wait.blocks)
            return bool(maker) and any(resource_type(block).startswith(maker) for block in awaited)
        return not any(self._stands_for(source, read, wait) for source in self._unknown_sources(read))

    def _stands_for(self, source: Block, read: Block, wait: Wait) -> bool:
        """Whether waiting for this source is as good as the wait: it is the very object, or comes after the target."""
        if wait.kind == "condition" or source == wait.target or self._graph.waits_for(source, wait.target):
            return True
        if wait.kind == "module" and is_within(source, wait.holder):
            return True
        is_same_kind = resource_type(read) in (resource_type(source), f"{resource_type(source)}_auth")
        return is_same_kind and (wait.kind == "module" or is_within(source, wait.target))

    def _unknown_sources(self, read: Block) -> list[Block]:
        """The resources from which the read takes a value that only their creation gives."""
        graph, flow = self._graph, self._workspace.flow
        return [
            feed.block
            for argument in flow.watched(read)
            for feed in flow.feeds(read, argument)
            if graph.bit(feed.block) & graph.managed_bits and self._is_computed(feed.block, feed.attribute)
        ]

    def _is_computed(self, block: Block, attribute: str) -> bool:
        if not attribute or attribute in self._graph.declarations[block].arguments:
            return False
        schema = schema_of(resource_type(block))
        field = schema.fields.get(attribute) if schema else None
        return field is None or (field.computed and field.default is None and not field.inherits)
