"""Which waits of a data source a first plan needs: with no state, what the read looks up may not exist yet."""

import re

from tfknot.addrs import Resource, is_managed, is_within, resource_type
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.flow import Feed
from tfknot.grouping import unique
from tfknot.planning.result import PlanResult
from tfknot.providers.knowledge import is_steady_read, schema_of

# They work out their result from their arguments, and look for no object.
_ASK_NO_SERVER = re.compile(
    r"aws_(arn|default_tags|iam_policy_document|iam_session_context|ip_ranges)|google_iam_policy|null_data_source"
    r"|cloudinit_config|template_(file|cloudinit_config)|tls_public_key"
)
# In a module they mostly find what the cloud's owner publishes.
_CATALOGUES = re.compile(
    r"aws_(ami|ec2_instance_type(_offerings)?|eks_addon_version|iam_policy|rds_(engine_version|orderable_db_instance)"
    r"|ssm_parameter|vpc_endpoint_service)|google_(compute_image|container_engine_versions)"
)


class FirstPlan:
    """Tells which waits of a data source the first plan of a new workspace needs.

    Nothing in a configuration says what a data source finds, so a wait counts as needed unless it plainly is not.
    """

    def __init__(self, result: PlanResult) -> None:
        self._result = result
        self._workspace = result.evidence.before_refresh
        self._graph = self._workspace.graph

    def reads_that_need(self, holder: str, target: str) -> list[Resource]:
        """Of all those that this entry of a `depends_on` defers."""
        waits = ((read, wait) for read, found in self._workspace.deferral.waits.items() for wait in found)
        own = ((read, wait) for read, wait in waits if (wait.holder, wait.target) == (holder, target))
        needing = unique(read for read, wait in own if wait.kind != "reference" and self.needs(read, wait))
        return [read for read in needing if read not in self._result.switched_off]

    def needs(self, read: Resource, wait: Wait) -> bool:
        kind, graph = resource_type(read), self._graph
        if _ASK_NO_SERVER.fullmatch(kind):
            return False
        # The read's provider cannot be reached before what configures it exists.
        if graph.reach(graph.providers[read]) & wait.blocks:
            return not self._unknown_sources(read)
        if is_steady_read(kind) or (wait.kind == "module" and _CATALOGUES.fullmatch(kind)):
            # A project or a subscription is steady only once it is made, and Google's services once they are enabled.
            makers = (kind, "google_project")
            if not any(resource_type(block).startswith(makers) for block in graph.blocks_in(wait.blocks)):
                return False
        sources = self._unknown_sources(read)
        return not (self._is_by_id(read) or any(self._stands_for(source, read, wait) for source in sources))

    def _is_by_id(self, read: Resource) -> bool:
        """Whoever knows an id has seen the object made, unless the id is a name that a resource was given."""
        feeds = (feed for feed in self._workspace.flow.feeds(read, "id") if is_managed(feed.block))
        return all(map(self._is_computed, feeds)) and "id" in self._graph.declarations[read].arguments

    def _stands_for(self, source: Resource, read: Resource, wait: Wait) -> bool:
        """Whether waiting for this source is as good as the wait: it is the very object, or comes after the target."""
        if wait.kind == "module" and is_within(source, wait.holder):
            # The target cannot know what is generated after it. A terraform_data only passes on what it was given.
            return resource_type(source) != "terraform_data"
        if wait.kind == "condition" or source == wait.target or self._graph.waits_for(source, wait.target):
            return True
        is_same_kind = resource_type(read) in (resource_type(source), f"{resource_type(source)}_auth")
        return is_same_kind and (wait.kind == "module" or is_within(source, wait.target))

    def _unknown_sources(self, read: Resource) -> list[Resource]:
        """The resources from which the read takes a value that only their creation gives."""
        flow = self._workspace.flow
        feeds = (feed for argument in flow.watched(read) for feed in flow.feeds(read, argument))
        return [feed.block for feed in feeds if is_managed(feed.block) and self._is_computed(feed)]

    def _is_computed(self, feed: Feed) -> bool:
        block, attribute = feed.block, feed.attribute
        if not attribute or attribute in self._graph.declarations[block].arguments:
            return False
        schema = schema_of(resource_type(block))
        field = schema.fields.get(attribute) if schema else None
        return field is None or (field.computed and field.default is None and not field.inherits)
