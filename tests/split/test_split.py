"""The cut and the files of `tfknot split`. tests/real/test_split.py runs the script."""

import json
import shlex
import shutil

import pytest
from typer.testing import CliRunner

import tfknot
from tfknot.wording import duration
from tfknot_service.cli import app

BUILT_IN = 'provider["terraform.io/builtin/terraform"]'


def entry(address, *dependencies, count=None, provider=BUILT_IN, **fields):
    *module, kind, name = address.split(".")
    one = {"attributes": {"id": "canary", "input": "canary"}, "dependencies": list(dependencies)} | fields
    instances = [one] if count is None else [one | {"index_key": key} for key in range(count)]
    found = {"mode": "managed", "type": kind, "name": name, "provider": provider, "instances": instances}
    return found | ({"module": ".".join(module)} if module else {})


def block(name, *lines):
    return "\n".join([f'resource "terraform_data" "{name}" {{', *lines, "}\n"])


PAIR = block("a") + block("b", "input = terraform_data.a.id")
PAIR_STATE = [entry("terraform_data.a"), entry("terraform_data.b", "terraform_data.a")]
MOVE_B = ("--move", "terraform_data.b")


@pytest.fixture
def split(tmp_path):
    def run(files, resources, *options):
        for name, text in ({"main.tf": files} if isinstance(files, str) else files).items():
            path = tmp_path / "live/prod" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        state = {"version": 4, "terraform_version": "1.10.3", "serial": 7, "lineage": "l", "resources": resources}
        (tmp_path / "live/prod/terraform.tfstate").write_text(json.dumps(state))
        root = tmp_path / "live/prod"
        arguments = [root / "terraform.tfstate", "--config", root, "--out", tmp_path / "out", "--format", "json"]
        return CliRunner().invoke(app, ["split", *map(str, arguments), *options])

    return run


def parts(result):
    assert result.exit_code == 0, result.output
    return [[name.removeprefix("terraform_data.") for name in part["addresses"]] for part in loads(result)["parts"]]


def loads(result):
    return json.loads(result.stdout)


def codes(result):
    return [item["code"] for item in loads(result)["diagnostics"]]


def slow_pair():
    files = 'provider "terraform" { alias = "other" }\n' + block("roles", "count = 200") + block("idle")
    trigger = "triggers_replace = terraform_data.roles[count.index].id"
    files += block("links", "count = 200", "provider = terraform.other", trigger)
    links = entry("terraform_data.links", "terraform_data.roles", count=200, provider=f"{BUILT_IN}.other")
    return files, [entry("terraform_data.roles", count=200), entry("terraform_data.idle"), links]


