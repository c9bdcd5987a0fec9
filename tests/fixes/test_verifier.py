"""A fix is marked as simulated only if it was planned and passed its test."""

from dataclasses import replace

import pytest

from tests.support.builders import state
from tests.support.cases import case
from tests.support.predicting import block, data, files
from tfknot.addrs import parse_address
from tfknot.fixes.verifier import Candidate, Verifier, actions_of, if_all_pass, passes
from tfknot.graph.changes.whatif import what_if_of
from tfknot.planning.edits.ordering import DropListed
from tfknot.planning.inputs import open_inputs
from tfknot.planning.scenario import Scenario

A, B = "terraform_data.a", "terraform_data.b"
STATE = state(data("a"), data("b", trigger="id-a", depends=[A]))
MAIN = block("a") + block("b", f"triggers_replace = {A}.id", f"depends_on = [{A}]")
AS_IT_IS = Scenario()
REPLACE_A = Scenario(what_ifs=(what_if_of("replace", A),))
EDIT = Candidate("edit", "Drop it.", edits=[DropListed(B, frozenset([A]))], test=if_all_pass("It works."))


def verifier_of(source, config=None, scenario=AS_IT_IS, *, patches=False):
    planner = open_inputs(source, config).planner(scenario)
    return Verifier(planner, planner.plan(scenario), planner.editor if patches else None)


@pytest.fixture
def verifier():
    return verifier_of(STATE, files(MAIN), REPLACE_A)


def test_a_candidate_that_passes_is_simulated(verifier):
    fix = verifier.verify(EDIT)
    assert (fix.simulated, fix.effect, bool(fix.patch)) == (True, "It works.", False)


def test_a_candidate_that_leaves_the_cycle_is_dropped():
    verifier = verifier_of(case("cycles/cbd-dependent-removed-base-replaced") / "after.tfplan")
    assert verifier.working([Candidate("retry", "Again.", steps=[Scenario()], test=if_all_pass("It works."))]) == []


@pytest.mark.parametrize(
    "candidate",
    [replace(EDIT, test=None), replace(EDIT, edits=[]), replace(EDIT, edits=None, steps=[Scenario(base=True)])],
    ids=["no test", "nothing to plan", "no base to plan"],
)
def test_what_cannot_be_tried_is_not_simulated(verifier, candidate):
    assert verifier.verify(candidate).simulated is False
    assert verifier.verify(replace(candidate, needs_proof=True)) is None


def test_each_step_starts_from_the_one_before():
    seen = []

    def changed(result):
        seen.extend(name for name, _, _ in actions_of(result))
        return " then ".join(seen)

    steps = [Scenario(targets=(parse_address(A),)), Scenario()]
    verifier = verifier_of(state(), files(MAIN))
    assert verifier.verify(Candidate("steps", "In two.", steps=steps, test=changed)).effect == f"{A} then {B}"


def test_a_patch_is_written_where_one_was_asked_for(tmp_path):
    (tmp_path / "main.tf").write_text(MAIN)
    assert f"-depends_on = [{A}]" in verifier_of(STATE, tmp_path, REPLACE_A, patches=True).verify(EDIT).patch


@pytest.mark.parametrize("name", ["cbd-added-while-dependency-removed", "module-upgrade-inherited-flag-not-stored"])
def test_a_cycle_that_plan_json_cannot_confirm_does_not_pass(name):
    assert not passes(verifier_of(case(f"cycles/{name}") / "after.plan.json").result)


def test_the_steps_of_a_fix_share_one_parse_of_its_edits(verifier):
    first, second = verifier.planner.plan_in_turn([replace(REPLACE_A, edits=tuple(EDIT.edits))] * 2)
    assert first.workspace.graph.configuration.modules[""] is second.workspace.graph.configuration.modules[""]
