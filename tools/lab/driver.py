"""Runs a real engine in a folder, with no network."""

import os
import re
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.real.programs import PROVIDER_MIRROR, engine_program

ENGINES = ("terraform@1.5.7", "terraform@1.10.3", "terraform@1.15.5", "opentofu@1.11.5")

_APPLY_GRAPH = "building apply graph to check for errors"
_DESTROY_EDGE = re.compile(r"DestroyEdgeTransformer2?: (.+ has stored dependency of .+)")


@dataclass(frozen=True)
class Run:
    ok: bool
    output: str
    cpu_seconds: float
    trace: str = ""

    @property
    def cycle(self):
        return "Error: Cycle" in self.output

    @property
    def destroy_edges(self):
        """The trace's lines for the apply graph, or None where the run did not get that far."""
        _, reached, rest = self.trace.rpartition(_APPLY_GRAPH)
        return _DESTROY_EDGE.findall(rest) if reached else None


class EngineError(RuntimeError):
    pass


class Workspace:
    def __init__(self, engine, folder):
        self.engine = engine
        self.folder = Path(folder)
        self.state = self.folder / "terraform.tfstate"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "cli.tfrc"
        settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{PROVIDER_MIRROR}" }}\n}}\n')
        self.environment = {
            "PATH": f"{engine_program(engine).parent}{os.pathsep}{os.defpath}",
            "HOME": str(self.folder),
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TF_CLI_CONFIG_FILE": str(settings),
            "TF_CLI_ARGS": "-no-color",
            "TF_IN_AUTOMATION": "1",
            "TF_INPUT": "0",
            "GOMAXPROCS": "1",
        }

    def write(self, files):
        """Make `files` the whole configuration."""
        for old in [*self.folder.glob("*.tf"), *self.folder.glob("modules/**/*.tf")]:
            old.unlink()
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def run(self, *arguments, trace=False):
        """Run the engine, first installing modules and providers if it asks for that."""
        run = self._run([engine_program(self.engine), *arguments], trace)
        if not run.ok and re.search(r"(terraform|tofu)\s+init", run.output):
            self._run([engine_program(self.engine), "init"], trace=False)
            run = self._run([engine_program(self.engine), *arguments], trace)
        return run

    def must(self, *arguments):
        run = self.run(*arguments)
        if not run.ok:
            raise EngineError(f"{self.engine} {' '.join(arguments)} failed:\n{run.output}")
        return run

    def _run(self, command, trace):
        log = self.folder / "trace.log"
        log.unlink(missing_ok=True)
        environment = self.environment | ({"TF_LOG_CORE": "trace", "TF_LOG_PATH": str(log)} if trace else {})
        before = _cpu_of_children()
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Run(done.returncode == 0, done.stdout, _cpu_of_children() - before, log.read_text() if trace else "")


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
