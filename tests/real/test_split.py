"""split.sh with the real engines. `python -m tests.lab.splits` tries far more."""

import pytest

import tfknot
from tests.lab import split_shapes
from tests.lab.splits import Trial, objects, s3_backend, stopped_at
from tests.real.servers import MinIO
from tfknot_workers.links.survey import Survey
from tfknot_workers.settings import Settings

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


def test_a_split_in_s3_can_be_undone(tmp_path):
    with MinIO(tmp_path) as minio:
        trial = Trial("terraform@1.10.3", tmp_path)
        block, environment = s3_backend(minio, trial.old.engine)
        trial.old.environment |= environment
        trial.old.write(SMALL | {"backend.tf": block})
        trial.old.must("apply", "-auto-approve")
        trial.write("terraform_data.b")
        assert trial.script().returncode == 0
        assert list(trial.faults()) == []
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


def test_the_script_goes_on_where_it_was_killed(tmp_path):
    trial = applied("terraform@1.5.7", tmp_path, SMALL)
    trial.write("terraform_data.b")
    assert list(stopped_at(trial, ': >"$work/closing"')) == []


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
    (first / "for_later_parts.tf").unlink()
    trial.engine(first, "apply", "-auto-approve")
    assert seen() == (["broken"], 1)
    (first / "terraform.tfstate").unlink()
    assert seen() == (["gone"], 1)
