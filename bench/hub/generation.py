"""Generates text with distilgpt2 and t5-small, as optimum exports them, and compares the tokens with onnxruntime's."""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from bench.generated import WEIR, aligned_bytes, build_library
from bench.models import ROOT
from bench.table import print_heading, print_row

Arrays = dict[str, NDArray[Any]]
TOKENS = 32
OPTIMUM = Path(__file__).parent / "optimum" / ".venv" / "bin" / "optimum-cli"


class Compiled:
    """A model under Weir. It keeps its caches, and is given their length."""

    def __init__(self, weir: Path, folder: Path, file: Path, *flags: str) -> None:
        folder = folder / file.stem
        options = "--name=model", "--weights=extern", "--dim=batch_size=1", *flags
        subprocess.run([weir, "compile", file, "-o", folder, *options], check=True, stdout=subprocess.DEVNULL)
        self._manifest = json.loads((folder / "model.json").read_text())
        self._library = ctypes.CDLL(str(build_library(folder, self._manifest)))
        self._weights = np.memmap(folder / "model.weights", mode="r")
        self._blocks = [
            aligned_bytes(size) for key in ("state", "workspace") if (size := self._manifest[f"{key}_bytes"])
        ]
        self._lengths = {length["dim"]: 0 for length in self._manifest.get("cache_lengths", [])}
        if self._lengths:
            self._library.model_reset(self._blocks[0].ctypes)

    def __call__(self, feed: Arrays) -> Arrays:
        inputs = [np.ascontiguousarray(feed[port["name"]]) for port in self._manifest["inputs"]]
        known = dict(self._lengths)
        for port, array in zip(self._manifest["inputs"], inputs, strict=True):
            known.update(zip(port.get("extents", port["shape"]), array.shape, strict=True))
        dims = [known[dim["name"]] for dim in self._manifest["dims"]]
        outputs = {}
        for k, port in enumerate(self._manifest["outputs"]):
            shape = np.array(port["shape"], np.int32)
            if "extents" in port:
                self._library[f"model_output{k}_shape"](*dims, shape.ctypes)
            outputs[port["name"]] = np.empty(shape, port["dtype"])
        context = ctypes.pointer(ctypes.c_void_p(self._weights.ctypes.data))
        arrays = (array.ctypes for array in (*inputs, *outputs.values(), *self._blocks))
        if status := self._library.model_run(context, *dims, *arrays):
            raise RuntimeError(f"the run returned {status}")
        for length in self._manifest.get("cache_lengths", []):
            self._lengths[length["dim"]] = self._library[length["function"]](*dims)
        return outputs


class Oracle:
    """A model under onnxruntime, on one thread. Its caches start empty, and go from each run to the next."""

    def __init__(self, file: Path, *flags: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._names = [port.name for port in self._session.get_outputs()]
        self._caches = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            for port in self._session.get_inputs()
            if port.name.replace("past_key_values", "present") in self._names
        }

    def __call__(self, feed: Arrays) -> Arrays:
        given = {port.name: (feed | self._caches)[port.name] for port in self._session.get_inputs()}
        outputs = dict(zip(self._names, self._session.run(None, given), strict=True))
        self._caches = {name: outputs[name.replace("past_key_values", "present")] for name in self._caches}
        return outputs


Loader = Callable[..., Callable[[Arrays], Arrays]]


def continued(load: Loader, folder: Path, tokens: list[int]) -> Iterator[int]:
    dims = "--dim=sequence_length=1..32", "--dim=past_sequence_length + sequence_length=1..256"
    model = load(folder / "model.onnx", "--state=past_key_values.*=present.*", *dims)
    length = 0
    while True:
        positions = np.arange(length, length + len(tokens))[None]
        length += len(tokens)
        feed = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, length), np.int64)}
        tokens = [int(model(feed | {"position_ids": positions})["logits"][0, -1].argmax())]
        yield tokens[0]


def translated(load: Loader, folder: Path, tokens: list[int]) -> Iterator[int]:
    dims = "--dim=encoder_sequence_length=1..64", "--dim=decoder_sequence_length=1"
    encoder = load(folder / "encoder_model.onnx", dims[0])
    first = load(folder / "decoder_model.onnx", *dims)
    caches = "--state=past_key_values.*.decoder.*=present.*.decoder.*", "--dim=past_decoder_sequence_length=0..63"
    decoder = load(folder / "decoder_with_past_model.onnx", *dims, *caches)
    mask = np.ones((1, len(tokens)), np.int64)
    (hidden,) = encoder({"input_ids": np.array([tokens]), "attention_mask": mask}).values()
    feed = {"encoder_attention_mask": mask, "encoder_hidden_states": hidden, "input_ids": np.array([[0]])}
    feed |= {name.replace("present", "past_key_values"): x for name, x in first(feed).items() if ".encoder." in name}
    while True:
        token = int(decoder(feed)["logits"][0, -1].argmax())
        feed["input_ids"] = np.array([[token]])
        yield token


SENTENCE = "A weir is a low dam across a river, which changes how the water flows and lets it pass over the top."
MODELS = {
    "distilbert/distilgpt2": ("text-generation-with-past", continued, SENTENCE),
    "google-t5/t5-small": ("text2text-generation-with-past", translated, f"translate English to German: {SENTENCE}"),
}


def exported(name: str, task: str, cache: Path) -> Path:
    """What the cache holds is not exported again."""
    folder = cache / name
    if not (folder / "exported").exists():
        subprocess.run(
            [OPTIMUM, "export", "onnx", "--model", name, "--task", task, folder], check=True, stdout=sys.stderr
        )
        (folder / "exported").touch()
    return folder


def timed(tokens: Iterator[int]) -> tuple[list[int], float]:
    """The first tokens, and how many of them came in a second, after the very first."""
    taken = [next(tokens)]
    start = time.perf_counter()
    taken += [next(tokens) for _ in range(TOKENS - 1)]
    return taken, (TOKENS - 1) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.hub.generation", description=__doc__)
    parser.add_argument("--only", choices=MODELS, action="append", help="take this model; may be repeated")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "hub", help="where the exported files stay")
    parser.add_argument("--weir", type=Path, default=WEIR, help="the program")
    arguments = parser.parse_args()

    columns = "same tokens", "tokens/s", "onnxruntime's"
    print_heading(f"{TOKENS} greedy tokens on one thread, with the caches as state.", "model", *columns)
    wrong = []
    for name in arguments.only or MODELS:
        task, generate, text = MODELS[name]
        folder = exported(name, task, arguments.cache)
        prompt = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
        with tempfile.TemporaryDirectory() as scratch:
            ours, speed = timed(generate(partial(Compiled, arguments.weir, Path(scratch)), folder, prompt))
        theirs, their_speed = timed(generate(Oracle, folder, prompt))
        print_row(name, str(np.equal(ours, theirs).sum()), f"{speed:.0f}", f"{their_speed:.0f}")
        if ours != theirs:
            wrong.append(name)
    if wrong:
        sys.exit(f"error: the tokens of {', '.join(wrong)} differ from onnxruntime's")


if __name__ == "__main__":
    main()
