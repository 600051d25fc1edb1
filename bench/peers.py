"""The runtimes that a model's users would otherwise pick, on one thread. Inputs are handed over once, before timing."""

import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from bench.models import Arrays
from bench.turns import Inference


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


def open_vino(file: Path, inputs: Arrays) -> Inference:
    """Raises RuntimeError for a model that it cannot read or run. Left alone, it would compute in bfloat16."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing it would report to its makers
    import openvino

    core = openvino.Core()
    model = core.read_model(file)
    model.reshape({port: list(array.shape) for port, array in zip(model.inputs, inputs, strict=True)})
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.infer(inputs)
    return partial(request.infer, share_outputs=True)


def peer_for(file: Path, inputs: Arrays) -> tuple[str, Inference]:
    """The peer's name and version, and a function that runs one inference."""
    if file.suffix == ".tflite":
        return f"LiteRT {version('ai-edge-litert')} (XNNPACK)", litert(file, inputs)
    return f"onnxruntime {version('onnxruntime')}", onnx_runtime(file, inputs)
