"""Runs a model with state on one frame after another."""

import numpy as np
import onnx

from memories.firmware import Firmware
from support.compare import assert_same
from support.onnx_models import reference


def state_flags(carried):
    return [f"--state={name}={source}" for name, source in carried.items()]


def check_stream(path, carried, frames, *flags, shapes=None):
    """Runs onnxruntime on each frame, a dict of inputs, and hands its state on. A reset must start Weir anew."""
    graph = onnx.load(path).graph
    declared = {port.name: [d.dim_value for d in port.type.tensor_type.shape.dim] for port in graph.input}
    state = {name: np.zeros((shapes or declared)[name], np.float32) for name in carried}
    names = [port.name for port in graph.output if port.name not in carried.values()]
    firmware = Firmware(path, *state_flags(carried), *flags)
    assert firmware.macros["STATE_SIZE"] == firmware.manifest["state_bytes"]
    assert 0 <= firmware.macros["STATE_SIZE"] - sum(value.nbytes for value in state.values()) < 64
    history = []
    for frame in frames:
        results = reference(path, [(frame | state)[name] for name in declared])
        by_name = dict(zip((port.name for port in graph.output), results, strict=True))
        state = {name: by_name[source] for name, source in carried.items()}
        history.append([by_name[name] for name in names])
    for count in (len(frames), 1):
        firmware.reset()
        for frame, expected in zip(frames[:count], history, strict=False):
            assert firmware.run(list(frame.values())) == 0
            assert_same(firmware.outputs, expected, names)
    return firmware.manifest
