"""How long Weir takes over each model, and the C compiler over Weir's output."""

import tempfile
from pathlib import Path
from time import perf_counter

from bench.generated import build_library, compile_model
from bench.models import Model
from bench.table import print_heading, print_row


def report(models: list[Model]) -> None:
    print_heading("Seconds to compile, for the host.", "model", "file (kB)", "weir compile", "cc -O2")
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            start = perf_counter()
            manifest = compile_model(model, Path(scratch))
            compiled = perf_counter()
            build_library(Path(scratch), manifest)
            built = perf_counter()
        kilobytes = model.file.stat().st_size / 1000
        print_row(model.name, f"{kilobytes:,.0f}", f"{compiled - start:.2f}", f"{built - compiled:.2f}")
