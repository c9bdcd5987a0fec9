"""`destroy-provisioner-reference`: a destroy-time provisioner refers to something other than itself."""

from collections.abc import Iterator

from tfknot.graph.apply.cycles import position
from tfknot.graph.cycle_patterns import DESTROY_PROVISIONER
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.rule import Rule, Subject
from tfknot.wording import listed


def find(subject: Subject) -> Iterator[Finding]:
    workspace = subject.workspace
    graph = workspace.graph
    for block in graph.blocks:
        references = {
            item.target: item
            for item in graph.references[block]
            if item.via == "destroy-provisioner" and item.target != block and item.target in graph.declarations
        }
        if not references or block in subject.explained:
            continue
        consequence = (
            (
                "Destroying it then waits for the new value, which can cause a cycle. Terraform 0.13 and later "
                "reject the reference."
            )
            if workspace.engine.behaviour.destroy_provisioners_refer
            else "Terraform 0.13 and later reject this; in 0.11 and 0.12 it can cause a cycle."
        )
        yield Finding(
            id=finding_id("destroy-provisioner-reference", block),
            rule="destroy-provisioner-reference",
            severity="warning",
            summary=f"A destroy-time provisioner of {block} refers to {listed(list(references))}.",
            why=consequence,
            addresses=(block, *references),
            fixes=(Fix(kind="advice", summary=DESTROY_PROVISIONER.advice, addresses=(block,)),),
            chain=tuple(
                Link(
                    source=target,
                    target=block,
                    reason=f"the provisioner or its connection refers to {target}",
                    origin=position(item),
                )
                for target, item in references.items()
            ),
        )


RULE = Rule(
    id="destroy-provisioner-reference",
    title="Destroy provisioner with a reference",
    scope="workspace",
    needs=("configuration",),
    find=find,
    yields_to=("plan-fails:destroy-provisioner-refers",),
)
