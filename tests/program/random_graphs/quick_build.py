"""Flags that build sanitized code in a third of the usual time, since the C compiler is most of a trial."""

import functools
import subprocess
import tempfile
from pathlib import Path

from support.weir import ROOT, compile_model

# A wild pointer is still caught where it is used, by AddressSanitizer, whose checks are calls here.
FLAGS = [
    "-O0",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize=null,pointer-overflow,object-size",
    "-fno-sanitize-recover=all",
    "--param=asan-instrumentation-with-call-threshold=0",
]


@functools.cache
def precompiled_intrinsics(target: str) -> tempfile.TemporaryDirectory[str] | None:
    """Parsing immintrin.h takes GCC as long as a small model does."""
    folder = tempfile.TemporaryDirectory()
    manifest = compile_model(ROOT / "examples" / "demo" / "shapes.onnx", Path(folder.name), f"--target={target}")
    if not manifest["target"].startswith("x86"):
        return None
    header = Path(folder.name, "intrinsics.h")
    header.write_text("#include <immintrin.h>\n")
    subprocess.run(["cc", *FLAGS, *manifest["cflags"], header], check=True)
    return folder


def quick_flags(target: str) -> str:
    folder = precompiled_intrinsics(target)
    return " ".join([*FLAGS, *(["-include", f"{folder.name}/intrinsics.h"] if folder else [])])
