"""Changes a number or two in valid models, and checks that each compiles or gets an error, in 10 s and 2 GiB.

A fuzzer's bytes seldom get past the readers. These models stay well formed, and so reach the rest of the compiler.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import onnx
from onnx import numpy_helper

from fuzz.seeds import seeds_of
from support.tflite_models import read_model, write_model
from support.weir import ROOT, WEIR

INTEGERS = [0, 0, 1, -1, 2, 3, -5, 17, 100, 1000, 40_000, 1 << 20, 1 << 27, 2**31 - 1, -(2**31)]
WIDE_INTEGERS = [*INTEGERS, 1 << 32, 1 << 62, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 1e-30, 1e-6, 0.3, 7.0, 1e4, 1e9, 1e30, np.inf, np.nan]

Knob = tuple[Callable[[object], None], list]  # what sets a number, and values for it


def entries(values, choices: list) -> Iterator[Knob]:
    return ((partial(values.__setitem__, k), choices) for k in range(min(len(values), 8)))


def onnx_knobs(graph: onnx.GraphProto) -> Iterator[Knob]:
    def set_element(tensor, position, value):
        array = numpy_helper.to_array(tensor).copy()
        array.flat[position] = value
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    for port in graph.input:
        yield from ((partial(setattr, d, "dim_value"), WIDE_INTEGERS) for d in port.type.tensor_type.shape.dim)
    for tensor in graph.initializer:
        choices = {tensor.INT64: WIDE_INTEGERS, tensor.INT32: INTEGERS, tensor.FLOAT: REALS}.get(tensor.data_type)
        if choices and (size := int(np.prod(tensor.dims))) <= 8:
            yield from ((partial(set_element, tensor, k), choices) for k in range(size))
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield from entries(attribute.ints, WIDE_INTEGERS)
        yield from onnx_knobs(attribute.g)
        if attribute.type in (attribute.INT, attribute.FLOAT):
            field, choices = ("i", WIDE_INTEGERS) if attribute.type == attribute.INT else ("f", REALS)
            yield partial(setattr, attribute, field), choices


def tflite_knobs(model) -> Iterator[Knob]:
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        if index in graph.inputs:
            tensor.shape = tensor.shape.copy()
            yield from entries(tensor.shape, INTEGERS)
        if numbers := tensor.quantization:
            numbers.scale, numbers.zeroPoint = numbers.scale.copy(), numbers.zeroPoint.copy()
            yield partial(numbers.scale.__setitem__, 0), REALS
            yield numbers.zeroPoint.fill, WIDE_INTEGERS
        buffer = model.buffers[tensor.buffer]
        if buffer.data is not None and len(buffer.data) <= 32 and len(buffer.data) % 4 == 0:
            buffer.data = buffer.data.copy()
            yield from entries(buffer.data.view(np.int32), INTEGERS)
    for table in filter(None, (node.builtinOptions for node in graph.operators)):
        for field in vars(table):
            if field.startswith(("stride", "dilation", "filter", "depth", "axis")):
                yield partial(setattr, table, field), INTEGERS


def write_altered(file: bytes, random: Random, path: Path) -> None:
    path.write_bytes(file)
    is_tflite = file[4:8] == b"TFL3"
    model = read_model(path) if is_tflite else onnx.ModelProto.FromString(file)
    knobs = list(tflite_knobs(model) if is_tflite else onnx_knobs(model.graph))
    for turn, choices in random.sample(knobs, min(len(knobs), random.choice([1, 1, 2]))):
        turn(random.choice(choices))
    write_model(model, path) if is_tflite else path.write_bytes(model.SerializeToString())


def confine() -> None:
    for limit, value in [(resource.RLIMIT_CPU, 10), (resource.RLIMIT_AS, 2 << 30), (resource.RLIMIT_CORE, 0)]:
        resource.setrlimit(limit, (value, value))


def fault_of(path: Path, *flags: str) -> str | None:
    """Only Weir's own errors start with the file's name."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [WEIR, "compile", path, "-o", scratch, *flags]
        done = subprocess.run(command, preexec_fn=confine, capture_output=True, text=True, errors="replace")
    if done.returncode == 0 or (done.returncode == 1 and done.stderr.startswith(f"error: {path}")):
        return None
    return f"status {done.returncode}: {done.stderr.strip()[:200] or 'out of time, or a crash'}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.altered", description=__doc__)
    parser.add_argument("seeds", help="FIRST:END")
    seeds, failed = range(*map(int, parser.parse_args().seeds.split(":"))), 0
    files = [*seeds_of("onnx"), *seeds_of("tflite")]
    (ROOT / "build" / "failures").mkdir(exist_ok=True)
    for seed in seeds:
        random, path = Random(seed), ROOT / "build" / "failures" / f"altered-{seed}"
        write_altered(random.choice(files), random, path)
        flags = random.choice([[], ["--target=cortex-m4", "--io=shared"], ["--target=c", "--ram=min"]])
        if fault := fault_of(path, *flags):
            failed += 1
            print(f"{path} {' '.join(flags)}: {fault}", flush=True)
        else:
            path.unlink()
    print(f"{failed} of {len(seeds)} altered models failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