def test_the_cut_goes_through_the_costly_edge(split, tmp_path):
    result = split(*slow_pair())
    assert ["roles" in parts(result)[0], "links" in parts(result)[1]] == [True, True]
    report = loads(result)
    assert report["before"]["replacement_seconds"] > 60 > max(part["replacement_seconds"] for part in report["parts"])
    assert [(item["from"], item["to"]) for item in report["crossings"]] == [
        ("terraform_data.links", "terraform_data.roles.id")
    ]
    first, second = ((tmp_path / "out" / part["folder"] / "main.tf").read_text() for part in report["parts"])
    assert "alias" not in first and "local.terraform_data_roles[count.index].id" in second
    assert not any("canary" in path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_the_command_of_the_fix_makes_the_cut_that_it_names(split, tmp_path):
    split(*slow_pair(), "--move", "nothing.here")
    analysis = CliRunner().invoke(app, ["analyze", str(tmp_path / "live/prod/terraform.tfstate"), "--format", "json"])
    fix = next(fix for item in loads(analysis)["findings"] for fix in item["fixes"] if fix["kind"] == "split")
    words = shlex.split(fix["commands"][0])
    result = split(*slow_pair(), *words[words.index("--move") :])
    assert loads(result)["parts"][0]["addresses"] == fix["addresses"]


def test_a_provider_comes_after_what_configures_it(split):
    files = block("cluster") + 'locals { host = terraform_data.cluster.id }\nprovider "helm" { host = local.host }\n'
    release = entry(
        "helm_release.app", "terraform_data.cluster", provider='provider["registry.terraform.io/hashicorp/helm"]'
    )
    result = split(files + 'resource "helm_release" "app" {}', [entry("terraform_data.cluster"), release])
    assert parts(result) == [["cluster"], ["helm_release.app"]]


def test_where_no_cut_helps_nothing_is_written(split, tmp_path):
    result = split(PAIR, PAIR_STATE)
    assert (result.exit_code, loads(result)["parts"]) == (1, [])
    assert codes(result) == ["split-not-needed"] and not (tmp_path / "out").exists()


def test_a_moved_block_in_the_middle_makes_three_parts(split):
    files = PAIR + block("c", "depends_on = [terraform_data.b]")
    result = split(files, [*PAIR_STATE, entry("terraform_data.c")], *MOVE_B)
    assert parts(result) == [["a"], ["b"], ["c"]]
    assert [item["kind"] for item in loads(result)["crossings"]] == ["value", "depends_on"]


@pytest.mark.parametrize(
    ("line", "marks", "reason"),
    [
        ("lifecycle { replace_triggered_by = [terraform_data.a] }", [], "replace_triggered_by"),
        ("input = terraform_data.a.input", [[{"value": "input"}, {"value": "key"}]], "only some elements"),
    ],
)
def test_what_cannot_cross_moves_along(split, line, marks, reason):
    state = [
        entry("terraform_data.a", sensitive_attributes=marks),
        entry("terraform_data.b"),
        entry("terraform_data.c"),
    ]
    result = split(block("a") + block("b", line) + block("c"), state, *MOVE_B)
    assert sorted(parts(result)) == [["a", "b"], ["c"]] and reason in loads(result)["notes"][0]


@pytest.mark.parametrize(
    ("argument", "value", "expected"),
    [
        ('"plain"', "var.given", []),
        ("var.secret", "var.given", ["split-copies-secrets"]),
        ('core::sensitive("a")', "var.given", ["split-copies-secrets"]),
        ("var.secret", '["a", var.given]', ["split-moves-along"]),
    ],
)
def test_a_mark_is_followed_through_a_module(split, argument, value, expected):
    main = 'variable "secret" {\ndefault = "a"\nsensitive = true\n}\n' + block("b", "input = module.m.out") + block("c")
    main += f'module "m" {{\nsource = "./m"\ngiven = {argument}\n}}\n'
    files = {"main.tf": main, "m/main.tf": f'variable "given" {{}}\noutput "out" {{ value = {value} }}\n' + block("a")}
    stored = [entry("module.m.terraform_data.a"), entry("terraform_data.b"), entry("terraform_data.c")]
    assert codes(split(files, stored, *MOVE_B)) == expected


def test_backend_settings_come_from_init_without_its_credentials(split, tmp_path):
    config = {"bucket": "states", "key": "prod/terraform.tfstate", "secret_key": "canary", "profile": None}
    config["https_proxy"] = "http://me:canary@proxy"
    files = {
        "pulled.json": '{"version": 4, "terraform_version": "1.10.3", "outputs": {"password": "canary"}}',
        "main.tf": 'terraform {\n  backend "s3" {}\n}\n' + PAIR,
        ".terraform/terraform.tfstate": json.dumps({"backend": {"type": "s3", "config": config}}),
    }
    report = loads(split(files, PAIR_STATE, *MOVE_B))
    assert [part["state_key"] for part in report["parts"]] == ["prod/a/terraform.tfstate", "prod/b/terraform.tfstate"]
    assert '"prod/a/terraform.tfstate"' in (tmp_path / "out/2-b/from_earlier_parts.tf").read_text()
    written = (path for path in (tmp_path / "out").rglob("*") if path.is_file() and not path.is_symlink())
    assert not any("canary" in path.read_text() for path in written)


def test_a_backend_setting_that_only_init_knows_needs_init(split):
    backend = 'terraform {\n backend "s3" {\n bucket = "states"\n key = "app.tfstate"\n region = %s\n}\n}\n'
    assert "run `init`" in split(PAIR + backend % "var.region", PAIR_STATE, *MOVE_B).stderr
    report = loads(split(PAIR + backend % '"north"', PAIR_STATE, *MOVE_B))
    assert [part["state_key"] for part in report["parts"]] == ["app-a.tfstate", "app-b.tfstate"]


def test_paths_that_lead_upwards_keep_their_text_and_stay_in_the_output(split, tmp_path):
    files = {
        "main.tf": block("a") + block("b", 'input = "${path.module}/../../code/app.zip"'),
        "../../code/app.zip": "zip",
    }
    folder = tmp_path / "out" / loads(split(files, PAIR_STATE, *MOVE_B))["parts"][0]["folder"]
    found = (folder / "../../code/app.zip").resolve()
    assert found.is_relative_to(tmp_path / "out") and found.read_text() == "zip"


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(split, tmp_path):
    assert parts(split({"main.tf": PAIR.replace("\n", "\r\n").encode("utf-8-sig")}, PAIR_STATE, *MOVE_B))
    expected = block("b", "input = local.terraform_data_a.id").replace("\n", "\r\n")
    assert (tmp_path / "out/2-b/main.tf").read_bytes() == expected.encode()


@pytest.mark.parametrize(
    ("files", "state", "move", "reason"),
    [
        (PAIR, [*PAIR_STATE, entry("terraform_data.old")], "terraform_data.b", "not in the configuration"),
        (PAIR + block("new"), PAIR_STATE, "terraform_data.b", "not in the state"),
        (PAIR, [PAIR_STATE[0], entry("terraform_data.b", status="tainted")], "terraform_data.b", "is tainted"),
        (PAIR + "locals { here = path.cwd }", PAIR_STATE, "terraform_data.b", "line 6: path.cwd"),
        (PAIR + 'terraform {\n backend "http" {}\n}', PAIR_STATE, "terraform_data.b", "http backend"),
        (PAIR + 'terraform {\n backend "s3" {}\n}', PAIR_STATE, "terraform_data.b", "run `init`"),
        (PAIR + 'module "m" { source = "a/b/c" }', PAIR_STATE, "terraform_data.b", "module.m is not installed"),
        (PAIR + 'module "m" { source = lower("./M") }', PAIR_STATE, "terraform_data.b", "write its value out"),
        (PAIR + "novelty {}", PAIR_STATE, "terraform_data.b", "novelty"),
        (PAIR, PAIR_STATE, "terraform_data.b[0]", "stay whole"),
        (PAIR, PAIR_STATE, "terraform_data.z", "not in the root module"),
    ],
)
def test_a_refusal_names_its_reason(split, tmp_path, files, state, move, reason):
    result = split(files, state, "--move", move)
    assert result.exit_code == 2 and reason in result.stderr and not (tmp_path / "out").exists()


def test_a_computed_version_goes_to_the_part_with_what_it_is_made_of(split, tmp_path):
    record = {"Key": "m", "Source": "registry.terraform.io/a/b/c", "Version": "1.2.0", "Dir": ".terraform/modules/m"}
    main = PAIR + 'locals { release = "1.2.0" }\nmodule "m" {\nsource = "a/b/c"\nversion = local.release\n}\n'
    files = {"main.tf": main, ".terraform/modules/m/main.tf": block("c")}
    files[".terraform/modules/modules.json"] = json.dumps({"Modules": [record]})
    assert parts(split(files, [*PAIR_STATE, entry("module.m.terraform_data.c")], "--move", "module.m"))
    [text] = (text for text in (path.read_text() for path in tmp_path.glob("out/*/main.tf")) if 'module "m"' in text)
    assert 'release = "1.2.0"' in text


def test_a_block_with_no_instance_may_use_the_working_directory(split):
    assert parts(split(PAIR + block("off", "count = 0", "input = path.cwd"), PAIR_STATE, *MOVE_B))


def test_a_note_names_the_variables_that_the_script_would_lack(split):
    variables = 'variable "given" {}\nvariable "lacking" {}\nvariable "optional" { default = null }\n'
    result = split({"main.tf": PAIR + variables, "terraform.tfvars": "given = 1"}, PAIR_STATE, *MOVE_B)
    [found], [note] = loads(result)["diagnostics"], loads(result)["notes"]
    assert (found["code"], found["arguments"]) == ("split-lacks-variables", {"names": "var.lacking"})
    assert "var.lacking" in note and "--var-file" in note


def test_a_folder_with_files_is_never_written_to(split, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").write_text("mine")
    assert "is not empty" in split(PAIR, PAIR_STATE, *MOVE_B).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_split_counts_no_replacement_that_only_depends_on_would_carry(split, tmp_path):
    main = block("a", "count = 900") + block("b", "count = 900", "depends_on = [terraform_data.a]")
    stored = [entry("terraform_data.a", count=900), entry("terraform_data.b", "terraform_data.a", count=900)]
    before = loads(split(main, stored, *MOVE_B))["before"]
    root = tmp_path / "live/prod"
    report = tfknot.analyze(root / "terraform.tfstate", config=root)
    expected = report.plan_time.unchanged_seconds + report.worst_case.estimated_seconds
    assert before["replacement_seconds"] == pytest.approx(expected, rel=0.25)


def test_a_proposed_split_promises_what_its_command_prints(split, tmp_path):
    other = BUILT_IN + ".other"
    main = 'provider "terraform" { alias = "other" }\n' + block("a", "count = 900")
    main += block("b", "count = 900", "provider = terraform.other", "triggers_replace = terraform_data.a[0].id")
    main += block("c", "count = 300", "triggers_replace = terraform_data.b[0].id")
    stored = [
        entry("terraform_data.a", count=900),
        entry("terraform_data.b", "terraform_data.a", count=900, provider=other),
        entry("terraform_data.c", "terraform_data.a", "terraform_data.b", count=300),
    ]
    split(main, stored, "--move", "terraform_data.missing")
    root = tmp_path / "live/prod"
    report = tfknot.analyze(root / "terraform.tfstate", config=root)
    fixes = {fix for finding in report.findings for fix in finding.fixes if fix.kind == "split"}
    assert fixes
    for fix in fixes:
        words = shlex.split(fix.commands[0])
        printed = loads(split(main, stored, *words[words.index("--move") :]))
        shutil.rmtree(tmp_path / "out")
        for measure, promise in zip(("plan_seconds", "replacement_seconds"), fix.effect.split(", and "), strict=True):
            assert f"takes {duration(max(part[measure] for part in printed['parts']))}" in promise
            assert duration(printed["before"][measure]) in promise
