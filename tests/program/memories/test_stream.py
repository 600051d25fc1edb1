"""--io stream"""

import itertools

import numpy as np
import pytest

from memories.firmware import Firmware
from memories.models import camera, saved, stages, thumbnail
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.tflite_models import TfliteModel

STREAM = ("--target", "c", "--io", "stream")


def assert_pulled_once_in_order(firmware: Firmware, inputs: list[np.ndarray]) -> None:
    reached = [0] * len(inputs)
    for index, offset, size in firmware.reads:
        assert offset == reached[index]
        reached[index] += size
    assert reached == [array.nbytes for array in inputs]
    assert max(size for _, _, size in firmware.reads) == firmware.macros["READ_MAX"]


@pytest.mark.parametrize("plan", [(), ("--ram", "min"), ("--no-cascade",)])
def test_every_plan_pulls_the_same_rows(tmp_path, plan):
    network = camera(tmp_path)
    firmware = Firmware(network.path, *STREAM, *plan)
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)
    assert firmware.reads == [(0, row * 60, 60) for row in range(48)]
    assert firmware.macros["READ_MAX"] == 60
    assert "context" not in firmware.header


def test_the_frame_is_never_whole(tmp_path):
    network = camera(tmp_path)
    plan = network.plan(*STREAM, "--ram", "min")
    assert plan["ram_bytes"] < network.inputs[0].nbytes
    assert stages(plan)[0]["held_bytes"] == 3 * 60


def test_a_stream_stays_within_its_bytes(tmp_path):
    thumbnail(tmp_path).check(*STREAM, "--ram", "min")


def test_a_failed_read_stops_the_run(tmp_path):
    network = camera(tmp_path)
    firmware = Firmware(network.path, *STREAM, "--ram", "min")
    statuses = itertools.chain([0] * 7, itertools.repeat(-42))
    assert firmware.run(network.inputs, read=lambda: next(statuses)) == -42
    assert len(firmware.reads) == 8
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)


def test_inputs_that_are_shared_skipped_or_unused(tmp_path):
    model = TfliteModel()
    x, y, _unused, gain = model.input(1, 12, 6, 4), model.input(1, 12, 6, 4), model.input(1, 5), model.input(1, 1, 1, 4)
    mixed = model.add(model.conv(model.add(x, y), 4), x)
    sparse = model.conv(model.input(1, 11, 4, 2), 3, kernel=1, stride=3, padding="VALID")
    network = saved(model, tmp_path, model.add(mixed, gain, kind="MUL"), sparse)
    firmware = Firmware(network.path, *STREAM, "--ram", "min")
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)
    assert_pulled_once_in_order(firmware, network.inputs)


def test_inputs_that_are_planar_or_read_backwards(tmp_path):
    model = OnnxModel()
    planar = model.conv(model.input(1, 3, 9, 7), 3, 4)
    backwards = model.op("Slice", model.input(6, 5), [5], [-7], [0], [-1])
    path = model.save(tmp_path, [planar, backwards])
    firmware = Firmware(path, *STREAM, "--ram", "min")
    assert firmware.run(model.inputs) == 0
    assert_same(firmware.outputs, reference(path, model.inputs), ["planar", "backwards"])
    assert_pulled_once_in_order(firmware, model.inputs)


def test_ir_text_reads_each_input_whole(tmp_path):
    path = tmp_path / "add.weir"
    path.write_text(
        "func add(x: const f32[2, 3], y: const f32[3], z: f32[3]) { for i in 0..3 { z[i] = x[1, i] + y[i] } }"
    )
    inputs = [np.arange(6, dtype=np.float32), np.full(3, 0.5, np.float32)]
    firmware = Firmware(path, *STREAM)
    assert firmware.run(inputs) == 0
    assert firmware.outputs[0].tolist() == [3.5, 4.5, 5.5]
    assert_pulled_once_in_order(firmware, inputs)
