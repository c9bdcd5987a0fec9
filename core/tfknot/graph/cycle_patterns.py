"""The known kinds of cycle, in plain words."""

from typing import NamedTuple


class Pattern(NamedTuple):
    """A known kind of cycle, with an explanation and advice for the user."""

    name: str
    explanation: str
    advice: str


CREATE_BEFORE_DESTROY = Pattern(
    "create-before-destroy-mismatch",
    "A resource with create_before_destroy is destroyed at the end of the apply. One of its dependencies lacks "
    "create_before_destroy, so that is destroyed at the start. But a dependency cannot be destroyed before the "
    "resource that uses it.",
    "Apply the removal and the replacement separately, or set create_before_destroy on the dependency too.",
)
MUTUAL = Pattern(
    "mutual-dependencies",
    "The resources being destroyed depend on each other. Dependencies stored in the state count as well as those in "
    "the configuration, so after you reverse a dependency, both directions count until the next apply.",
    "First apply only the reversed dependency, with nothing replaced or removed. Then apply the rest.",
)
PROVIDER = Pattern(
    "provider-waits-on-change",
    "Destroying a resource needs its provider. That provider is configured from another resource, which is changing, "
    "and that change waits until the first resource is destroyed.",
    "Leave the resource that configures the provider unchanged in the apply that removes the provider's objects.",
)
CHECK = Pattern(
    "check-block",
    "A check block's data source is read after all changing resources, but one of those waits for the check's module.",
    "Move the check block to the root module. Or stop waiting for its whole module: drop the depends_on, or name one "
    "output instead of the module.",
)
ACTION = Pattern(
    "action-trigger",
    "An action on a before_ event must finish before any part of its resource's change, including the destroy. One "
    "on an after_ event waits for the whole change. Here another dependency needs the opposite order.",
    "Trigger the action on an after_ event, or from a separate terraform_data resource that nothing depends on.",
)
DESTROY_PROVISIONER = Pattern(
    "destroy-provisioner",
    "A destroy-time provisioner refers to something that can only change after the provisioner has run.",
    "Copy the value into the resource's own arguments, such as triggers, and read it through self.",
)
CONFIGURATION = Pattern(
    "configuration",
    "References in the configuration form a cycle. A reference to any part of a resource, local, variable or output "
    "depends on all of it.",
    "Drop one of the references, or move it to a separate resource or local.",
)
MISSING_OUTPUT = Pattern(
    "missing-output",
    "A reference names an output that its module does not have. The reference then depends on the whole module, so "
    "the error is a cycle and not the wrong name.",
    "Name an output that exists.",
)
SELF_REFERENCE = Pattern(
    "self-reference",
    "A resource with several instances refers to itself by name, so that each instance waits for the others.",
    "In a provisioner or its connection, use self instead of the resource's name.",
)

# What a log alone suggests. It shows less than the files do, so these cover more causes.
WHOLE_MODULE = CONFIGURATION._replace(
    explanation=(
        "Something depends on a whole module, shown as (close) in the log, while that module takes a value from it."
    ),
    advice=(
        "Find what waits for the whole module: a depends_on, a reference with no output's name, a computed index such "
        "as module.m[each.key], or an output that does not exist. Name one existing output instead, by a literal key."
    ),
)
PROVIDER_NEEDS_ITSELF = CONFIGURATION._replace(
    explanation="A provider is configured from a data source or a resource that needs that same provider.",
    advice=(
        "Give that data source or resource a provider alias of its own, which does not use the value, or pass the "
        "value in as a variable."
    ),
)
OWN_INSTANCES = SELF_REFERENCE._replace(
    advice=(
        "Find where the resource refers to itself. If one instance needs another, such as its parent, give each "
        "level a resource of its own. If it means the same instance, in a provisioner or a connection, write self."
    )
)
PROVIDER_IN_DESTROY = PROVIDER._replace(
    explanation=(
        "Nothing in the cycle is created or updated, so this is likely a destroy. A provider is configured from a "
        "resource that is being destroyed, and is still needed to destroy its own objects."
    ),
    advice="Destroy the provider's objects first, with -target, and then the rest.",
)
RESOURCES_ALONE = CONFIGURATION._replace(
    explanation=(
        "Either these resources refer to each other, or the run was a destroy and the dependencies that the state "
        "stores for them point both ways."
    ),
    advice=(
        "If `validate` fails too, drop one of the references or move it to a separate resource. If only the destroy "
        "fails, first apply the configuration as it is, which rewrites the stored dependencies."
    ),
)

ORDER_WARNING = (
    "Whether the cycle appears is random, separately in plan and in apply, so a clean plan can still fail in apply."
)
