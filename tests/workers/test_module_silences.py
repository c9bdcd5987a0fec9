import pytest

from tests.workers.samples import SECRET, state
from tfknot.model import Artifact
from tfknot.readers.module_sources import cleaned_source, sources_holding
from tfknot_service.demo import files
from tfknot_service.demo.files import DemoResource
from tfknot_workers import db
from tfknot_workers.alerts import silences
from tfknot_workers.db import queries

MODULE = 'resource "aws_vpc" "main" {}\nresource "kubernetes_namespace" "app" {}\n'
MODULE += 'provider "kubernetes" {\n  host = aws_vpc.main.id\n}\n'


@pytest.mark.parametrize(
    ("source", "cleaned"),
    [
        ("terraform-aws-modules/eks/aws", "terraform-aws-modules/eks/aws"),
        ("registry.terraform.io/acme/eks/aws//modules/node", "acme/eks/aws//modules/node"),
        ("../modules/vpc", "../modules/vpc"),
        ("git::https://user:s3cret@github.com/acme/modules.git//vpc?ref=v1", "github.com/acme/modules//vpc"),
        ("git::https://user:s3/cr@et@github.com/acme/modules.git", "github.com/acme/modules"),
        ("git@github.com:acme/modules.git//vpc?sshkey=s3cret", "github.com/acme/modules//vpc"),
        ("git::ssh://git@git.test:2222/acme/modules.git?ref=vpc@1.0", "git.test:2222/acme/modules"),
        ("github.com/acme/modules?ref=vpc@1.0", "github.com/acme/modules"),
        ("s3::https://s3.amazonaws.com/b/vpc.zip?aws_access_key_secret=s3cret", "s3.amazonaws.com/b/vpc.zip"),
        ("https://dl.test/s3cret/acme/vpc.zip", "dl.test/vpc.zip"),
        ("git::https://user:s3cret?x@github.com/acme/modules.git", ""),
        ("git::https://s3cret#x@github.com/acme/modules.git", ""),
        ("git::https://${var.token}@github.com/${var.name}.git", ""),
    ],
)
def test_a_source_is_kept_without_what_could_be_a_credential(source, cleaned):
    assert (cleaned_source(source), cleaned_source(cleaned)) == (cleaned, cleaned)


def test_an_address_lies_in_every_module_above_it():
    sources = {"module.a": "outer", "module.a.module.b": "inner", "module.ab": "other"}
    assert sources_holding(['module.a["x.y"].module.b[0].aws_vpc.main', "aws_vpc.main"], sources) == ["inner", "outer"]


def test_a_silence_by_source_holds_in_every_workspace_whatever_the_call_is_named(watch):
    harness = watch()
    harness.run()
    pasted = f"git::https://me:{SECRET}@git.test/acme/cluster.git?ref=v3"
    silences.create(harness.context, silences.NewSilence(reason="upstream", module_source=pasted, duration_seconds=600))
    for name, source in (
        ("a", f"git::https://bot:{SECRET}@git.test/acme/cluster.git?ref=v1"),
        ("b", "git@git.test:acme/cluster.git//eks?ref=v2"),
        ("c", "git@git.test:acme/other.git"),
    ):
        resources = [
            DemoResource(f"module.{name}.aws_vpc.main"),
            DemoResource(f"module.{name}.kubernetes_namespace.app"),
        ]
        root = f'module "{name}" {{\n  source = "{source}"\n}}\n'
        harness.put(name, state(resources, lineage=name))
        harness.write(f"{name}.tfplan", files.plan(name, state(resources, lineage=name), {"": root, name: MODULE}))
    assert {each.workspace: each.silenced for each in queries.findings(harness.database)} == {
        "a": True,
        "b": True,
        "c": False,
    }
    assert [text.splitlines()[0] for text in harness.told()] == ["Warning: Provider built from a resource in c"]
    kept = [Artifact.from_bytes(row.configuration) for row in harness.rows(db.workspaces.table)]
    assert SECRET not in repr([kept, harness.rows(db.silences.table), harness.rows(db.findings.table)])
