"""Compares the evaluator with the engines' `console`, on written and generated expressions.

    python -m tools.lab.expressions [--count 2000] [--seed 0] [--engine terraform@1.15.5] [--record]

Values are compared as `console` prints them, so a list is not a tuple, and unknown parts must be the same parts.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from tests.real.programs import engine_program
from tfknot.engine import Engine
from tfknot.hcl.parser import parse_hcl
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.numbers import number_text
from tfknot.lang.quoting import go_quote
from tfknot.lang.types import STRING
from tfknot.lang.values import ListValue, MapValue, SetValue, Unknown, UnseenCause, holds_unseen, unseen
from tfknot.options import Limits
from tools.lab.expression_generator import generate

ENGINES = ("terraform@1.5.7", "terraform@1.10.3", "terraform@1.15.5", "opentofu@1.11.5")
CASES = Path(__file__).parents[2] / "tests/cases/expressions"
RECORDED = CASES / "answers.json.gz"
ERROR = "error"
_BATCH = 300


def written():
    """One on each line, or a heredoc over several."""
    text = (CASES / "written.txt").read_text()
    return [match[0] for match in re.finditer(r"^<<-?(\w+)\n(?:.*\n)*?\s*\1$|^[^#\n].*", text, re.MULTILINE)]


def ask_engine(engine, expressions):
    answers = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(CASES / "module", Path(temporary) / "module"))
        for start in range(0, len(expressions), _BATCH):
            answers += _ask(engine, folder, expressions[start : start + _BATCH])
    return answers


def _ask(engine, folder, expressions):
    """The engine names every local that fails. Without those, it prints the rest."""
    plans = engine.startswith("terraform") and Engine.parse(engine).numbers >= (1, 7, 0)
    command = [engine_program(engine), "console", "-no-color", *(["-plan"] if plans else [])]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "CHECKPOINT_DISABLE": "1", "GOMAXPROCS": "1"}
    left = dict(enumerate(expressions))
    while True:
        blocks = [f"locals {{\n e{number} = {text}\n}}\n" for number, text in left.items()]
        (folder / "asked.tf").write_text("".join(blocks))
        owners = [number for number, block in zip(left, blocks, strict=True) for _ in range(block.count("\n"))]
        question = "{" + ", ".join(f"e{number} = local.e{number}" for number in left) + "}\n"
        run = subprocess.run(command, cwd=folder, env=environment, input=question, text=True, capture_output=True)
        failed = {owners[int(line) - 1] for line in re.findall(r"on asked\.tf line (\d+)", run.stderr)}
        if not failed:
            break
        left = {number: text for number, text in left.items() if number not in failed}
    printed = dict(re.findall(r'^  "e(\d+)" = (.*?)\n(?=  "e\d+" = |\}$)', run.stdout, re.MULTILINE | re.DOTALL))
    assert len(printed) == len(left), run.stderr[:2000]
    return [_tidied(printed[str(number)]) if number in left else ERROR for number in range(len(expressions))]


def _tidied(text):
    """Without layout, and without the types of nulls and of empty collections."""
    text = re.sub(r" /\* [^*]* \*/", "", re.sub(r"\bto\w+\(null\)", "null", text))
    heredoc = re.compile(r"<<-(EOT_*)\n(.*?)\n( +)\1", re.DOTALL)
    text = heredoc.sub(lambda found: go_quote(re.sub(f"(?m)^{found[3]}", "", found[2])), text)
    return re.sub(r"\n *", "", text)


def printed(value):
    if isinstance(value, Unknown):
        return "(known after apply)"
    if isinstance(value, dict):
        text = "{" + "".join(f"{go_quote(key)} = {printed(value[key])}" for key in sorted(value)) + "}"
        return f"tomap({text})" if isinstance(value, MapValue) else text
    if isinstance(value, tuple):
        text = "[" + "".join(f"{printed(item)}," for item in value) + "]"
        return {ListValue: f"tolist({text})", SetValue: f"toset({text})"}.get(type(value), text)
    if isinstance(value, str):
        return go_quote(value)
    return json.dumps(value) if value is None or isinstance(value, bool) else number_text(value)


class FolderFiles:
    root = str(CASES / "module")

    def read(self, path):
        file = Path(self.root, path)
        return file.read_bytes() if file.is_file() else None

    def walk(self, folder):
        top = Path(self.root, folder)
        return [str(file.relative_to(top)) for file in top.rglob("*") if file.is_file()]


def lab_scope(engine, hidden=()):
    """The names of the module that the expressions are evaluated in. The `hidden` locals are unseen."""
    module = parse_hcl((CASES / "module/main.tf").read_bytes(), "main.tf", Limits())
    local_values = module.children("locals")[0].attributes
    variables = {block.labels[0]: block.attributes for block in module.children("variable")}

    def resolve(address):
        kind, name = address
        if kind == "var":
            wanted = scope.variable_types[name] = scope.type_constraint(variables[name]["type"].expression)
            return convert(scope.evaluate(variables[name]["default"].expression), wanted)
        if kind == "local":
            return (
                unseen(UnseenCause("variable", name))
                if name in hidden
                else scope.evaluate(local_values[name].expression)
            )
        return {"id": Unknown(STRING), "output": Unknown()}

    scope = Scope(Environment(Engine.parse(engine), FolderFiles(), Limits()), resolve)
    return scope


def ask_tfknot(scope, text):
    """None where tfknot says that it cannot see the value."""
    try:
        value = scope.evaluate(parse_hcl(f"e = {text}\n".encode(), "asked.tf", Limits()).attributes["e"].expression)
    except EvaluationError:
        return ERROR
    return None if holds_unseen(value) else printed(value)


def compare(engine, expressions, answers):
    """How many agree or are not understood, and a description of each that differs."""
    scope = lab_scope(engine)
    counts, differences = Counter(), []
    for text, theirs in zip(expressions, answers, strict=True):
        ours = ask_tfknot(scope, text)
        outcome = _outcome(ours, theirs)
        counts[outcome] += 1
        counts["of which errors"] += ours == theirs == ERROR
        if outcome == "differ":
            differences.append(f"{text}\n    engine: {theirs}\n    tfknot: {ours}")
    return counts, differences


def _outcome(ours, theirs):
    if ours is None:
        return "not understood"
    if ours == theirs:
        return "agree"
    # No plan is made then, so there is nothing to mispredict. Inside `try` or `can` it counts as a difference.
    return "only the engine rejects" if theirs == ERROR else "differ"


def for_engine(engine, expressions):
    """tfknot has the functions of every engine, so those that this one lacks are left out."""
    lacking = "convert" if engine.startswith("opentofu") else "urldecode|cidrcontains|base64gunzip"
    lacking += {"terraform@1.5.7": "|convert|templatestring|::[a-z]+", "terraform@1.10.3": "|convert"}.get(engine, "")
    return [text for text in expressions if not re.search(rf"(?:{lacking})\(", text)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--engine", action="append", choices=ENGINES)
    parser.add_argument("--record", action="store_true", help="keep the answers for tests/lang/test_expressions.py")
    options = parser.parse_args()
    recorded = {}
    for engine in options.engine or ENGINES:
        expressions = for_engine(engine, written() + generate(options.seed, options.count))
        answers = ask_engine(engine, expressions)
        recorded[engine] = dict(zip(expressions, answers, strict=True))
        counts, differences = compare(engine, expressions, answers)
        print(*differences, f"{engine}: {len(expressions)} expressions, {dict(counts)}", sep="\n", flush=True)
    if options.record:
        RECORDED.write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))


if __name__ == "__main__":
    main()
