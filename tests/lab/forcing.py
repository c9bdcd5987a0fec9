"""Asks the real AWS provider which arguments force replacement, and writes core/tfknot/graph/aws_forcing.txt.

    micromamba create -y -p DIR -c conda-forge terraform-provider-aws
    python -m tests.lab.forcing DIR/plugins SCRATCH

A schema does not say it, so each type is planned against a made-up state with every argument unknown. Answers are
kept in SCRATCH, and a run that was stopped goes on from there.
"""

import argparse
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tfknot
from tests.lab.driver import Workspace

TABLE = Path(tfknot.__file__).parent / "graph" / "aws_forcing.txt"
PROVIDER = "registry.terraform.io/hashicorp/aws"
UNKNOWN = "${terraform_data.unknown.output}"
BATCH = 200
# Probes with this name leave every nested block unknown. The others spell out the one block that they are named for.
WHOLE = "whole"
SETTINGS = {
    "provider": {
        "aws": {"region": "eu-west-1", "access_key": "test", "secret_key": "test", "max_retries": 0}
        | dict.fromkeys(("skip_credentials_validation", "skip_requesting_account_id", "skip_metadata_api_check"), True)
    },
    "resource": {"terraform_data": {"unknown": {"input": "${jsondecode(timestamp())}"}}},
    # The validation that comes before a plan cannot see a variable, so one bad probe does not stop the others.
    "variable": {"once": {"default": [1]}},
}


class Refuser(BaseHTTPRequestHandler):
    """Stands in for AWS, which a few types call while planning."""

    def do_POST(self):
        self.send_error(400)

    do_GET = do_HEAD = do_POST  # noqa: N815 - the names are http.server's

    def log_message(self, *_):
        pass


def nested(block):
    return {name: inner for name, inner in block.get("block_types", {}).items() if name != "timeouts"}


def arguments(block, spelled=WHOLE, depth=0):
    def is_set(name, attribute):
        # A write-only argument and its version must come together.
        is_plain = not attribute.get("write_only") and not name.endswith("_wo_version")
        return attribute.get("required") or (attribute.get("optional") and is_plain and name not in ("id", "region"))

    found = {name: UNKNOWN for name, attribute in block.get("attributes", {}).items() if is_set(name, attribute)}
    blocks = {
        name: {
            "for_each": "${var.once}" if name == spelled else UNKNOWN,
            "content": arguments(inner["block"], "", depth + 1),
        }
        for name, inner in nested(block).items()
        if depth == 0 or inner.get("min_items")
    }
    return found | ({"dynamic": blocks} if blocks else {})


def made_up(kind):
    if isinstance(kind, str):
        return {"string": "arn:aws:iam::123456789012:role/x", "number": 1, "bool": True}.get(kind)
    if kind[0] == "object":
        return {name: made_up(field) for name, field in kind[1].items()}
    return {"key": made_up(kind[1])} if kind[0] == "map" else [made_up(kind[1])]


def stored(block, depth=0):
    values = {
        name: made_up(attribute["type"])
        for name, attribute in block.get("attributes", {}).items()
        if "type" in attribute and not attribute.get("write_only")
    }
    lists = (item for item in nested(block).items() if depth < 1 and item[1]["nesting_mode"] in ("list", "set"))
    return values | {name: [stored(inner["block"], depth + 1)] for name, inner in lists}


def plan(workspace, schemas, probes, bare):
    """The forcing arguments of each probe that was planned, and None for each that the provider refused."""
    for old in (*workspace.folder.glob("aws_*.tf.json"), *workspace.folder.glob("plan")):
        old.unlink()
    resources = []
    for probe in probes:
        kind, name = probe.split(".")
        block = schemas[kind]["block"]
        (workspace.folder / f"{probe}.tf.json").write_text(
            json.dumps({"resource": {kind: {name: arguments(block, name)}}})
        )
        values = {key: value for key, value in stored(block).items() if key == "id" or not bare}
        values |= {"region": "eu-west-1"} if "region" in block["attributes"] else {}
        instance = {"schema_version": schemas[kind]["version"], "attributes": values}
        resources.append(
            {
                "mode": "managed",
                "type": kind,
                "name": name,
                "provider": f'provider["{PROVIDER}"]',
                "instances": [instance],
            }
        )
    workspace.state.write_text(json.dumps({"version": 4, "serial": 1, "lineage": "probe", "resources": resources}))
    output = workspace.run("plan", "-json", "-refresh=false", "-lock=false", "-parallelism=1", "-out=plan").output
    answers = {}
    for line in output.splitlines():
        problem = json.loads(line).get("diagnostic", {}) if line.startswith("{") else {}
        # Once one probe has crashed the provider, the rest get no answer and are tried again.
        is_bystander = "plugin." in problem.get("detail", "") and "PlanResourceChange" not in problem["detail"]
        if problem.get("severity") == "error" and not is_bystander:
            answers[problem.get("address") or problem.get("range", {}).get("filename", "").removesuffix(".tf.json")] = (
                None
            )
    if (workspace.folder / "plan").exists():
        for change in tfknot.read(workspace.folder / "plan").plan.changes:
            answers[change.block] = sorted({name for attribute in change.forcing for name in attribute.path})
    return {probe: answers[probe] for probe in probes if probe in answers} or {probes[0]: None}


def ask(workspace, schemas, probes, bare):
    """With `bare` the state holds only an id, for the types that refuse made-up values."""
    kept = workspace.folder / f"answers-{'bare' if bare else 'full'}.json"
    answers = json.loads(kept.read_text()) if kept.exists() else {}
    while open_probes := [probe for probe in probes if probe not in answers]:
        print(f"{len(open_probes)} to go", flush=True)
        answers |= plan(workspace, schemas, open_probes[:BATCH], bare)
        kept.write_text(json.dumps(answers))
    return {probe: answers[probe] for probe in probes if answers[probe] is not None}


def measure(workspace, schemas, probes):
    found = ask(workspace, schemas, probes, bare=False)
    return found | ask(workspace, schemas, [probe for probe in probes if probe not in found], bare=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugins", type=Path)
    parser.add_argument("scratch", type=Path)
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Refuser)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    workspace = Workspace("terraform@1.15.5", options.scratch)
    workspace.environment |= dict.fromkeys(
        ("AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{server.server_port}"
    )
    workspace.write({"main.tf.json": json.dumps(SETTINGS)})
    workspace.must("init", f"-plugin-dir={options.plugins.resolve()}")
    schemas = json.loads(workspace.must("providers", "schema", "-json").output)["provider_schemas"][PROVIDER]
    schemas = schemas["resource_schemas"]

    wholes = measure(workspace, schemas, [f"{kind}.{WHOLE}" for kind in schemas])
    forcing = {probe.split(".")[0]: set(names) for probe, names in wholes.items()}
    blocks = [
        f"{kind}.{name}" for kind in forcing for name in nested(schemas[kind]["block"]) if name not in forcing[kind]
    ]
    for probe, names in measure(workspace, schemas, blocks).items():
        kind, name = probe.split(".")
        forcing[kind] |= {name}.intersection(names)
    (version,) = (path.name for path in (options.plugins / PROVIDER).iterdir())
    lines = (" ".join((kind, *sorted(forcing[kind] - {"id", "region"}))) for kind in sorted(forcing))
    heading = f"# Written by tests/lab/forcing.py: each type and its forcing arguments, in AWS provider {version}."
    TABLE.write_text("\n".join((heading, *lines, "")))
    print(f"{len(forcing)} of {len(schemas)} types answered")


if __name__ == "__main__":
    main()
