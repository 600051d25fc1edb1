"""Text in, one pass, text out. Run as `lit tests/lit`."""

import os
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
build = here.parents[1] / "build"

config.name = "Weir"
config.suffixes = [".weir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = str(build / "lit")

# The weir under test comes before any that is installed. Debian keeps FileCheck, not and split-file off the PATH.
folders = [build / "bin", config.environment["PATH"], *sorted(Path("/usr/lib").glob("llvm-*/bin"), reverse=True)]
config.environment["PATH"] = os.pathsep.join(map(str, folders))
config.environment["WEIR_VERIFY_PASSES"] = "1"
