"""`destroy-provisioner-reference`: a destroy-time provisioner refers to something other than itself."""

from collections.abc import Iterator

from tfknot.graph.apply.cycles import position
from tfknot.graph.cycle_patterns import DESTROY_PROVISIONER
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.rule import Rule, Subject
from tfknot.wording import listed

_REFERS_TO = "the provisioner or its connection refers to"


def find(subject: Subject) -> Iterator[Finding]:
    graph = subject.workspace.graph
    why = "Terraform 0.13 and later reject this; in 0.11 and 0.12 it can cause a cycle."
    if subject.workspace.engine.behaviour.destroy_provisioners_refer:
        why = (
            "Destroying the resource then waits until that has been updated, which can cause a cycle. Terraform 0.13 "
            "and later reject the reference."
        )
    for block in graph.blocks:
        own = (item for item in graph.references[block] if item.via == "destroy-provisioner")
        references = {item.target: item for item in own if item.target != block and item.target in graph.declarations}
        if not references or block in subject.explained:
            continue
        chain = (
            Link(source=name, target=block, reason=f"{_REFERS_TO} {name}", origin=position(item))
            for name, item in references.items()
        )
        yield Finding(
            id=finding_id("destroy-provisioner-reference", block),
            rule="destroy-provisioner-reference",
            severity="warning",
            summary=f"A destroy-time provisioner of {block} refers to {listed(references)}.",
            why=why,
            addresses=(block, *references),
            fixes=(Fix(kind="advice", summary=DESTROY_PROVISIONER.advice, addresses=(block,)),),
            chain=tuple(chain),
        )


RULE = Rule(
    id="destroy-provisioner-reference",
    title="Destroy provisioner with a reference",
    scope="workspace",
    needs=("configuration",),
    find=find,
    yields_to=("plan-fails:destroy-provisioner-refers",),
)
