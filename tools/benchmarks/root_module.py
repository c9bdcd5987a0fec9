"""Times a prediction with a base against the engine's `plan -refresh=false`, on a root module that you supply.

    python -m tools.benchmarks.root_module FOLDER BASE [--engine terraform@1.15.5] [--rounds 3]

FOLDER is initialised and holds terraform.tfstate. BASE is the same root module as it was last applied. The plan still
reads data sources, so point the providers at a mock. Times are CPU seconds, and the engine's include its providers'.
"""

import argparse
from pathlib import Path

from tests.real.programs import engine_program
from tools.benchmarks.analysis import analyzing, best, compare, compile_packages, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("base", type=Path)
    parser.add_argument("--engine", default="terraform@1.15.5")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder, program = options.folder, engine_program(options.engine)
    compile_packages()
    ours, theirs = best(
        analyzing(folder / "terraform.tfstate", "--config", folder, "--base", options.base),
        lambda: run(program, "plan", "-refresh=false", "-input=false", folder=folder),
        rounds=options.rounds,
    )
    compare(f"{folder.resolve().name} against {options.engine}", ours, theirs)


if __name__ == "__main__":
    main()
