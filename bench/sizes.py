"""One build for every size, beside the peer at each size, and beside a build for one size."""

import ctypes
import math
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from bench.generated import Loaded, build_library, compile_model
from bench.models import Arrays, Model
from bench.peers import onnx_runtime
from bench.table import print_heading, print_row
from bench.turns import Inference, time_in_turns

TOKENS = [1, 12, 37, 128, 512]
FIXED_TOKENS = 128
PHONEMES = [20, 100, 250]
# The node of Piper's that counts out the frames of speech, whose number no shape bounds.
FRAMES = "/Range=1..1024"
TOLERANCE = 1e-3  # of the largest value in an output


class OpenModel(Loaded):
    """A model of one output, whose dimensions each run is given."""

    def __init__(self, file: Path, folder: Path, *flags: str) -> None:
        build_library(folder, compile_model(Model(file.stem, file, []), folder, *flags))
        super().__init__(folder)
        self.file = file
        self.entry = ctypes.CDLL(str(folder / "model.so")).model_run
        self.sizes = [np.zeros(len(self.manifest["sizes"]), np.int32)] if "sizes" in self.manifest else []

    def at(self, dims: list[int], inputs: Arrays) -> Inference:
        """Checks one run against onnxruntime, and gives the function that repeats it."""
        arrays: list[Any] = [*inputs, *self.outputs, *self.sizes, *self.state, self.workspace]
        infer = partial(self.entry, *dims, *(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))
        session = onnxruntime.InferenceSession(self.file, providers=["CPUExecutionProvider"])
        expected = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})[0]
        status = infer()
        error = np.abs(self.outputs[0].ravel()[: expected.size] - expected.ravel()).max() / np.abs(expected).max()
        if status != 0 or not error <= TOLERANCE or any(math.prod(sizes) != expected.size for sizes in self.sizes):
            sys.exit(f"error: {self.file.name} at {dims}: Weir's output differs from onnxruntime's")
        return infer


def print_times(size: int, seconds: list[float]) -> None:
    weir, *others = seconds
    fixed = [f"{others[1] * 1e3:,.2f}", f"{weir / others[1]:.3f}"] if len(others) > 1 else ["", ""]
    print_row(str(size), f"{weir * 1e3:,.2f}", f"{others[0] * 1e3:,.2f}", f"{others[0] / weir:.2f}", *fixed)


def report_text(folder: Path) -> None:
    file = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model = OpenModel(file, folder / "open", "--dim=batch_size=1", f"--dim=sequence_length=1..{max(TOKENS)}")
    fixed = OpenModel(file, folder / "fixed", "--dim=batch_size=1", f"--dim=sequence_length={FIXED_TOKENS}")
    title = f"all-MiniLM-L6-v2 in {model.manifest['ram_bytes']:,} bytes of RAM, in milliseconds."
    print_heading(title, "tokens", "Weir", "onnxruntime", "onnxruntime / Weir", "fixed", "Weir / fixed")
    for tokens in TOKENS:
        words = np.random.default_rng(0).integers(1000, 20_000, (1, tokens))
        inputs = [words, np.ones_like(words), np.zeros_like(words)]
        beside = [fixed.at([], inputs)] if tokens == FIXED_TOKENS else []
        print_times(tokens, time_in_turns(model.at([tokens], inputs), onnx_runtime(file, inputs), *beside))


def report_speech(folder: Path) -> None:
    file = Path(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
    model = OpenModel(file, folder, "--dim=batch_size=1", "--dim=phonemes=1..256", f"--dim={FRAMES}")
    title = f"Piper without noise in {model.manifest['ram_bytes']:,} bytes of RAM, in milliseconds."
    print_heading(title, "phonemes", "Weir", "onnxruntime", "onnxruntime / Weir", "", "")
    for count in PHONEMES:
        # As Piper gives them, with a blank after each.
        phonemes = np.random.default_rng(0).integers(14, 39, (1, count)) * (np.arange(count) % 2)
        inputs = [phonemes, np.array([count]), np.array([0, 1, 0], np.float32)]
        print_times(count, time_in_turns(model.at([count], inputs), onnx_runtime(file, inputs)))


def report() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        report_text(Path(scratch, "text"))
        report_speech(Path(scratch, "speech"))
