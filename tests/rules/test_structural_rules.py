"""Small cases for the rules about structure. Each expectation about a cycle is what the real engines did."""

import pytest

import tfknot
from tests.support.builders import configuration, provider, resource, state
from tests.support.cases import case, findings


def provisioned(repetition, *references):
    command = " ".join(f"${{{reference}.id}}" for reference in references)
    return f'{repetition}\n provisioner "local-exec" {{ command = "echo {command}" }}'


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        (provisioned("count = 3", "x_y.a[count.index]"), ["[0]", "[1]"]),
        (provisioned("count = 3", "x_y.a[1]", "x_y.a[2]"), ["[1]", "[2]"]),
        (provisioned('for_each = toset(["p", "q"])', "x_y.a[each.key]"), ['["p"]', '["q"]']),
        (provisioned("for_each = { p = 1, q = 2 }", "x_y.a[each.key]"), ['["p"]', '["q"]']),
        ("count = 2\n depends_on = [x_y.a]", ["[0]", "[1]"]),
        (provisioned("count = 3", "x_y.a[0]"), []),
        (provisioned("count = 1", "x_y.a[count.index]"), []),
        (provisioned("count = 3", "self"), []),
    ],
)
def test_instances_that_name_their_own_block_wait_for_each_other(body, keys):
    report = tfknot.analyze(configuration(f'resource "x_y" "a" {{\n{body}\n}}'))
    nodes = [link.source for finding in findings(report, "cycle") for link in finding.loop]
    assert sorted(nodes) == [f"x_y.a{key}" for key in keys]


def test_a_count_cut_to_one_still_waits_for_the_instance_that_it_removes():
    """Terraform 1.5.7 and 1.15.5 and OpenTofu 1.11.5 print `Cycle: x_y.a[1] (orphan), x_y.a[0]`."""
    main = f'resource "x_y" "a" {{\n{provisioned("count = 1", "x_y.a[count.index]")}\n}}'
    assert findings(tfknot.analyze(state(resource("x_y.a", keys=[0, 1])), config=configuration(main)), "cycle")
    assert not findings(tfknot.analyze(state(resource("x_y.a", keys=[0])), config=configuration(main)), "cycle")


@pytest.mark.parametrize(
    ("engine", "marks"),
    [("terraform@1.15.5", ["expand"]), ("opentofu@1.11.5", ["expand, reference", "expand, input"])],
)
def test_a_variable_in_a_loop_is_spelled_as_the_engine_prints_it(engine, marks):
    looped = configuration(
        'module "m" {\n source = "./m"\n given = module.m.id\n}',
        m='variable "given" {}\nresource "x_y" "a" { v = var.given }\noutput "id" { value = x_y.a.id }',
    )
    (finding,) = tfknot.analyze(looped, engine=engine).findings
    nodes = [link.source for link in finding.loop]
    assert [node for node in nodes if ".var." in node] == [f"module.m.var.given ({mark})" for mark in marks]
    assert [link.target for link in finding.loop] == [*nodes[1:], nodes[0]]
    assert tfknot.explain(f"Error: Cycle: {', '.join(nodes)}", config=looped, engine=engine).findings == (finding,)


CLUSTER = """
    resource "aws_iam_role" "admin" {}
    resource "aws_eks_cluster" "main" { count = 1 }
    locals { host = one(aws_eks_cluster.main[*].endpoint) }
    provider "kubernetes" {
      %s
      host = local.host
    }
    resource "kubernetes_namespace" "app" {}
"""


def test_of_a_providers_sources_the_cluster_is_named_first():
    report = tfknot.analyze(configuration(CLUSTER % "exec { args = [aws_iam_role.admin.arn] }"))
    (finding,) = findings(report, "provider-on-resource")
    assert finding.addresses == (provider("kubernetes"), "aws_eks_cluster.main", "aws_iam_role.admin")
    assert [link.source for link in finding.chain] == ["aws_eks_cluster.main", "local.host"]


@pytest.mark.parametrize(("in_use", "raised"), [(True, False), (False, True)])
def test_a_source_without_instances_counts_only_while_its_provider_is_new(in_use, raised):
    objects = [resource("aws_iam_role.admin", using=provider("aws"))]
    objects += [resource("kubernetes_namespace.app", using=provider("kubernetes"))] if in_use else []
    report = tfknot.analyze(state(*objects), config=configuration(CLUSTER % ""))
    assert bool(findings(report, "provider-on-resource")) == raised


def test_a_provider_on_a_cluster_threatens_no_cycle_where_no_change_gives_one():
    cluster = resource("aws_eks_cluster.main", keys=[0], using=provider("aws"))
    namespace = resource("kubernetes_namespace.app", ["aws_eks_cluster.main"], using=provider("kubernetes"))
    (finding,) = tfknot.analyze(state(cluster, namespace), config=configuration(CLUSTER % "")).findings
    assert finding.rule == "provider-on-resource"
    assert finding.why.startswith("No change that was tried gives a cycle")


def test_a_reversal_across_providers_is_not_said_to_fail():
    report = tfknot.analyze(case("cycles/ok-reversed-dependency-across-providers") / "after.tfplan")
    (finding,) = findings(report, "stale-dependency")
    assert "left to chance" in finding.why


def test_a_flag_on_only_some_instances_asks_for_one_more_apply():
    partly = resource("x_y.a", keys=[0, 1])
    partly["instances"][0]["create_before_destroy"] = True
    (finding,) = findings(tfknot.analyze(state(partly, resource("x_y.b", ["x_y.a"], flagged=True))), "stale-dependency")
    assert finding.summary.endswith("on some instances.")
    assert "the configuration once more" in finding.fixes[0].summary
