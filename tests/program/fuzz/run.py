"""Runs libFuzzer on Weir's readers. Each corpus grows in build/fuzz/corpus, and what fails is saved in build/fuzz."""

import argparse
import os
import subprocess
import sys

from fuzz.seeds import LARGEST, seeds_of
from support.weir import ROOT

READERS = ["onnx", "tflite", "weir", "graph", "schedule", "target", "npy"]
FOLDER = ROOT / "build" / "fuzz"

# A model may ask for seconds of constant folding, which coverage and the sanitizers make many times slower.
LIMITS = ["-timeout=300", "-rss_limit_mb=4096", "-malloc_limit_mb=2048", f"-max_len={LARGEST}"]


def is_clean(reader: str, seconds: int) -> bool:
    corpus = FOLDER / "corpus" / reader
    if not corpus.exists():
        seeds = seeds_of(reader)
        corpus.mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"--reader={reader}", f"-max_total_time={seconds}", f"-artifact_prefix={FOLDER}/{reader}-", *LIMITS]
    # Protobuf's library is not instrumented, so its containers do not keep AddressSanitizer's marks.
    environment = {**os.environ, "ASAN_OPTIONS": "detect_container_overflow=0"}
    done = subprocess.run([FOLDER / "bin" / "fuzz", *flags, corpus], env=environment, stderr=subprocess.PIPE)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(f"{reader}:", "\n".join(lines[-60:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.run", description=__doc__)
    parser.add_argument("readers", nargs="*", help=f"some of {', '.join(READERS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=1200, help="for each")
    arguments = parser.parse_args()
    results = [is_clean(reader, arguments.seconds) for reader in arguments.readers or READERS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
