"""Feed damaged input to the library. Only InputError may come out, and no planted value.

python -m tools.lab.fuzz FOLDER [--first 0] [--rounds 5000]   a longer run; each kind of fault is saved in FOLDER
"""

import argparse
import json
import random
import signal
import textwrap
import traceback
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path

import tfknot
from tfknot import render
from tfknot.errors import InputError
from tools.lab.configuration import files
from tools.lab.generator import Generator
from tools.lab.mutations import damage_bytes, damage_files, damage_json, damage_text, damage_wrapping

CASES = Path(__file__).parents[2] / "tests/cases"
READERS = ("address", "log", "state", "plan-json", "plan", "configuration")
CANARY = "CANARY value"
# The encrypted case has secrets of its own, in its protobuf too.
PLANTED = ("CANARY", "not-a-real-token", "sample-passphrase")

_CYCLE = "cycles/provider-from-resource-module-emptied"
_STATES = (
    f"{_CYCLE}/terraform.tfstate",
    "odd-shapes/deposed-tainted-oddkeys.tfstate",
    "odd-shapes/deposed-tainted-oddkeys.state.json",
    "odd-shapes/tf0.11-alias-deposed.tfstate",
    "odd-shapes/tf0.12-alias-deposed.tfstate",
    "odd-shapes/tofu-alias-provider-foreach.tfstate",
)
_PLANS = (f"{_CYCLE}/after", "deferred/nested-modules-value-flow/after", "odd-shapes/deposed-forget-move-import")
_ADDRESSES = ('module.tenant["blue"].time_sleep.slot', "module.cluster", "module.cluster.time_sleep.control_plane[0]")
_VALUE_FIELDS = {"attributes", "attributes_flat", "before", "after", "constant_value", "default", "value", "private"}
_SYNTAX = """
provider "aws" {
  region = var.region
  assume_role { role_arn = "arn:${aws_account.a.id}:CANARY" }
}
variable "region" {
  default = "CANARY value"
  validation {
    condition     = can(regex("CANARY value", var.region)) && local.text != ""
    error_message = "CANARY value"
  }
}
locals {
  text = <<-EOT
    "CANARY value" %{ for name in aws_account.a[*].id ~}${name}%{ endfor }
  EOT
  map = { for key, one in aws_account.a : (key) => one.tags["CANARY value"]... if one.id != null }
}
resource "aws_account" "a" {
  count = 2
  dynamic "rule" {
    for_each = data.aws_region.here.*.name
    iterator = it
    content { name = it.value ? "CANARY value" : -1 }
  }
  provisioner "local-exec" {
    when    = destroy
    command = "CANARY value ${self.id} ${data.aws_region.here.name}"
  }
  lifecycle { ignore_changes = [tags["a"], name] }
}
data "aws_region" "here" { provider = aws.west }
import {
  to = aws_account.a[0]
  id = "CANARY value"
}
moved {
  from = aws_account.old["a"]
  to   = aws_account.a[1]
}
"""
_JSON_SYNTAX = {
    "resource": {"a_b": {"c": {"name": "CANARY ${local.d}", "lifecycle": {"create_before_destroy": True}}}},
    "locals": [{"d": [CANARY, "${a_b.e[0].id}"]}],
    "provider": {"a": [{"alias": "west", "token": CANARY}]},
    "module": {"m": {"source": "./modules/m", "providers": {"a": "a.west"}, "depends_on": ["a_b.c"]}},
}


class LeakError(AssertionError):
    pass


