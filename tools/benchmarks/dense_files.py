"""Peak memory and CPU time of `tfknot analyze` on files that are small on disk and large once parsed.

python -m tools.benchmarks.dense_files
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

MIB = 1024 * 1024
_STATE = '{"version":4,"serial":1,"resources":[{"type":"a","name":"b","instances":[%s{}]}]}'
_INPUTS = {
    "an empty list": ("main.tf", "locals {\n a = [%s]\n}\n", "", 0),
    "1.5 MiB list of numbers": ("main.tf", "locals {\n a = [%s]\n}\n", "1,", 3 * MIB // 4),
    "15 MiB list of numbers": ("main.tf", "locals {\n a = [%s]\n}\n", "1,", 15 * MIB // 2),
    "15 MiB list of networks": ("main.tf", "locals {\n a = [%s]\n}\n", '"10.100.200.0/24",', 15 * MIB // 18),
    "15 MiB list in .tf.json": ("main.tf.json", '{"locals":{"a":[%s1]}}', "1,", 15 * MIB // 2),
    "20 million empty instances": ("terraform.tfstate", _STATE, "{},", 20_000_000),
}


def main():
    for title, (name, frame, item, count) in _INPUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            start, end = frame.split("%s")
            # Written in pieces, since a child's peak counts the memory of this process too.
            with Path(folder, name).open("w") as file:
                file.writelines([start, *[item * 1000] * (count // 1000), end])
            command = [Path(sys.executable).with_name("tfknot"), "analyze", Path(folder, name)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
                refusal = child.stderr.read().strip()
                usage = os.wait4(child.pid, 0)[2]
        seconds = usage.ru_utime + usage.ru_stime
        print(f"{title}: {usage.ru_maxrss // 1024} MiB, {seconds:.1f} CPU seconds. {refusal[-130:]}", flush=True)


if __name__ == "__main__":
    main()
