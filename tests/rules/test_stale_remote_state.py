import pytest

from tests.support.builders import configuration
from tests.support.linked_states import link
from tfknot.rules.registry import judge_links
from tfknot.rules.rule import FleetSubject


def taking(output):
    reader = 'data "terraform_remote_state" "net" {}\n'
    return configuration(f"{reader}locals {{ a = data.terraform_remote_state.net.outputs.{output} }}").configuration


def found(**fields):
    return [(finding.rule, finding.severity) for finding in judge_links(FleetSubject(**fields))]


@pytest.mark.parametrize(("taken", "expected"), [("vpc", [("stale-remote-state", "warning")]), ("zone", [])])
def test_a_changed_output_counts_only_if_it_is_used(taken, expected):
    assert found(reads=[link(status="stale", changed=("vpc",))], configuration=taking(taken)) == expected


def test_a_workspace_may_read_its_own_last_outputs():
    assert found(reads=[link("net", "net", status="stale", changed=("vpc",))]) == []