def damaged_input(reader, seed):
    rng = random.Random(f"{reader}/{seed}")
    if reader == "address":
        return damage_bytes(rng, rng.choice(_ADDRESSES).encode())
    if reader == "log":
        secret = f'\n\n  password = "{CANARY}"\n\n'.encode()
        log = (CASES / _CYCLE / "after.log").read_bytes()
        lines = textwrap.fill(log[log.index(b"Error:") :].decode(), rng.choice([80, 1000]), break_long_words=False)
        margin = rng.choice(["", "\x1b[31m│\x1b[0m ", "2025-01-01T10:00:00.000Z │ "])
        return secret + damage_text(rng, textwrap.indent(lines, margin).encode()) + secret
    if reader == "state":
        data = damage_json(rng, _planted(rng.choice(_STATES)))
        return damage_wrapping(rng, data) if rng.random() < 0.1 else data
    if reader == "plan-json":
        return damage_json(rng, _planted(f"{rng.choice(_PLANS)}.plan.json"))
    if reader == "plan":
        return damage_files(rng, _plan_files(f"{rng.choice([*_PLANS, 'encrypted/decrypted'])}.tfplan"))
    written = {"main.tf": _SYNTAX, "more.tf.json": json.dumps(_JSON_SYNTAX), "modules/m/main.tf": _SYNTAX}
    if rng.random() < 0.5:
        written = {name: text for name, text in files(Generator(rng).workspace()).items() if name.endswith(".tf")}
    return damage_files(rng, {name: text.replace('"v0"', f'"{CANARY}"').encode() for name, text in written.items()})


def feed(reader, data):
    """Whether the input was accepted."""
    shown, accepted = [], True
    try:
        for report in _reports(reader, data, shown):
            shown += [report.to_json().decode(), render.as_text(report), render.as_markdown(report)]
            shown += [render.as_dot(report), render.as_mermaid(report)]
    except InputError as error:
        shown.append("".join(traceback.format_exception_only(error)))
        accepted = False
    for text in shown:
        for value in PLANTED:
            if (at := text.find(value)) >= 0:
                raise LeakError(text[max(0, at - 80) : at + 40])
    return accepted


def _reports(reader, data, shown):
    if reader == "address":
        address = data.decode(errors="replace")
        yield tfknot.analyze(_cycle_plan(), replace=[address])
        yield tfknot.analyze(_cycle_plan(), remove=[address])
    elif reader == "log":
        yield tfknot.explain(data)
        yield tfknot.explain(data, plan=_cycle_plan())
    else:
        artifact = tfknot.read(data)
        shown.append(repr(tfknot.Artifact.from_bytes(artifact.to_bytes())))
        yield tfknot.analyze(artifact)
        if artifact.state:
            yield tfknot.analyze(artifact, destroy=True)
        else:
            yield tfknot.analyze(_planted(_STATES[0]), config=artifact)


@cache
def _cycle_plan():
    return tfknot.read(CASES / _CYCLE / "after.tfplan")


@cache
def _planted(name):
    return json.dumps(_plant(json.loads((CASES / name).read_bytes()))).encode()


def _plant(node, is_value=False):
    if isinstance(node, dict):
        inside = is_value or "address" in node
        return {
            key: _plant(value, is_value or key in _VALUE_FIELDS or (inside and key == "values"))
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [_plant(value, is_value) for value in node]
    return CANARY if is_value and isinstance(node, str) else node


@cache
def _plan_files(name):
    with zipfile.ZipFile(CASES / name) as archive:
        contents = {entry: archive.read(entry) for entry in archive.namelist()}
    return contents | {
        entry: json.dumps(_plant(json.loads(contents[entry]))).encode()
        for entry in contents
        if entry.startswith("tfstate")
    }


def _time_out(*_):
    raise TimeoutError("more than 5 CPU seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5000)
    parser.add_argument("--reader", choices=READERS, action="append")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGPROF, _time_out)
    faults = Counter()
    for reader in options.reader or READERS:
        tally = Counter()
        for seed in range(options.first, options.first + options.rounds):
            data = damaged_input(reader, seed)
            signal.setitimer(signal.ITIMER_PROF, 5)
            try:
                tally["accepted" if feed(reader, data) else "refused"] += 1
            except Exception as error:
                tally["faults"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                frame = next(
                    (frame for frame in reversed(frames) if "tfknot" in Path(frame.filename).parts), frames[-1]
                )
                kind = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
                faults[reader, kind] += 1
                if faults[reader, kind] == 1:
                    (options.folder / f"{reader}-{seed}").write_bytes(data)
                    print(f"{options.folder / f'{reader}-{seed}'}: {kind}: {str(error)[:200]!r}", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
        print(reader, dict(tally), flush=True)
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
