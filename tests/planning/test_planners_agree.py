"""The prediction has a state's values. The service's what-ifs and the staged fixes have none. They must agree."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfknot
from tests.support.builders import state, with_deposed
from tests.support.predicting import actions, block, data, files
from tfknot.addrs import parse_address
from tfknot.graph.changes.change_set import from_plan
from tfknot.graph.changes.staging import split
from tfknot.planning.evidence import gather
from tfknot.planning.inputs import open_inputs
from tfknot.planning.scenario import Scenario

KEYS = ("a", "b", "c")
EACH = f"for_each = toset({json.dumps(KEYS)})"
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def without_values(stored, main, **asked):
    return tfknot.analyze(state(*stored), config=tfknot.read(files(main)), **asked)


def moved(old, new):
    return f"moved {{\nfrom = terraform_data.{old}\nto = terraform_data.{new}\n}}\n"


class Drawn(NamedTuple):
    main: dict[str, str]
    stored: list[dict]
    addresses: list[str]
    """Of the instances that the configuration has."""


@st.composite
def workspaces(draw, trigger=""):
    """Resources and module calls with three instances each. An instance is replaced if an id that it reads is new."""
    inner = block("in", "triggers_replace = substr(var.given, 0, 0)")
    inner += 'variable "given" {}\noutput "id" { value = terraform_data.in.id }\n'
    main, stored, addresses, sources = "", [], [], {}
    for number in range(draw(st.integers(2, 5))):
        name, repetition, reads, depends = f"r{number}", EACH, ['"none"'], set()
        for source in draw(st.lists(st.sampled_from(list(sources)), max_size=2)) if sources else ():
            ids = f"local.{source.partition('.')[2]}"
            forms = [f"{source}[each.key].id", f'{source}["a"].id', f"{ids}[each.key]", f"jsonencode({ids})"]
            if repetition == EACH and not reads[1:]:
                forms += [f"{source}[each.value].id", source, ids]
            read = draw(st.sampled_from(forms))
            if read in (source, ids):
                repetition, read = f"for_each = {read}", "each.value.id" if read == source else "each.value"
            reads.append(read)
            depends |= sources[source]
        value = f'join("", [{", ".join(reads)}])'
        options = {"trigger": trigger, "depends": sorted(depends)}
        if draw(st.booleans()):
            source = f"module.{name}"
            main += f'module "{name}" {{\nsource = "./m"\n{repetition}\ngiven = {value}\n}}\n'
            stored += [data("in", module=f'{source}["{key}"]', **options) for key in KEYS]
            addresses += [f'{source}["{key}"].terraform_data.in' for key in KEYS]
            sources[source] = {f"{source}.terraform_data.in", *depends}
        else:
            source, first = f"terraform_data.{name}", str(draw(st.booleans())).lower()
            lifecycle = f"lifecycle {{ create_before_destroy = {first} }}"
            main += block(name, repetition, f"triggers_replace = substr({value}, 0, 0)", lifecycle)
            if draw(st.booleans()):
                stored.append(data(name, keys=KEYS, **options))
            else:
                stored += [data(name, keys=["c"], **options), data(f"old{number}", keys=[0, 1], **options)]
                main += moved(f"old{number}[0]", f'{name}["b"]') + moved(f"old{number}[1]", f'{name}["a"]')
            addresses += [f'{source}["{key}"]' for key in KEYS]
            sources[source] = {source, *depends}
        main += f"locals {{ {name} = {{ for key, item in {source} : key => item.id }} }}\n"
    if draw(st.booleans()):
        stored.append(data("orphan", depends=sorted(sources[source])))
    if draw(st.booleans()):
        stored[0] = with_deposed(stored[0])
    return Drawn({"main.tf": main, "m/main.tf": inner}, stored, addresses)


@seeded
@given(workspaces(), st.data())
def test_a_replacement_changes_the_same_instances_with_and_without_values(drawn, chooser):
    asked = chooser.draw(st.lists(st.sampled_from(drawn.addresses), min_size=1, max_size=2, unique=True))
    predicted = tfknot.analyze(state(*drawn.stored), config=files(drawn.main), replace=asked).change
    structural = without_values(drawn.stored, drawn.main, replace=asked).change
    told = [sorted((item.address, item.action) for item in change.actions) for change in (predicted, structural)]
    assert told[0] == told[1]
    assert predicted.destroy_edges == structural.destroy_edges
    assert predicted.cycle == structural.cycle


@seeded
@given(workspaces(trigger="old"), st.sampled_from(["terraform@1.5.7", "terraform@1.15.5"]), st.booleans(), st.data())
def test_a_target_picks_from_a_whole_plan_what_a_targeted_prediction_holds(drawn, engine, destroy, chooser):
    in_modules = [item for item in drawn.stored if item["module"]][:1]
    removed = [item | {"module": item["module"].replace('"a"', '"removed"')} for item in in_modules]
    left = [item | {"name": "left"} for item in in_modules]
    inputs = open_inputs(state(*drawn.stored, *removed, *left), files(drawn.main), engine=engine)
    choices = [*drawn.addresses, *(address.partition("[")[0] for address in drawn.addresses), "terraform_data.orphan"]
    targets = [parse_address(each) for each in chooser.draw(st.lists(st.sampled_from(choices), min_size=1, max_size=3))]

    def planned(scenario):
        evidence = gather(inputs.predictor.predict(scenario), is_proposed=True)
        return evidence.workspace, from_plan(evidence.plan, evidence.workspace.state, evidence.workspace.graph)

    def by_instance(changes):
        return {
            (item.block, item.module, key, item.action, item.deposed) for item in changes.planned for key in item.keys
        }

    staged, _ = split(*planned(Scenario(destroy=destroy)), targets)
    assert by_instance(staged) == by_instance(planned(Scenario(destroy=destroy, targets=tuple(targets)))[1])


@pytest.mark.parametrize("name", ["b", "c"])
def test_instances_that_move_to_different_resources_are_each_found_there(name):
    main = block("b") + block("c") + moved('a["x"]', "b") + moved('a["y"]', "c")
    report = without_values([data("a", keys="xy")], main, replace=[f"terraform_data.{name}"])
    assert actions(report) == {name: "delete-create"}


def test_a_configuration_that_is_older_than_the_state_implies_no_move():
    report = without_values([data("a", keys=[0])], block("a"), replace=["terraform_data.a[0]"], config_age_seconds=60)
    assert actions(report) == {"a[0]": "delete-create"}


@pytest.mark.parametrize("age", [None, 60])
def test_replacing_one_of_thousands_changes_only_the_instance_that_reads_it(age):
    keys, repetition = ["a", *map(str, range(2999))], "for_each = var.names"
    main = 'variable "names" { type = set(string) }\n' + block("user", repetition)
    main += block("key", repetition, "input = terraform_data.user[each.key].id")
    stored = [data("user", keys=keys), data("key", keys=keys, depends=["terraform_data.user"])]
    report = without_values(stored, main, replace=['terraform_data.user["a"]'], config_age_seconds=age)
    assert actions(report) == {'user["a"]': "delete-create", 'key["a"]': "update"}


@pytest.mark.parametrize(
    ("line", "followers"),
    [
        ("input = terraform_data.a[count.index].id", [1]),
        ("lifecycle { replace_triggered_by = [terraform_data.a[count.index]] }", [1]),
        ("input = terraform_data.a[0].id", []),
        ("input = terraform_data.a[1 - count.index].id", [0, 1]),
        ("input = [terraform_data.a[count.index].id, terraform_data.a[var.other].id]", [0, 1]),
        ("input = [for count in [{ index = 1 }] : terraform_data.a[count.index].id]", [0, 1]),
    ],
)
def test_only_an_index_that_is_surely_the_readers_own_narrows_a_what_if(line, followers):
    main = 'variable "other" {}\n' + block("a", "count = 2") + block("b", "count = 2", line)
    report = without_values([data("a", keys=[0, 1]), data("b", keys=[0, 1])], main, replace=["terraform_data.a[1]"])
    assert list(actions(report)) == ["a[1]", *(f"b[{key}]" for key in followers)]


def test_a_change_in_one_module_instance_reaches_the_others_through_the_root():
    inner = 'variable "v" {}\noutput "id" { value = terraform_data.a.id }\n' + block("a") + block("b", "input = var.v")
    main = 'module "m" {\nsource = "./m"\ncount = 2\nv = terraform_data.c.id\n}\n'
    main += block("c", "triggers_replace = module.m[0].id")
    stored = [data("c"), *(data(name, module=f"module.m[{key}]") for name in "ab" for key in (0, 1))]
    report = without_values(stored, {"main.tf": main, "m/main.tf": inner}, replace=["module.m[0].terraform_data.a"])
    assert set(actions(report)) == {"module.m[0].a", "c", "module.m[0].b", "module.m[1].b"}
