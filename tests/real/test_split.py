"""split.sh with the real engines. `python -m tools.lab.splits` tries far more."""

import json
import shutil

import pytest

import tfknot
from tests.real.servers import MinIO, free_port
from tfknot_workers.links.survey import Survey
from tfknot_workers.settings import Settings
from tools.lab import split_shapes
from tools.lab.split_stops import Stops
from tools.lab.splits import Trial, objects, s3_backend

SMALL = {"main.tf": 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" { input = terraform_data.a.id }\n'}


def applied(engine, folder, files, workspace=None):
    trial = Trial(engine, folder)
    trial.old.write(files)
    if workspace:
        trial.old.must("workspace", "new", workspace)
    trial.old.must("apply", "-auto-approve")
    return trial


@pytest.mark.parametrize(("engine", "workspace"), [("terraform@1.5.7", None), ("opentofu@1.11.5", "staging")])
def test_parts_with_awkward_values_plan_no_change(tmp_path, engine, workspace):
    trial = applied(engine, tmp_path, split_shapes.FILES, workspace)
    trial.write(*split_shapes.LATER)
    run = trial.script()
    assert run.returncode == 0, run.stdout + run.stderr
    assert list(trial.faults()) == []
    assert "hunter2" not in run.stdout + run.stderr


def test_a_split_in_s3_is_linked_and_can_be_undone(tmp_path, monkeypatch):
    with MinIO(tmp_path) as minio:
        trial = Trial("terraform@1.10.3", tmp_path)
        block, environment = s3_backend(minio, trial.old.engine)
        trial.old.environment |= environment
        trial.old.write(SMALL | {"backend.tf": block})
        trial.old.must("apply", "-auto-approve")
        trial.write("terraform_data.b")
        assert trial.script().returncode == 0
        assert list(trial.faults()) == []
        for name, value in (environment | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(name, value)
        [bucket] = minio.s3.list_buckets()["Buckets"]
        [link] = Survey(Settings(sources=[f"s3://{bucket['Name']}"])).report({}, (), ()).links
        assert [link.producer, link.consumer, link.status] == [
            *(part.state_key for part in trial.split.parts),
            "current",
        ]
        assert trial.script("--undo").returncode == 0
        assert objects(trial.pull(trial.old.folder)) == objects(trial.before)
        assert [objects(trial.pull(trial.out / part.folder)) for part in trial.split.parts] == [[], []]
        trial.old.must("plan", "-detailed-exitcode")


def test_a_state_that_changed_since_the_analysis_is_refused(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    trial.old.must("apply", "-auto-approve", "-replace=terraform_data.b")
    before = trial.old.state.read_bytes()
    run = trial.script()
    assert run.returncode == 1 and "has changed since the analysis" in run.stderr
    assert trial.old.state.read_bytes() == before and not list(trial.out.glob("*/terraform.tfstate"))


def test_a_part_that_would_change_an_object_stops_the_script(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    edited = trial.out / trial.split.parts[1].folder / "main.tf"
    edited.write_text(edited.read_text().replace("input", "triggers_replace"))
    before = trial.old.state.read_bytes()
    run = trial.script()
    assert run.returncode == 1 and "would change real objects" in run.stderr
    assert trial.old.state.read_bytes() == before


def states(trial):
    return [path.read_bytes() for path in (trial.old.state, *sorted(trial.out.glob("*/terraform.tfstate")))]


def refuses_to_undo(trial, cause):
    before = states(trial)
    run = trial.script("--undo")
    return run.returncode == 1 and cause in run.stderr and states(trial) == before


@pytest.mark.parametrize("engine", ["terraform@1.15.5", "opentofu@1.11.5"])
def test_an_apply_in_a_part_where_the_script_stopped_is_not_undone(tmp_path, engine):
    trial = applied(engine, tmp_path, SMALL)
    trial.write("terraform_data.b")
    part = trial.out / trial.split.parts[1].folder
    (part / "new.tf").write_text('resource "terraform_data" "new" {}')
    assert "would change real objects" in trial.script().stderr
    assert trial.engine(part, "apply", "-auto-approve").returncode == 0
    assert refuses_to_undo(trial, "have changed since")
    assert trial.script().returncode == 0
    assert refuses_to_undo(trial, "have changed since")
    (trial.out / f".split/{trial.split.parts[1].name}.claimed").unlink()
    assert refuses_to_undo(trial, "is gone")


def test_undo_minds_the_old_state_and_keeps_what_it_replaces(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    other = shutil.copytree(trial.out, tmp_path / "other")
    assert trial.script().returncode == 0
    closed = trial.old.state.read_bytes()

    first, trial.out = trial.out, other
    assert "split from another folder" in trial.script().stderr
    trial.out = first

    trial.old.state.unlink()
    trial.old.must("apply", "-auto-approve")
    assert refuses_to_undo(trial, "has been given other objects")

    trial.old.state.write_bytes(closed)
    assert trial.script("--undo").returncode == 0
    kept = [objects(json.loads(path.read_text())) for path in trial.out.glob(".split/*.replaced-*")]
    assert sorted(item for found in kept for item in found) == objects(trial.before)


def test_a_part_that_was_destroyed_is_neither_filled_again_nor_undone(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    assert Stops(trial).kill(': >"$work/closing"')
    assert trial.engine(trial.out / trial.split.parts[1].folder, "destroy", "-auto-approve").returncode == 0
    assert "would change real objects" in trial.script().stderr
    assert refuses_to_undo(trial, "have changed since")


def test_the_script_goes_on_where_it_was_killed(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    stops = Stops(trial)
    assert stops.kill(': >"$work/closing"') and list(stops.faults_of_the_stop()) == []
    assert list(stops.faults_of_a_new_run()) == []
    assert stops.kill('rm -f "$work/$name.claimed"', "--undo")
    assert list(stops.faults_of_a_new_run("--undo")) == []


def test_a_key_whose_state_has_only_outputs_is_not_overwritten(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    other = applied("terraform@1.5.7", tmp_path / "other", {"main.tf": 'output "region" { value = "north" }'})
    taken = trial.out / trial.split.parts[0].folder / "terraform.tfstate"
    taken.write_bytes(other.old.state.read_bytes())
    run = trial.script()
    assert run.returncode == 1 and "already in use" in run.stderr
    assert taken.read_bytes() == other.old.state.read_bytes()


def test_the_links_of_a_split_are_judged_as_the_engine_does(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    assert trial.script().returncode == 0
    assert tfknot.analyze(trial.old.state).findings == ()
    first, second = (trial.out / part.folder for part in trial.split.parts)

    def seen():
        report = Survey(Settings(sources=[str(trial.out)])).report({}, (), ())
        return [link.status for link in report.links], trial.engine(second, "plan", "-detailed-exitcode").returncode

    assert seen() == (["current"], 0)
    trial.engine(first, "apply", "-auto-approve", "-replace=terraform_data.a")
    assert seen() == (["stale"], 2)
    (first / "for_later_parts.tf").write_text('output "terraform_data_a" { value = null }')
    trial.engine(first, "plan", "-out=saved.tfplan")
    assert tfknot.read(first / "saved.tfplan").plan.null_outputs == ("terraform_data_a",)
    trial.engine(first, "apply", "-auto-approve")
    assert seen() == (["broken"], 1)
    (first / "terraform.tfstate").unlink()
    assert seen() == (["gone"], 1)


def test_a_part_keeps_the_installed_release_of_a_module_below_a_shared_one(tmp_path):
    installed = [
        {"Key": "shared", "Source": "../shared", "Dir": "../shared"},
        {
            "Key": "shared.inner",
            "Source": "registry.terraform.io/acme/inner/aws",
            "Version": "1.0.0",
            "Dir": ".terraform/modules/shared.inner",
        },
    ]
    files = SMALL | {
        "shared.tf": 'module "shared" { source = "../shared" }',
        "../shared/main.tf": 'module "inner" {\n  source = "acme/inner/aws"\n  version = "~> 1.0"\n}\n',
        ".terraform/modules/shared.inner/main.tf": 'resource "terraform_data" "this" {}',
        ".terraform/modules/modules.json": json.dumps({"Modules": installed}),
    }
    trial = Trial("terraform@1.10.3", tmp_path)
    # Any attempt to fetch the module fails, at a port of this machine on which nothing listens.
    with (trial.old.folder / "cli.tfrc").open("a") as settings:
        services = f'services = {{ "modules.v1" = "http://127.0.0.1:{free_port()}/" }}'
        settings.write(f'host "registry.terraform.io" {{\n{services}\n}}\n')
    trial.old.write(files)
    trial.old.must("apply", "-auto-approve")
    trial.write("module.shared")
    run = trial.script()
    assert run.returncode == 0, run.stdout + run.stderr
