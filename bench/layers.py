"""Where the time goes: each kernel's share of the samples that `perf` takes."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from time import perf_counter

from bench.generated import Generated, Loaded, printed_lines, random_like
from bench.models import Model
from bench.table import print_heading, print_row
from bench.turns import time_in_turns

SECONDS = 2
KERNELS = 12


def samples_by_function(folder: Path) -> Counter[str]:
    data = str(folder / "perf.data")
    subprocess.run(
        ["perf", "record", "--quiet", "-e", "cpu-clock", "-o", data, sys.executable, "-m", __name__, folder], check=True
    )
    lines = printed_lines("perf", "script", "-i", data, "--dsos", "model.so", "--fields", "ip,sym")
    return Counter(line.split()[1].partition(".")[0] for line in lines)  # GCC names its clones f.constprop.0


def report(models: list[Model]) -> None:
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            generated = Generated(model, Path(scratch))
            [seconds] = time_in_turns(generated.infer)
            samples = samples_by_function(generated.folder)
            source = (generated.folder / "model.c").read_text()
        summaries = dict(re.findall(r"WEIR_KERNEL void (\w+)\([^{]*\{\s*/\* (.*?) \*/", source))
        title = f"{model.name}: the kernels that take longest. Layers of one shape share the first one's kernel."
        print_heading(title, "kernel", "microseconds", "share", "one call")
        for name, count in samples.most_common(KERNELS):
            share = count / samples.total()
            print_row(
                name.removeprefix("model_"), f"{share * seconds * 1e6:,.1f}", f"{share:.1%}", summaries.get(name, "")
            )


def keep_running(folder: Path) -> None:
    loaded = Loaded(folder)
    loaded.run(random_like(loaded.inputs))
    end = perf_counter() + SECONDS
    while perf_counter() < end:
        loaded.infer()


if __name__ == "__main__":
    keep_running(Path(sys.argv[1]))
