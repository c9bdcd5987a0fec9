"""Which blocks have no instances, so that no warning is about them."""

from tfknot.formats.addresses import split_block
from tfknot.formats.model import Block
from tfknot.rules.rule import Subject


def switched_off(subject: Subject) -> set[Block]:
    """Those that surely have none, now and after the change."""
    workspace, graph = subject.workspace, subject.workspace.graph
    plan = subject.proposal.plan if subject.proposal else None
    is_whole = plan is not None and plan.mode == "normal" and not (plan.errored or plan.targets)
    candidates = graph.blocks if is_whole or workspace.outdated else graph.configuration.evaluation.switched_off
    present = {item.block for item in (*workspace.state.objects, *subject.ahead.state.objects)}
    present.update(item.block for item in (plan.changes if plan else ()))
    # No state or plan holds an ephemeral resource.
    return {
        block for block in candidates if block not in present and not split_block(block)[1].startswith("ephemeral.")
    }
