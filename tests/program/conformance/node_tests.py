"""Runs the node tests of the onnx package through `weir run`.

    node_tests.py                  all whose inputs and outputs are tensors of Weir's types
    node_tests.py 'conv|resize'    those whose names match
    node_tests.py -- --ram min     with options for Weir

Data is given at run time. Only inputs that decide a shape, such as axes or pads, are passed with --const.
Each test that does not pass gets a line, so a saved report serves as a --list to run them again.
The exit status is 1 if any test is wrong or crashes. A refusal by name is not a failure.
"""

import argparse
import dataclasses
import functools
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case import node as generators
from onnx.backend.test.case.test_case import TestCase as Case

WEIR = os.environ.get("WEIR", str(Path(__file__).resolve().parents[3] / "build" / "bin" / "weir"))

INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
TYPES = {TensorProto.DataType.Value(name) for name in ("BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", *INTEGERS)}

# Results that only one generator gives, values that are not tensors, and training.
UNREACHABLE_OPERATORS = re.compile("Bernoulli|Multinomial|Random.*|ImageDecoder|Optional.*|Adagrad|Adam|Momentum")

# The positions of the inputs that decide the shape of an operator's result, or the axis that it works along.
SHAPING_INPUTS = {
    "AffineGrid|CenterCropPad|Cum.*|Expand|LogCumSumExp|OneHot|Reduce.*|Reshape|Split|Squeeze|Tile": [1],
    "Unpack|Unsqueeze|Upsample": [1],
    ".*Window|ConstantOfShape": [0],
    "Col2Im|DFT": [1, 2],
    "MaxUnpool": [2],
    "Loop|MelWeightMatrix": [0, 1],
    "Pad|STFT": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [2, 3],
    "Slice": [1, 2, 3, 4],
}

# Tests whose expected values Weir does not aim at, and why. These are held to onnxruntime's answer instead.
DISPUTED = {
    "test_maxunpool_export_with_output_shape|test_resize_downsample_scales_(cubic|linear)_align_corners": (
        "onnx 1.24 corrects this test, and then agrees with onnxruntime"
    ),
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts taps beyond the padding, which onnxruntime and the same test in onnx 1.22 do not"
    ),
    "test_(logsoftmax|sce)_small_.*": "it has no absolute tolerance, and log(1 + tiny) rounds to 0",
    "test_attention_4d_causal_fp16_expanded": "it allows one float16 step after a chain of nodes that each round",
}


def families() -> list[str]:
    """The modules that generate the tests, one for each operator or so."""
    modules = pkgutil.walk_packages(generators.__path__, f"{generators.__name__}.")
    return sorted(module.name.removeprefix(f"{generators.__name__}.") for module in modules if not module.ispkg)


@functools.cache
def generate(family: str) -> list[Case]:
    """Importing a family's module appends its tests to a list that all share."""
    before = len(generators._NodeTestCases)
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module(f"{generators.__name__}.{family}")
    return list(generators._NodeTestCases[before:])


def nodes_in(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)
        yield node


def is_reachable(case: Case) -> bool:
    graph = case.model.graph
    return (
        "training" not in case.name
        and all(port.type.tensor_type.elem_type in TYPES for port in (*graph.input, *graph.output))
        and not any(UNREACHABLE_OPERATORS.fullmatch(node.op_type) for node in nodes_in(graph))
    )


def shaping_tensors(graph: onnx.GraphProto) -> set[str]:
    """The names of the tensors whose values decide a shape, directly or through other nodes."""
    names: set[str] = set()
    for node in reversed(list(nodes_in(graph))):
        if node.op_type not in ("Shape", "Size") and names.intersection(node.output):
            names.update(node.input[:1] if node.op_type == "CastLike" else node.input)
            names.update(port.name for attribute in node.attribute for port in attribute.g.output)
        for operators, positions in SHAPING_INPUTS.items():
            if re.fullmatch(operators, node.op_type):
                names.update(name for position, name in enumerate(node.input) if position in positions)
    return names - {""}


def as_array(value: object) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def difference(ours: np.ndarray, theirs: np.ndarray, rtol: float, atol: float) -> str | None:
    """By the rules of onnx's own runner, except that integers must be equal."""
    if theirs.dtype.name == "bfloat16" and ours.itemsize == 2:
        ours, theirs, rtol = ours.view(theirs.dtype).astype(np.float32), theirs.astype(np.float32), max(rtol, 2**-6)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{ours.dtype}{ours.shape} should be {theirs.dtype}{theirs.shape}"
    wrong = ~np.isclose(ours, theirs, rtol, atol, equal_nan=True) if theirs.dtype.kind == "f" else ours != theirs
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} differ: {ours[wrong][:3]} should be {theirs[wrong][:3]}"


def as_onnxruntime_answers(case: Case) -> Case:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(case.model.SerializeToString())
    names = [port.name for port in case.model.graph.input]
    answers = [(inputs, session.run(None, dict(zip(names, inputs, strict=True)))) for inputs, _ in case.data_sets]
    return dataclasses.replace(case, data_sets=answers, atol=1e-3 if "16" in case.name else 1e-6)


def verdict(case: Case, options: Sequence[str] = ()) -> str:
    """Starts with passed, disputed, refused, crashed or wrong."""
    result = outcome(case, options)
    reason = next((why for names, why in DISPUTED.items() if re.fullmatch(names, case.name)), None)
    if reason and result.startswith("wrong") and outcome(as_onnxruntime_answers(case), options) == "passed":
        return f"disputed: {reason}"
    return result


def outcome(case: Case, options: Sequence[str]) -> str:
    graph = case.model.graph
    constants = shaping_tensors(graph)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        onnx.save(case.model, folder / "model.onnx")
        for inputs, outputs in case.data_sets:
            command = [WEIR, "run", str(folder / "model.onnx"), "-o", scratch, *options]
            for index, (port, value) in enumerate(zip(graph.input, inputs, strict=True)):
                path = folder / f"input_{index}.npy"
                np.save(path, as_array(value))
                command.append(f"--const={port.name}={path}" if port.name in constants else f"--input={path}")
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
            if done.returncode != 0:
                message = " ".join(done.stderr.replace(f"error: {folder / 'model.onnx'}:", "").split())[:300]
                by_name = done.returncode == 1 and re.search('node "|not supported', message)
                return f"{'refused' if by_name else 'crashed'}: {message}"
            for index, value in enumerate(outputs):
                if fault := difference(np.load(folder / f"output_{index}.npy"), as_array(value), case.rtol, case.atol):
                    return f"wrong: output {index}: {fault}"
    return "passed"


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression to search the names for")
    parser.add_argument("--list", type=Path, help="the tests to run: a file whose lines start with their names")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args(sys.argv[1:split])

    known = {case.name: case for family in families() for case in generate(family)}
    names = [name for name, case in known.items() if is_reachable(case)]
    if args.list:
        names = re.findall(r"^test_\S+", args.list.read_text(), re.MULTILINE)
    names = [name for name in names if re.search(args.pattern, name)]

    def judge(name: str) -> str:
        return verdict(known[name], sys.argv[split + 1 :]) if name in known else f"absent: from onnx {onnx.__version__}"

    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, result in zip(names, pool.map(judge, names), strict=True):
            counts[result.partition(":")[0]] += 1
            if result != "passed":
                print(name, result, flush=True)
    print(f"{len(names)} tests:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return 1 if counts["wrong"] or counts["crashed"] or not names else 0


if __name__ == "__main__":
    sys.exit(main())
