"""The evaluator, against recorded answers of the engines, and on what no engine can referee."""

import gzip
import json

import pytest

from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.hcl.json_parser import parse_hcl_json
from tfknot.hcl.parser import parse_expression, parse_hcl
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.environment import Environment
from tfknot.lang.errors import OutOfReach
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Unknown, Unseen, UnseenCause, identical, unseen
from tfknot.options import Limits
from tools.lab.expressions import ENGINES, ERROR, RECORDED, ask_tfknot, compare, lab_scope

ANSWERS = json.loads(gzip.decompress(RECORDED.read_bytes()))
SMALL = Limits(expression_steps=100_000, value_size=1 << 20, string_length=1 << 18)


class Files:
    root = "/repository"

    def read(self, path):
        if path.startswith(".."):
            raise OutOfReach
        return b'${templatefile("self", {})}' if path == "self" else None


def scope_of(limits=Limits(), **locals_):
    """Variables are unseen, and resources unknown."""

    def resolve(address):
        if address[0] == "local":
            return locals_[address[1]]
        return unseen(UnseenCause("variable", address[1])) if address[0] == "var" else Unknown()

    return Scope(Environment(Engine(), Files(), limits), resolve)


def evaluate(text, scope=None, bindings=None):
    return (scope or scope_of()).evaluate(parse_expression(text, "main.tf", Limits()), bindings or {})


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engines_answers_are_given(engine):
    counts, differences = compare(engine, list(ANSWERS[engine]), list(ANSWERS[engine].values()))
    assert differences == []
    assert counts["agree"] > 0.98 * len(ANSWERS[engine])


def test_what_is_still_seen_when_inputs_are_hidden_is_right():
    engine = "terraform@1.15.5"
    scope = lab_scope(engine, hidden={"name", "port", "enabled", "zones", "ids", "tags", "rules"})
    asked = {text: answer for text, answer in ANSWERS[engine].items() if answer != ERROR and "later" not in text}
    # A hidden branch of a conditional has no type for the other one to be converted to.
    wrong = [text for text in asked if "?" not in text and ask_tfknot(scope, text) not in (None, asked[text])]
    assert wrong == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[for x in var.a : upper(x.name)]", '[ for item in var.a : upper(item["name"]) ]'),
        ("var.a[*].id", "[for each in var.a : each.id]"),
        ('"${var.a}-x-${var.b}"', 'format("%s-%s", join("-", [var.a, "x"]), var.b)'),
        ("merge(var.a, {x = 1}, {y = 2})", "merge({}, var.a, {y = 2, x = 1})"),
        ('var.a ? "same" : "same"', '"same"'),
        ("true && var.a", "var.a"),
        ('lookup(merge({a = var.a}, {b = 1}), "b")', "length([var.a])"),
        ("try({a = var.a}, {})", "{a = var.a}"),
        ('file("../outside")', 'file("../outside")'),
    ],
)
def test_a_refactor_over_unseen_values_cancels_out(before, after):
    assert identical(evaluate(before), evaluate(after))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[for x in var.a : x.name]", "[for x in var.a : x.id]"),
        ("[for x in var.a : [for y in var.a : x]]", "[for x in var.a : [for y in var.a : y]]"),
        ("{for k, v in var.a : k => v}", "{for k, v in var.a : k => v...}"),
        ("try(var.a.b, 1)", "try(var.a.b, 2)"),
        ("try([var.a.b], [1])", "try([var.a.b], [2])"),
        ("try(length([var.a.b]), 2)", "try(length([var.a.b]), 3)"),
        ("can(length([var.a.b]))", "true"),
        ("var.a ? 1 : 2", "var.a ? 2 : 1"),
        ("toset(var.a)", "var.a"),
        ("length(toset([var.a, var.b]))", "2"),
        ("plantimestamp()", "plantimestamp()"),
        ("file(var.a)", "file(var.a)"),
    ],
)
def test_a_change_over_unseen_values_does_not(before, after):
    assert not identical(evaluate(before), evaluate(after))


def test_what_is_not_understood_is_named():
    value = evaluate('[try(provider::time::rfc3339_parse("a"), 1), try(file("../key"), "")]')
    assert [{(cause.kind, cause.name) for cause in item.causes} for item in value] == [
        {("function", "provider::time::rfc3339_parse")},
        {("file", "file")},
    ]


def test_a_failing_argument_names_its_place_and_no_value():
    body = parse_hcl(b'good = 1\nbad = {a = 1}["hunter2"]\nworse = tonumber("hunter2")', "main.tf", Limits())
    result = evaluate_body(scope_of(), body)
    assert result["good"] == 1
    assert [cause.name[:10] for name in ("bad", "worse") for cause in result[name].causes] == [
        "main.tf:2:",
        "main.tf:3:",
    ]
    assert "hunter2" not in repr(result)


