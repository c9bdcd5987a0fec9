"""The three planners, asked directly."""

from dataclasses import replace

import pytest

import tfknot
from tests.support.builders import provider, resource, state
from tests.support.cases import case
from tests.support.predicting import block, data, files
from tfknot.addrs import parse_address
from tfknot.engine import Engine
from tfknot.fixes.verifier import actions_of
from tfknot.graph.changes.whatif import what_if_of
from tfknot.planning.edits.ordering import DropListed, SetCreateBeforeDestroy
from tfknot.planning.inputs import open_inputs
from tfknot.planning.planner import CannotPlanError, PlanBudget, SavedPlanner, StructuralPlanner
from tfknot.planning.predicting import PredictingPlanner
from tfknot.planning.scenario import Scenario

A, B, C = (f"terraform_data.{name}" for name in "abc")
STATE = state(data("a"), data("b", trigger="id-a", depends=[A]), data("c", depends=[A]))
MAIN = block("a") + block("b", f"triggers_replace = {A}.id") + block("c", f"depends_on = [{A}]")
AS_IT_IS = Scenario()
REPLACE_A = Scenario(what_ifs=(what_if_of("replace", A),))
DROP_DEPENDS_ON = (DropListed(C, frozenset([A])),)
CYCLE = case("cycles/cbd-dependent-removed-base-replaced")


def predicting(scenario=AS_IT_IS):
    return open_inputs(STATE, files(MAIN)).planner(scenario)


def structural():
    return open_inputs(STATE, files(MAIN), age=60).planner(REPLACE_A)


def saved():
    return open_inputs(CYCLE / "after.tfplan", None).planner(Scenario())


def changing(result):
    in_doubt = {item.block for item in result.resource_changes if item.alternatives}
    return in_doubt | {name for name, _, _ in actions_of(result)}


def only(*names):
    return tuple(map(parse_address, names))


def test_the_inputs_decide_the_kind_of_planner():
    kinds = [type(planner()) for planner in (predicting, structural, saved)]
    assert kinds == [PredictingPlanner, StructuralPlanner, SavedPlanner]


@pytest.mark.parametrize("planner", [predicting, structural])
def test_a_replacement_reaches_what_takes_its_value(planner):
    assert changing(planner().plan(REPLACE_A)) == {A, B}


def test_only_a_planner_with_values_predicts():
    assert changing(predicting().predict(REPLACE_A)) == {A, B}
    assert structural().predict(REPLACE_A) is None


def test_a_saved_plan_answers_only_for_its_own_changes():
    planner = saved()
    assert planner.plan(Scenario()).cycle == "yes"
    assert planner.try_plan(Scenario(destroy=True)) is None
    with pytest.raises(CannotPlanError):
        planner.plan(REPLACE_A)


@pytest.mark.parametrize("planner", [predicting, structural])
def test_the_second_apply_does_what_a_target_left(planner):
    steps = planner().plan_in_turn([replace(REPLACE_A, targets=only(A)), Scenario()])
    assert list(map(changing, steps)) == [{A}, {B}]


def test_nothing_is_left_after_a_whole_apply():
    planner = predicting()
    later = planner.after(planner.plan(REPLACE_A))
    assert changing(later.plan(Scenario())) == set()


@pytest.mark.parametrize("age", [None, 60])
def test_an_apply_stores_that_an_object_is_never_destroyed(age):
    main = block("a", "lifecycle {\ndestroy = false\n}")
    inputs = open_inputs(state(data("a")), files(main), age=age, engine=Engine.parse("opentofu@1.12.0"))
    scenario = Scenario(what_ifs=(what_if_of("update", A),)) if age else AS_IT_IS
    planner = inputs.planner(scenario)
    (stored,) = planner.after(planner.plan(scenario)).plan(scenario).evidence.before_refresh.state.objects
    assert stored.skip_destroy


@pytest.mark.parametrize("planner", [predicting, structural])
@pytest.mark.parametrize("edits", [DROP_DEPENDS_ON, (SetCreateBeforeDestroy((B,), True),)])
def test_an_edit_keeps_the_targets_and_the_engine(planner, edits):
    engine = Engine.parse("opentofu@1.11.5")
    result = planner().plan(replace(REPLACE_A, edits=edits, targets=only(A), engine=engine))
    assert (changing(result), result.workspace.engine) == ({A}, engine)


def test_the_base_is_never_planned_with_part_of_the_scenario_ignored():
    planner = open_inputs(STATE, files(MAIN), base=files(MAIN)).planner(Scenario())
    assert changing(planner.plan(Scenario(base=True))) == set()
    assert planner.try_plan(replace(REPLACE_A, base=True)) is None


def test_a_removal_has_the_same_verdict_whether_it_is_asked_first_or_later():
    stored = state(resource("null_resource.a", module="module.m", using=f"module.m.{provider()}"))
    module = 'provider "null" {}\nresource "null_resource" "a" {}'
    inputs = open_inputs(stored, files({"main.tf": 'module "m" { source = "./m" }', "m/main.tf": module}))
    removal = Scenario(what_ifs=(what_if_of("remove", "module.m"),))
    assert inputs.planner(removal).plan(removal).cycle == inputs.planner(AS_IT_IS).plan(removal).cycle


def test_a_spent_budget_stops_new_predictions_but_keeps_the_old():
    inputs = open_inputs(STATE, files(MAIN))
    planner = PredictingPlanner(inputs.predictor, budget=PlanBudget(1))
    result = planner.plan(REPLACE_A)
    assert planner.try_plan(Scenario(destroy=True)) is None
    assert planner.plan(REPLACE_A) is result
    assert changing(planner.plan(replace(REPLACE_A, targets=only(A)))) == {A}


@pytest.mark.parametrize(
    "argument",
    [
        {"engine": "opentofu@1.11.5"},
        {"config": files(MAIN)},
        {"base": files(MAIN)},
        {"workspace": "prod"},
        {"variables": tfknot.Variables(assignments=("a=1",))},
        {"config_age_seconds": 0},
    ],
    ids=lambda argument: next(iter(argument)),
)
def test_analyze_refuses_what_a_predictor_has_settled(argument):
    with pytest.raises(tfknot.InputError, match=next(iter(argument))):
        tfknot.analyze(tfknot.Predictor(STATE, files(MAIN)), **argument)


def test_analyze_asks_a_predictor_a_what_if():
    assert tfknot.analyze(tfknot.Predictor(STATE, files(MAIN)), replace=[A]).change.instances == 2


def test_a_predictor_can_be_analysed_under_its_own_limits():
    limits = tfknot.Limits(size=10**6)
    assert tfknot.analyze(tfknot.Predictor(STATE, files(MAIN), limits=limits), limits=limits).change.cycle == "no"


@pytest.mark.parametrize("call", [tfknot.predict, tfknot.Predictor, tfknot.analyze])
def test_a_misspelt_option_is_refused(call):
    with pytest.raises(TypeError, match="work_space"):
        call(STATE, config=files(MAIN), work_space="prod")
