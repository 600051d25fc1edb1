"""A 4-bit language model beside onnxruntime on the same file: its answers, its memory, and its tokens in a second."""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from bench.generated import WEIR, Loaded, build_library
from bench.hub.cost import cost_of
from bench.models import ROOT
from bench.table import print_heading, print_row
from bench.turns import time_in_turns, time_rounds

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "<|im_start|>user\nWhat is a weir, and why do people build them?<|im_end|>\n<|im_start|>assistant\n"
PROMPT = 128
CAPACITY = 2048
FILLS = [128, 1024, CAPACITY - 1]
STEPS = 64
MARGIN = 0.5  # by which onnxruntime may prefer another token
TOLERANCE = 1e-4  # of the largest logit, in float32
FLAGS = [
    "--weights=extern",
    "--state=past_key_values.*=present.*",
    "--dim=batch_size=1",
    "--dim=kv_cache_dim=64",
    f"--dim=sequence_length=1..{PROMPT}",
    f"--dim=past_sequence_length=0..{CAPACITY - 1}",
    f"--dim=total_sequence_length=1..{CAPACITY}",
]

Logits = NDArray[np.float32]
# Given some tokens and how many came before, the function that runs them and returns the last one's logits.
Feeder = Callable[[list[int], int], Callable[[], Logits]]


def exported(precision: str, cache: Path) -> Path:
    folder = cache / MODEL / precision
    if not (folder / "tokenizer.json").exists():
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", MODEL, "-p", precision, "-e", "cpu"]
        places = ["-o", str(folder), "-c", str(cache / "downloads")]
        subprocess.run([*builder, *places, "--extra_options", "hf_token=false"], check=True)
    return folder / "model.onnx"


def address(array: NDArray[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class WeirDecoder(Loaded):
    def __init__(self, weir: Path, file: Path, folder: Path, *flags: str) -> None:
        self.cost = cost_of(weir, "compile", file, "--name=model", "-o", folder, *FLAGS, *flags)
        build_library(folder, json.loads((folder / "model.json").read_text()))
        super().__init__(folder)
        self.entry = ctypes.CDLL(str(folder / "model.so")).model_run
        self.weights = np.memmap(folder / "model.weights", mode="r")

    def feed(self, tokens: list[int], past: int) -> Callable[[], Logits]:
        total = past + len(tokens)
        sizes = {"sequence_length": len(tokens), "past_sequence_length": past, "total_sequence_length": total}
        dims = [sizes[dim["name"]] for dim in self.manifest["dims"]]
        context = np.array([self.weights.ctypes.data])
        arrays = [np.array(tokens), np.ones(total, np.int64), self.outputs[0], *self.state, self.workspace]
        last = self.outputs[0][0, min(len(tokens), self.outputs[0].shape[1]) - 1]

        def run() -> Logits:
            if self.entry(address(context), *dims, *map(address, arrays)) != 0:
                sys.exit(f"error: the run of {len(tokens)} tokens after {past} was refused")
            return np.asarray(last)

        return run


class PeerDecoder:
    """Its past and present share their buffers, as onnxruntime-genai has them, so that it copies no cache either."""

    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self.caches = {
            port.name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((1, port.shape[1], CAPACITY, 64), np.float32))
            for port in self.session.get_inputs()[2:]
        }

    def feed(self, tokens: list[int], past: int) -> Callable[[], Logits]:
        inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, past + len(tokens)), np.int64)}
        logits = np.zeros((1, len(tokens), self.session.get_outputs()[0].shape[2]), np.float32)
        binding = self.session.io_binding()
        binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        for name, cache in self.caches.items():
            binding.bind_ortvalue_input(name, cache)
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), cache)

        def run() -> Logits:
            for name, array in inputs.items():
                binding.bind_cpu_input(name, array)
            self.session.run_with_iobinding(binding)
            return np.asarray(logits[0, -1])

        return run


def compare(ours: Feeder, theirs: Feeder, tokens: list[int]) -> tuple[float, float]:
    """Over greedy steps: the most by which the peer prefers another token, and the largest relative error."""
    past, gaps, errors = 0, [], []
    for _ in range(STEPS):
        got, expected = ours(tokens, past)(), theirs(tokens, past)()
        past, tokens = past + len(tokens), [int(got.argmax())]
        gaps.append(expected.max() - expected[tokens[0]])
        errors.append(np.abs(got - expected).max() / np.abs(expected).max())
    return float(np.max(gaps)), float(np.max(errors))


def readers(weights: NDArray[Any], folder: Path) -> list[Callable[[], object]]:
    """Each reads all of the weights, in its own number of streams."""
    source = ROOT / "bench" / "read.c"
    subprocess.run(["cc", "-O2", "-march=native", "-shared", "-fPIC", source, "-o", "read.so"], check=True, cwd=folder)
    read = ctypes.CDLL(str(folder / "read.so")).read_all
    return [partial(read, address(weights), ctypes.c_size_t(weights.size), streams) for streams in (1, 2, 4, 8)]