def test_dynamic_blocks_keep_their_place_among_written_ones():
    source = b"""
    rule { port = 1 }
    dynamic "rule" {
      for_each = {b = 3, a = 2}
      iterator = it
      content { port = it.value }
    }
    dynamic "later" {
      for_each = aws_vpc.a.ids
      content {}
    }
    dynamic "hidden" {
      for_each = var.a
      content { port = hidden.value }
    }
    """
    result = evaluate_body(scope_of(), parse_hcl(source, "main.tf", Limits()))
    assert [block["port"] for block in result["rule"]] == [1, 2, 3]
    assert (type(result["later"]), type(result["hidden"])) == (Unknown, Unseen)


def test_a_match_in_unknown_text_is_not_null():
    assert evaluate('regex("[a-z]+", aws_vpc.a.id) != null') is True
    assert isinstance(evaluate('regex(aws_vpc.a.id, "a") != null'), Unknown)


def test_json_syntax_has_templates_except_where_the_engine_takes_strings_as_they_are():
    source = {"locals": {"a": {"${1 + 1}": ["${[1]}", "$${x}", 1.5]}}, "variable": {"v": {"default": "${x}"}}}
    blocks = parse_hcl_json(json.dumps(source).encode(), "main.tf.json", Limits()).blocks
    assert [evaluate_body(scope_of(), block) for block in blocks] == [
        {"a": {"2": ((1,), "${x}", 1.5)}},
        {"default": "${x}"},
    ]


def test_spans_are_bytes_of_the_file_as_it_was_saved():
    source = '# é\r\nblock "ü" {\r\n  a = <<E\r\nß\r\nE\r\n  b = [1] # x\r\n}\r\n'.encode()
    block = parse_hcl(source, "main.tf", Limits()).blocks[0]
    pieces = [source[slice(*part.span)].decode() for part in block.attributes.values()]
    assert pieces == ["a = <<E\r\nß\r\nE", "b = [1]"]
    assert source[slice(*block.span)] == source[6:-2]


@pytest.mark.parametrize("text", ["a = [1", 'a = "${"', "a = <<E\nx", 'a = "%{ if b }"', "a = 1 /* b", "a = {b}", "a"])
def test_broken_syntax_is_refused_with_its_line(text):
    with pytest.raises(InputError, match=r"main.tf, line 2: this is not valid HCL"):
        parse_hcl(f"\n{text}".encode(), "main.tf", Limits())


@pytest.mark.parametrize(
    "text",
    [
        "local.big[each.key].id",
        "element(values(local.big)[*].id, count.index)",
        "lookup(local.big, each.key, null)",
        "contains(keys(local.big), each.key)",
        "index(keys(local.big), each.key)",
        "try((count.index > 5 ? local.big : {})[each.key], null)",
        "local.list.*.id[count.index]",
    ],
)
def test_instances_that_index_one_collection_take_steps_in_proportion(text):
    big = {f"k{number}": {"id": str(number)} for number in range(1000)}
    scope = scope_of(Limits(evaluation_steps=40 * len(big)), big=big, list=tuple(big.values()))
    expression = parse_expression(text, "main.tf", Limits())
    values = [scope.evaluate(expression, {"each": {"key": key}, "count": {"index": i}}) for i, key in enumerate(big)]
    assert values[-1] is not None


def _doubled(step, seed):
    text = seed
    for _ in range(40):
        text = f"[for x in [{text}] : {step}][0]"
    return text


_ALIASES = "a0: &a0 x\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(40))


@pytest.mark.parametrize(
    "text",
    [
        "[for a in range(999) : [for b in range(999) : [for c in range(999) : 1 if a + b + c < 0]]]",
        "setproduct(range(999), range(999), range(999))",
        'format("%999999999999s", "")',
        'indent(999999999999, "a\\nb")',
        'replace(format("%99999s", ""), " ", format("%99999s", ""))',
        'replace(format("%99999s", ""), "/ /", format("%99999s", ""))',
        _doubled("[x, x]", "1"),
        _doubled('"${x}${x}"', '"a"'),
        _doubled("concat(x, x)", "[1]"),
        _doubled("x * x", "7"),
        f'yamldecode("{_ALIASES}")',
        'jsondecode(replace(format("%99999s", ""), " ", "["))',
        'templatefile("self", {})',
        "1e999999999",
        'tonumber("1e99999999999999999999999")',
    ],
    ids=lambda text: text[:24],
)
def test_work_past_a_limit_is_refused_and_try_does_not_hide_that(text):
    with pytest.raises(LimitError, match="limit"):
        evaluate(f"try({text}, 1)", scope_of(SMALL))


def test_a_pattern_cannot_backtrack():
    assert evaluate(f'can(regex("^(a+)+$", "{"a" * 5000}b"))') is False
