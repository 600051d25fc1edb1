"""Everything that needs an NVIDIA GPU: the tests, the suite under compute-sanitizer, and speed beside PyTorch.

It fetches nothing. It needs build/bin/weir, CUDA, and a Python with pytest, onnx, onnxruntime and torch.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.generated import WEIR
from bench.models import ROOT
from bench.table import print_heading, print_row


@dataclass(frozen=True)
class Aim:
    launches: int  # at most
    speed: float  # at least, against the fastest of the peer's variants that have `variant` in their labels
    variant: str = ""


AIMS = {
    "inverted_residual": Aim(1, 2),
    "tiny_mlp": Aim(1, 2),
    "espcn": Aim(2, 1.5),
    "mobilenet_v2_b1": Aim(25, 1.5),
    "mobilenet_v2_b64": Aim(25, 1.5),
    "gemm": Aim(1, 0.85, "eager"),  # which calls cuBLAS
    "attention": Aim(1, 0.85, "sdpa_flash"),
}
WORKLOADS = ["softmax", "layernorm_residual", "bias_gelu", "transpose", "harris", "blur_chain", *AIMS]
SANITIZERS = ["memcheck", "racecheck"]
LARGEST_ERRORS = {"float16": 1e-2, "float32": 1e-5}  # relative, as the workloads' script allows PyTorch


def passes(*command: str | Path, runner: str = "") -> bool:
    return (
        subprocess.run(command, cwd=ROOT, env=os.environ | {"WEIR_RUNNER": runner, "WEIR_KERNELS": "1"}).returncode == 0
    )


def tests_pass(sanitizer: str) -> bool:
    return passes(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "tests/program/gpu",
        "-k",
        "not opencl and not fake_cuda",
        runner=sanitizer,
    )


def suite_passes(shared: Path, sanitizer: str) -> bool:
    checker = shared / "tools" / "check_models.py"
    return passes(sys.executable, checker, shared / "models", "--weir", WEIR, "--", "--target=cuda", runner=sanitizer)


def weir(command: str, folder: Path, *flags: str | Path) -> str:
    """What it prints for the folder's model. Its errors go to the terminal. In the source, weights would slow nvcc."""
    return subprocess.check_output([WEIR, command, folder / "model.onnx", "--weights=extern", *flags], text=True)


def relative_error(folder: Path, flags: list[str]) -> float:
    case = folder / "cases" / "0"
    inputs = [f"--input={path}" for path in sorted(case.glob("input_*.npy"))]
    weir("run", folder, *inputs, "-o", folder, *flags)
    got, expected = (np.load(where / "output_0.npy").astype(np.float32) for where in (folder, case))
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def speed_against(peer: dict[str, Any], variant: str, microseconds: float) -> tuple[float, str] | None:
    """Weir's speed against the fastest variant that has this in its label, and that label. None if they all failed."""
    timed = [
        (min(it["us"], it["graph_us"]), label) for label, it in peer["peers"].items() if "us" in it and variant in label
    ]
    return (min(timed)[0] / microseconds, min(timed)[1]) if timed else None


def row_for(name: str, ours: dict[str, Any], peer: dict[str, Any], error: float) -> list[str]:
    microseconds = 1e6 * ours["seconds"]
    speeds = [speed_against(peer, variant, microseconds) for variant in ("compile", "")]
    verdict = ""
    if aim := AIMS.get(name):
        speed = speed_against(peer, aim.variant, microseconds)
        met = speed and speed[0] >= aim.speed and ours["launches"] <= aim.launches and is_right(peer, error)
        verdict = f"{'met' if met else 'missed'}: {speed[0]:.2f} of {aim.speed}" if speed else "no peer"
    return [
        name,
        str(ours["launches"]),
        str(ours["workspace_bytes"]),
        f"{error:.1e}",
        f"{microseconds:.1f}",
        f"{peer['limit_us'] / microseconds:.0%}",
        *(f"{it[0]:.2f} ({it[1]})" if it else "failed" for it in speeds),
        verdict,
    ]


def is_right(peer: dict[str, Any], error: float) -> bool:
    return error < LARGEST_ERRORS[peer["dtype"]]


def runs_right(folder: Path, peer: dict[str, Any], target: str, candidates: int) -> bool:
    """Prints the workload's row."""
    flags = [f"--target={target}"]
    try:
        if candidates > 1:
            weir("tune", folder, *flags, f"--candidates={candidates}", "-o", folder / "tuning.json")
            flags.append(f"--tuning={folder / 'tuning.json'}")
        error = relative_error(folder, flags)
        print_row(*row_for(folder.name, json.loads(weir("bench", folder, "--json", *flags)), peer, error))
    except subprocess.CalledProcessError:
        return False
    return is_right(peer, error)


def report_speed(shared: Path, names: list[str], targets: list[str], candidates: int) -> list[str]:
    """Returns the workloads that fail, or whose results are wrong."""
    wrong = []
    script = [sys.executable, str(shared / "peers" / "gpu_workloads.py")]
    with tempfile.TemporaryDirectory() as scratch:
        timings = Path(scratch) / "peers.json"
        subprocess.run([*script, "export", scratch, *names], check=True)
        subprocess.run([*script, "time", *names, "--json", timings], check=True)
        report = json.loads(timings.read_text())
        columns = ["launches", "workspace", "error", "µs", "of the limit", "torch.compile / Weir", "best / Weir", "aim"]
        for target in targets:
            print_heading(f"{report['device']}, {target}", "workload", *columns)
            for name in names:
                if not runs_right(Path(scratch) / name, report["workloads"][name], target, candidates):
                    wrong.append(f"{name} for {target}")
    return wrong


def main() -> int:
    steps = ["tests", "suite", "speed"]
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="those to time")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds models/, peers/ and tools/")
    parser.add_argument("--only", choices=steps, action="append", help="take this step; may be repeated")
    parser.add_argument("--target", action="append", help="time this one (default: cuda); may be repeated")
    parser.add_argument("--candidates", type=int, default=1, help="how many `weir tune` may try for each workload")
    arguments = parser.parse_args()
    chosen, shared = arguments.only or steps, arguments.shared.resolve()
    if not passes("sh", "-c", "nvidia-smi -L"):
        parser.exit(1, "error: this machine has no NVIDIA GPU\n")
    for program in ["nvcc", *(["compute-sanitizer"] if set(chosen) != {"speed"} else [])]:
        if not shutil.which(program):
            parser.exit(1, f"error: {program} is not on the PATH\n")

    failed = []
    for tool in SANITIZERS:
        sanitizer = f"compute-sanitizer --tool {tool} --error-exitcode 1"
        if "tests" in chosen and not tests_pass(sanitizer):
            failed.append(f"the tests under {tool}")
        if "suite" in chosen and not suite_passes(shared, sanitizer):
            failed.append(f"the suite under {tool}")
    if "speed" in chosen:
        failed += report_speed(shared, arguments.workloads, arguments.target or ["cuda"], arguments.candidates)
    for step in failed:
        print("failed:", step, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
