"""What a command takes."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of the largest process


def cost_of(*command: str | Path) -> Cost:
    """By GNU time, since a child of this process would start with all of PyTorch's memory to its name."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%e %U %S %M", f"--output={report.name}", *command]
        subprocess.run(timed, check=True, stdout=subprocess.DEVNULL)
        seconds, user, system, kibibytes = map(float, report.read().split())
    return Cost(seconds, user + system, int(kibibytes) * 1024)
