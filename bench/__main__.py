"""Measures Weir's speed beside its peers, its RAM and its compile times, and prints Markdown tables."""

import argparse
import subprocess
from pathlib import Path

from bench import compile_time, ram, speed
from bench.models import ROOT, default_models, load_model

REPORTS = {"speed": speed.report, "ram": ram.report, "compile": compile_time.report}


def printed_lines(*command: str) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def print_machine() -> None:
    cpu = next(line for line in printed_lines("env", "LC_ALL=C", "lscpu") if line.startswith("Model name:"))
    print("CPU:", cpu.partition(":")[2].strip())
    print("C compiler:", printed_lines("cc", "--version")[0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="models' files or folders (default: the suite)")
    parser.add_argument("--suite", type=Path, default=ROOT.parent / "shared" / "models", help="where the suite is")
    parser.add_argument("--only", choices=REPORTS, action="append", help="print this table; may be repeated")
    arguments = parser.parse_args()

    models = [load_model(path) for path in arguments.models or default_models(arguments.suite)]
    print_machine()
    for name in arguments.only or REPORTS:
        REPORTS[name](models)


if __name__ == "__main__":
    main()