def report_answers(decoders: dict[str, tuple[Path, WeirDecoder]]) -> None:
    columns = ["file", "weights", "workspace", "cache", "compiler's memory", "its seconds", "gap", "largest error"]
    print_heading(f"{MODEL} over {STEPS} greedy steps. Sizes are in MiB.", "export", *columns)
    for precision, (file, decoder) in decoders.items():
        tokens = tokenizers.Tokenizer.from_file(str(file.with_name("tokenizer.json"))).encode(QUESTION).ids
        gap, error = compare(decoder.feed, PeerDecoder(file).feed, tokens)
        stored = sum(path.stat().st_size for path in file.parent.glob(f"{file.name}*"))
        sizes = [stored, decoder.weights.size, decoder.workspace.size, decoder.state[0].size, decoder.cost.peak_bytes]
        figures = [*(f"{size / 2**20:,.1f}" for size in sizes), f"{decoder.cost.seconds:.0f}"]
        print_row(precision, *figures, f"{gap:.2f}", f"{error:.1e}")
        if not (gap <= MARGIN and (precision != "fp32" or error <= TOLERANCE)):
            sys.exit(f"error: the answers of the {precision} export differ from onnxruntime's")


def report_speed(file: Path, last: WeirDecoder, every: WeirDecoder, folder: Path) -> None:
    peer = PeerDecoder(file)
    prompt = np.random.default_rng(0).integers(100, 20_000, PROMPT).tolist()
    for past in range(0, CAPACITY, PROMPT):
        for decoder in (last, peer):
            decoder.feed(prompt, past)()
    columns = ["Weir", "onnxruntime", "Weir / onnxruntime", "GB/s read", "share of the read bandwidth"]
    print_heading("Tokens in a second, on one thread.", "run", *columns)
    for fill in FILLS:
        turns = last.feed([1000], fill), peer.feed([1000], fill), *readers(last.weights, folder)
        ours, theirs, *reads = time_in_turns(*turns)
        rate = (last.weights.size + last.state[0].size * fill / CAPACITY) / ours
        share = [f"{rate / 1e9:.1f}", f"{rate / (last.weights.size / min(reads)):.0%}"]
        print_row(f"a token after {fill:,}", f"{1 / ours:.0f}", f"{1 / theirs:.0f}", f"{theirs / ours:.2f}", *share)
    *times, theirs = time_in_turns(every.feed(prompt, 0), last.feed(prompt, 0), peer.feed(prompt, 0))
    for name, ours in zip([f"a prompt of {PROMPT}", "the same with --last"], times, strict=True):
        print_row(name, f"{PROMPT / ours:,.0f}", f"{PROMPT / theirs:,.0f}", f"{theirs / ours:.2f}", "", "")


def report_threads(one: WeirDecoder, two: WeirDecoder, twin: WeirDecoder) -> None:
    """Processes that map one file find each other's weights in the last cache, which two threads cannot."""
    columns = ["1 thread", "2 threads", "gain", "gain of 2 processes", "share of that"]
    print_heading("Tokens in a second, with --last.", "run", *columns)
    prompt = list(range(1000, 1000 + PROMPT))
    for name, tokens, past, other in [
        (f"a prompt of {PROMPT}", prompt, 0, one),
        (f"a token after {PROMPT}, one file", [1000], PROMPT, one),
        (f"a token after {PROMPT}, a file for each process", [1000], PROMPT, twin),
    ]:
        runs = one.feed(tokens, past), two.feed(tokens, past)
        if runs[0]().tobytes() != runs[1]().tobytes():
            sys.exit("error: two threads give other logits than one")
        alone, threads, processes = time_rounds(*runs, other.feed(tokens, past))
        gains = [f"{alone / threads:.2f}", f"{alone / processes:.2f}", f"{processes / threads:.0%}"]
        print_row(name, f"{len(tokens) / alone:,.0f}", f"{len(tokens) / threads:,.0f}", *gains)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.hub.chat", description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "hub", help="where the exported files stay")
    parser.add_argument("--weir", type=Path, default=WEIR, help="the program")
    arguments = parser.parse_args()
    narrow, wide = exported("int4", arguments.cache), exported("fp32", arguments.cache)
    with tempfile.TemporaryDirectory() as scratch:

        def built(file: Path, *flags: str) -> WeirDecoder:
            return WeirDecoder(arguments.weir, file, Path(tempfile.mkdtemp(dir=scratch)), *flags)

        last = built(narrow, "--last=logits")
        report_answers({"int4": (narrow, last), "fp32": (wide, built(wide, "--last=logits"))})
        report_speed(narrow, last, built(narrow), Path(scratch))
        report_threads(last, built(narrow, "--last=logits", "--threads=2"), built(narrow, "--last=logits"))


if __name__ == "__main__":
    main()
