import pytest

import tfknot
from tests.support.builders import configuration, provider, resource, state, zipped
from tests.support.cases import each, findings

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


@each("cycles", lambda case: "provider-from" in case.folder.name or "provider-via" in case.folder.name)
def test_providers_on_resources_are_traced_to_their_source(case):
    (finding,) = findings(tfknot.analyze(case / "before.tfplan"), "provider-on-resource")
    assert "tls.inner" in finding.summary
    assert "fail with a cycle" in finding.why
    assert finding.chain[0].source.endswith(("cluster", "control_plane"))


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
    assert finding.why.startswith("tfknot found no change that causes a cycle")


@pytest.mark.parametrize(("clusters", "releases", "is_raised"), [(1, 1, True), (0, 1, False), (1, 0, False)])
@pytest.mark.parametrize("stored", [None, state()])
def test_a_provider_counts_only_if_its_source_and_a_user_are_on(clusters, releases, is_raised, stored):
    main = f"""
        resource "aws_eks_cluster" "main" {{ count = {clusters} }}
        provider "helm" {{ host = one(aws_eks_cluster.main[*].endpoint) }}
        module "apps" {{
          source = "./apps"
          count  = {releases}
        }}
    """
    config = zipped({"main.tf": main, "apps/main.tf": 'resource "helm_release" "app" {}'})
    report = tfknot.analyze(stored, config=config) if stored else tfknot.analyze(config)
    assert bool(findings(report, "provider-on-resource")) == is_raised
