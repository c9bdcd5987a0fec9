import pytest

from tests.support.builders import configuration
from tests.support.linked_states import link
from tfknot.report.links import OutputRemovals
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject

CRITICAL, WARNING = [("broken-remote-state", "critical")], [("broken-remote-state", "warning")]


def taking(output):
    reader = 'data "terraform_remote_state" "net" {}\n'
    return configuration(f"{reader}locals {{ a = data.terraform_remote_state.net.outputs.{output} }}").configuration


def found(**fields):
    return [(finding.rule, finding.severity) for finding in judge_links(FleetSubject(**fields))]


def test_a_state_that_is_gone_is_critical():
    assert found(reads=[link(status="gone")]) == CRITICAL


@pytest.mark.parametrize(("taken", "expected"), [("vpc", CRITICAL), ("zone", []), (None, WARNING)])
def test_a_lost_output_counts_as_far_as_it_is_known_to_be_used(taken, expected):
    used = taking(taken) if taken else None
    assert found(reads=[link(status="broken", missing=("vpc",))], configuration=used) == expected
    in_plan = found(
        removals=OutputRemovals(outputs_left=("zone",)),
        readers=[link(outputs=("vpc", "zone"))],
        reader_configurations={"app": used} if used else {},
    )
    assert in_plan == expected


def test_a_lost_output_is_placed_where_it_is_read():
    text = """data "terraform_remote_state" "net" {}
locals {
  net = data.terraform_remote_state.net.outputs
  a = [
    local.net.zone,
    local.net.vpc,
  ]
  b = lookup(data.terraform_remote_state.net.outputs, "vpc")
}"""
    subject = FleetSubject(
        reads=[link(status="broken", missing=("vpc",))], configuration=configuration(text).configuration
    )
    [finding] = judge_links(subject)
    assert [(each.file, each.line) for each in finding.locations] == [("main.tf", 6), ("main.tf", 8)]
