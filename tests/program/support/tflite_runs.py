"""Several runs of a TFLite model with state, and TFLite Micro as a second oracle."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from memories.firmware import Firmware
from support.compare import assert_same, random_array
from support.tflite_models import TfliteModel, Value

Arrays = list[np.ndarray]
Oracle = Callable[[Path, list[Arrays]], list[Arrays]]


def litert(path: Path, runs: list[Arrays], kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> list[Arrays]:
    """The outputs of each run, from one interpreter."""
    interpreter = Interpreter(model_content=path.read_bytes(), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    results = []
    for inputs in runs:
        for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], value)
        interpreter.invoke()
        results.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])
    return results


def micro(path: Path, runs: list[Arrays]) -> list[Arrays]:
    """Likewise. Every tensor must have its shape in the file. Skips the test where TFLite Micro has no package."""
    runtime = pytest.importorskip("tflite_micro").runtime
    count = len(runtime.convert_bytearray_to_object(path.read_bytes()).subgraphs[0].outputs)
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=1 << 23)
    results = []
    for inputs in runs:
        for index, value in enumerate(inputs):
            interpreter.set_input(value, index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(count)])
    return results


def check_runs(
    model: TfliteModel,
    folder: Path,
    *flags: str,
    outputs: list[Value] | None = None,
    count: int = 4,
    oracle: Oracle = litert,
) -> Firmware:
    """The first run is on the model's own inputs, and the others on random ones. A reset must start Weir anew."""
    path = model.save(folder, outputs)
    names = [model.graph.tensors[index].name for index in model.graph.outputs]
    runs = [model.inputs]
    runs += [[random_array(model.random, x.shape, x.dtype) for x in model.inputs] for _ in range(count - 1)]
    expected = oracle(path, runs)
    firmware = Firmware(path, *flags)
    for length in (count, 1):
        if firmware.manifest["state_bytes"]:
            firmware.reset()
        for inputs, results in zip(runs[:length], expected, strict=False):
            assert firmware.run(inputs) == 0
            assert_same(firmware.outputs, results, names)
    return firmware
