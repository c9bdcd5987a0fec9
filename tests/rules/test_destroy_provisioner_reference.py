import tfknot
from tests.support.cases import each, findings


def analyze_after(case):
    if case.has("after.tfplan"):
        return tfknot.analyze(case / "after.tfplan")
    return tfknot.analyze(case / "terraform.tfstate", config=case / "after", destroy="-destroy" in case["args"])


@each("cycles", lambda case: "destroy-provisioner" in case.folder.name)
def test_destroy_provisioners_may_only_refer_to_themselves(case):
    raised = findings(analyze_after(case), "destroy-provisioner-reference")
    assert bool(raised) == (case["outcome"] == "cycle")
