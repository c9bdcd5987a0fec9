"""Kills split.sh at every line that it executes, in turn, and then the same for `--undo`.

python -m tools.lab.split_stops FOLDER [--engine terraform@1.5.7] [--s3]
"""

import argparse
import itertools
import json
import re
import shutil
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from tests.real.servers import MinIO
from tools.lab.driver import ENGINES
from tools.lab.splits import Trial, objects, s3_backend

_PAIR = 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" { input = terraform_data.a.id }\n'
_STARTS_NO_COMMAND = re.compile(r"\s*(#|fi$|}$|$|\w+\(\) {)")


class Stops:
    def __init__(self, trial, s3=None):
        self._trial, self._s3 = trial, s3
        self._bucket = s3.list_buckets()["Buckets"][0]["Name"] if s3 else None
        self._script = trial.out / "split.sh"
        self._whole = self._script.read_text()

    def kill(self, place, *arguments):
        """At the first line with this text, or after this many lines. False if the script ends before that."""
        if isinstance(place, str):
            self._script.write_text(self._whole.replace(place, f"kill -9 $$; {place}", 1))
        else:
            self._script.write_text(self._counting_down(place))
        run = self._trial.script(*arguments)
        self._script.write_text(self._whole)
        assert run.returncode in (0, -9), run.stdout + run.stderr
        return run.returncode == -9

    def faults_of_the_stop(self):
        kept = {item for text in self._states().values() for item in objects(json.loads(text or "{}"))}
        if kept != set(objects(self._trial.before)):
            yield "an object is in no state"

    def faults_of_a_new_run(self, *arguments):
        trial = self._trial
        if trial.engine(trial.old.folder, "plan", "-detailed-exitcode").returncode == 2:
            yield "the old root module plans a change"
        if (run := trial.script(*arguments)).returncode:
            yield run.stdout + run.stderr
        elif not arguments:
            yield from trial.faults()
        elif self._held() != sorted([objects(trial.before), *([] for _ in trial.split.parts)]):
            yield "the old state does not hold every object alone"
        elif trial.engine(trial.old.folder, "plan", "-detailed-exitcode").returncode:
            yield "the old root module cannot be used again"

    def every_line(self, *arguments):
        """For each stop, its faults and whether the script was run again. That needs doing once for what is left."""
        start, states, seen = self._trial.folder.with_name("start"), self._states(), set()
        shutil.copytree(self._trial.folder, start)
        for lines in itertools.count():
            self._restore(start, states)
            if not self.kill(lines, *arguments):
                break
            faults, is_new = list(self.faults_of_the_stop()), (left := self._left()) not in seen
            seen.add(left)
            yield [*faults, *(self.faults_of_a_new_run(*arguments) if is_new else ())], is_new
        shutil.rmtree(start)

    def _counting_down(self, lines):
        head, mark, rest = self._whole.partition("open_old_state() {\n")
        functions, last_mark, tail = rest.partition("\naction=move")
        stop = '[ "$lines_left" -gt 0 ] || kill -9 $$; lines_left=$((lines_left - 1));'
        counted = (
            line if _STARTS_NO_COMMAND.match(line) or before.endswith(("|", "\\")) else f"{stop} {line}"
            for before, line in itertools.pairwise(["", *functions.splitlines()])
        )
        return f"{head}lines_left={lines}\n{mark}" + "\n".join(counted) + last_mark + tail

    def _states(self):
        if not self._s3:
            paths = [self._trial.old.state, *self._trial.out.glob("*/terraform.tfstate")]
            return {str(path): path.read_bytes() for path in paths}
        keys = [item["Key"] for item in self._s3.list_objects_v2(Bucket=self._bucket)["Contents"]]
        return {key: self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read() for key in keys}

    def _held(self):
        return sorted(objects(json.loads(text or "{}")) for text in self._states().values())

    def _left(self):
        """The states, and the names of all files but the script's scratch copies, which it writes before it reads."""
        files = (path for path in self._trial.out.rglob("*") if "copies" not in path.parts)
        return frozenset(self._states().items()), frozenset(files)

    def _restore(self, start, states):
        shutil.rmtree(self._trial.folder)
        shutil.copytree(start, self._trial.folder)
        for key in self._states() if self._s3 else ():
            if key in states:
                self._s3.put_object(Bucket=self._bucket, Key=key, Body=states[key])
            else:
                self._s3.delete_object(Bucket=self._bucket, Key=key)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", choices=ENGINES, default=ENGINES[0])
    parser.add_argument("--s3", action="store_true", help="keep the states in MinIO")
    arguments = parser.parse_args()
    trial, files = Trial(arguments.engine, arguments.folder.resolve() / "live"), {"main.tf": _PAIR}
    totals = Counter()
    with MinIO(arguments.folder) if arguments.s3 else nullcontext() as minio:
        if minio:
            files["backend.tf"], environment = s3_backend(minio, arguments.engine)
            trial.old.environment |= environment
        trial.old.write(files)
        trial.old.must("apply", "-auto-approve")
        trial.write("terraform_data.b")
        stops = Stops(trial, minio.s3 if minio else None)
        for options in ((), ("--undo",)):
            for number, (faults, was_run_again) in enumerate(stops.every_line(*options)):
                totals.update({"stops": 1, "run again": int(was_run_again), "FAILED": int(bool(faults))})
                print(*options, number, "->", "\n".join(faults) or "ok", flush=True)
    print(dict(totals))
    return 1 if totals["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
