"""The runtime that a model's users would otherwise pick, on one thread. Inputs are handed over once, before timing."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from bench.models import Arrays

Inference = Callable[[], object]


def litert(file: Path, inputs: Arrays) -> Inference:
    interpreter = Interpreter(model_path=str(file), num_threads=1)  # XNNPACK is its default delegate.
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    return partial(interpreter.invoke)


def onnx_runtime(file: Path, inputs: Arrays) -> Inference:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for port, array in zip(session.get_inputs(), inputs, strict=True):
        binding.bind_cpu_input(port.name, array)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    return partial(session.run_with_iobinding, binding)


def peer_for(file: Path, inputs: Arrays) -> tuple[str, Inference]:
    """The peer's name and version, and a function that runs one inference."""
    if file.suffix == ".tflite":
        return f"LiteRT {version('ai-edge-litert')} (XNNPACK)", litert(file, inputs)
    return f"onnxruntime {version('onnxruntime')}", onnx_runtime(file, inputs)
