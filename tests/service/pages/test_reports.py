import re

import pytest
from msgspec import structs

import tfknot
from tests.service.pages.site import IDENTITY, NETWORK
from tests.workers import samples
from tfknot.model import Diagnostic, Ignore
from tfknot.report import Fix, IgnoredFinding
from tfknot_service.demo import repository
from tfknot_service.demo.files import DemoResource, state
from tfknot_workers import db
from tfknot_workers.db import queries


def what_if(site, key, action, address):
    return site.post(site.path(key) + "/what-if", data={"action": action, "address": address})


def shown(site, report):
    """The page of an analysis that ended with this report."""
    with site.context.database.write() as connection:
        db.analyses.add(connection, db.analyses.Request(id="a", created_at=0, request=b"{}"))
        db.analyses.finish(connection, "a", report, 0)
    return site.get("/analyses/a")


def test_a_harmless_what_if_says_so_before_the_standing_risk(site):
    page = what_if(site, repository.KEY, "update", "aws_iam_instance_profile.worker")
    order = ("CycleNo", "This change itself raises no finding", "Pre-existing findings", "would fail with Error: Cycle")
    assert re.search(".*".join(order), page.text)
    assert "article" not in [tag for tag, _ in page.elements]


def test_an_unknown_verdict_is_not_green_and_is_listed_as_unknown(site):
    page = what_if(site, "dns/terraform.tfstate", "update", "aws_route53_zone.this")
    assert "A cycle cannot be ruled out" in page.text and "notice good" not in page.all("p", "class")
    assert not re.search(r"\s--[a-z]", page.text)
    for path in ("/analyses", site.path("dns/terraform.tfstate")):
        assert "unknown What if you update aws_route53_zone.this" in site.get(path).text


def test_a_report_says_when_its_state_or_its_configuration_is_old(site):
    page = what_if(site, "eks/terraform.tfstate", "update", "kubernetes_namespace.apps")
    assert "the configuration of an earlier plan, made 2 months ago" in page.text
    assert "old state" not in page.text
    site.write("eks/terraform.tfstate", state("eks/terraform.tfstate", 41, [DemoResource("aws_eks_cluster.main")]))
    assert "old state: serial 40. The workspace is at serial 41" in site.get(page.response.url.path).text
    assert "the last one that could be read" in what_if(site, "legacy/terraform.tfstate", "destroy", "").text


def test_a_configuration_from_git_is_named_and_has_no_age(site):
    assert "Root module workers in acme/infra" in site.get(site.path(repository.KEY)).text
    assert queries.workspace(site.context.database, site.id(repository.KEY)).report.configuration_age_seconds is None
    assert "earlier plan" not in what_if(site, repository.KEY, "destroy", "").text


def test_a_state_with_its_configuration_is_predicted_with_its_gaps_first(open_site):
    source = f"""variable "name" {{}}
resource "aws_iam_role" "worker" {{
  name = var.name
  path = "/{samples.SECRET}/"
}}
resource "terraform_data" "each" {{ count = length(var.name) }}
"""
    files = {"artifact": ("prod.tfstate", repository.applied_state()), "config": ("iam.tf", source)}
    page = open_site(empty=True).post("/analyses", files=files)
    order = (
        "State prod.tfstate with the configuration iam.tf",
        "var.name has no value. Set it in a terraform.tfvars",
        "Outcomefails",
        "CycleYes",
        "Predicted actions 1 to replace, 1 to destroy",
        "iam.tf:2",
    )
    assert re.search(".*".join(order), page.text), page.text
    assert samples.SECRET not in page.response.text


def test_an_ignored_cycle_is_shown_with_its_reason_and_whom_a_fix_is_for(open_site):
    report = tfknot.analyze(samples.looping_plan())
    fix = Fix(kind="advice", summary="Drop `depends_on`.", for_authors_of="module.eks")
    finding = structs.replace(report.findings[0], fixes=(fix,))
    ignored = IgnoredFinding(finding=finding, ignore=Ignore("cycle", reason="Two steps", file="main.tf", line=3))
    page = shown(open_site(empty=True), structs.replace(report, findings=(), ignored=(ignored,)))
    assert "notice good" not in page.all("p", "class")
    assert "Ignored by main.tf:3. Reason: Two steps" in page.text
    assert "not in your code For the authors of module.eks: Drop depends_on." in page.text


def test_a_gap_keeps_an_empty_report_from_being_green(open_site):
    report = tfknot.analyze(samples.healthy()).with_diagnostics([Diagnostic.of("unset-variable", name="region")])
    page = shown(open_site(empty=True), report)
    assert "var.region" in page.text and "--var" not in page.text and "notice good" not in page.all("p", "class")


def test_a_state_alone_is_not_green_and_that_is_said_first(open_site):
    site = open_site(empty=True)
    site.write("app", samples.healthy())
    report = site.post("/analyses", files={"artifact": ("state", samples.healthy())})
    assert re.search("A state alone.*Instances.*No findings", report.text)
    for page in (report, site.get(site.path("app")), site.get("/")):
        assert not [kind for kind in page.all("p", "class") + page.all("span", "class") if "good" in kind]


def test_an_uploaded_plan_is_withdrawn_from_its_report(open_site):
    site = open_site(empty=True)
    site.write(NETWORK, samples.network())
    page = site.post("/analyses", data={"workspace": NETWORK}, files={"artifact": ("pr-7", samples.looping_plan())})
    assert "Plan pr-7" in page.text and queries.findings(site.context.database, rule="cycle")
    (withdraw,) = page.all("form", "action")
    page = site.post(withdraw)
    assert "pr-7 withdrawn" in page.text and not page.all("form", "action")
    assert not queries.findings(site.context.database, rule="cycle")


@pytest.mark.parametrize(
    ("addresses", "wrong", "message"),
    [
        (["aws_iam_role.this", ""], 0, "did you mean module.role.aws_iam_role.this?"),
        (["module.role", 'role["Service-1"].aws_iam_role.this'], 1, 'mean module.role["service-1"].aws_iam_role.this?'),
    ],
)
def test_a_wrong_what_if_stays_on_the_workspace_with_a_suggestion(site, addresses, wrong, message):
    form = {"action": ["update", "replace"], "address": addresses, "engine": "opentofu"}
    page = site.post(site.path(IDENTITY) + "/what-if", data=form)
    fields = [names for tag, names in page.elements if tag == "input"]
    assert (page.status, message in page.text, "Growth" in page.text) == (422, True, True)
    assert [field["value"] for field in fields] == [*addresses, "opentofu"]
    assert [n for n, field in enumerate(fields) if "aria-invalid" in field] == [wrong]
    assert [names["value"] for _, names in page.elements if "selected" in names][-2:] == form["action"]
