"""Runs the node tests of the onnx package with their inputs' axes left to run time.

    python -m conformance.open_axes                  all of them, from tests/program
    python -m conformance.open_axes 'conv|resize'    those whose names match

Axes of one extent share a dimension, and as many dimensions are opened as Weir takes. A test then runs twice: with its
own sizes as the bounds and smaller arrays, against onnxruntime, and with higher bounds and its own arrays. Either way
a bound that is taken for a size gives a wrong answer. The exit status is 1 if any test is wrong or crashes.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from conformance import node_tests
from conformance.node_tests import Case, as_array

Arrays = list[np.ndarray]
# For each extent of the test that is open, what stands in its place.
Sizes = dict[int, int]

HEADROOM = 3
# The positions of the inputs that a real model would store.
WEIGHTS = {"Conv|ConvTranspose|DeformConv": [1], "GRU|LSTM|RNN": [1, 2, 3], "OneHot": [2]}


def difference(ours: np.ndarray, theirs: np.ndarray) -> str | None:
    return node_tests.difference(ours, theirs, *((1e-2, 1e-2) if theirs.itemsize == 2 else (1e-3, 5e-5)))


def weights_of(graph: onnx.GraphProto) -> set[str]:
    return {
        name
        for node in graph.node
        for operators, positions in WEIGHTS.items()
        for position, name in enumerate(node.input)
        if position in positions and re.fullmatch(operators, node.op_type)
    }


class OpenModel:
    """A test's model in a folder, with its shaping inputs and weights as initializers."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case = case
        self.folder = folder
        self.path = folder / "model.onnx"
        self.model = onnx.ModelProto()
        self.model.CopyFrom(case.model)
        graph = self.model.graph
        values = {port.name: as_array(value) for port, value in zip(graph.input, case.data_sets[0][0], strict=True)}
        for name in sorted((node_tests.shaping_tensors(graph) | weights_of(graph)) & values.keys()):
            graph.initializer.append(numpy_helper.from_array(values.pop(name), name))
            graph.input.remove(next(port for port in graph.input if port.name == name))
        self.inputs = list(values.values())
        del graph.value_info[:]
        for port in graph.output:
            port.type.tensor_type.ClearField("shape")

    def save(self, opened: Sequence[int]) -> None:
        for port, array in zip(self.model.graph.input, self.inputs, strict=True):
            shape = [f"d{extent}" if extent in opened else extent for extent in array.shape]
            port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, port.type.tensor_type.elem_type, shape))
        onnx.save(self.model, self.path)

    def weir(self, command: str, bounds: Sizes, *flags: str) -> str | None:
        """What went wrong, if anything."""
        self.save(list(bounds))
        dims = [f"--dim=d{extent}=1..{bound}" for extent, bound in bounds.items()]
        done = subprocess.run([node_tests.WEIR, command, self.path, *dims, *flags], capture_output=True, timeout=600)
        message = " ".join(done.stderr.decode(errors="replace").replace(str(self.path), "").split())[:300]
        by_name = done.returncode == 1 and re.search('node "|not supported', message)
        return f"{'refused' if by_name else 'crashed'}: {message}" if done.returncode else None

    def check(self, bounds: Sizes, inputs: Arrays, expected: Arrays, flags: Sequence[str]) -> str | None:
        paths = [self.folder / f"input_{index}.npy" for index in range(len(inputs))]
        for path, array in zip(paths, inputs, strict=True):
            np.save(path, array)
        if fault := self.weir("run", bounds, "-o", str(self.folder), *(f"--input={path}" for path in paths), *flags):
            return f"{fault} with bounds {bounds}"
        for index, theirs in enumerate(expected):
            if fault := difference(np.load(self.folder / f"output_{index}.npy"), theirs):
                return f"wrong: output {index} for {[x.shape for x in inputs]} with bounds {bounds}: {fault}"
        return None

    def answer(self, inputs: Arrays) -> Arrays | None:
        """That of onnxruntime, if it has the operators and takes these shapes."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(self.path, options)
            return list(
                session.run(None, {port.name: x for port, x in zip(self.model.graph.input, inputs, strict=True)})
            )
        except Exception:  # onnxruntime's errors share no other base.
            return None

    def smaller_inputs(self, opened: Sequence[int]) -> Iterator[Arrays]:
        """With the most axes one shorter first."""
        for count in range(len(opened), 0, -1):
            for cut in itertools.combinations(opened, count):
                yield [x[(..., *(slice(n - (n in cut)) for n in x.shape))].copy() for x in self.inputs]


def verdict(case: Case, flags: Sequence[str] = ()) -> str:
    """Starts with passed, fixed (if it has no axis to open), refused, crashed or wrong."""
    with tempfile.TemporaryDirectory() as scratch:
        model = OpenModel(case, Path(scratch))
        opened: list[int] = []
        result = "fixed"
        for extent in sorted({extent for array in model.inputs for extent in array.shape if extent > 1}):
            fault = model.weir("opt", {n: n + HEADROOM for n in (*opened, extent)})
            if fault and not fault.startswith("refused"):
                return fault
            opened += [] if fault else [extent]
            result = fault or result
        if not opened:
            return result

        model.save(opened)
        own = [as_array(value) for value in case.data_sets[0][1]]
        oracle = model.answer(model.inputs)
        if oracle and any(re.fullmatch(names, case.name) for names in node_tests.DISPUTED):
            own = oracle
        # onnxruntime is no judge of a test that it fails itself.
        for inputs in model.smaller_inputs(opened if oracle and not any(map(difference, oracle, own)) else []):
            expected = model.answer(inputs)
            # Where a Resize keeps the shape, onnxruntime copies the input, whatever the region.
            if expected and not ("resize" in case.name and expected[0].shape == inputs[0].shape):
                if fault := model.check({n: n for n in opened}, inputs, expected, flags):
                    return fault
                break
        return model.check({n: n + HEADROOM for n in opened}, model.inputs, own, flags) or "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression to search the names for")
    args, flags = parser.parse_known_args()
    counts: Counter[str] = Counter()
    for family in node_tests.families():
        for case in node_tests.generate(family):
            if node_tests.is_reachable(case) and re.search(args.pattern, case.name):
                result = verdict(case, flags)
                counts[result.partition(":")[0]] += 1
                if result not in ("passed", "fixed"):
                    print(case.name, result, flush=True)
    print(f"{counts.total()} tests:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return 1 if counts["wrong"] or counts["crashed"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
