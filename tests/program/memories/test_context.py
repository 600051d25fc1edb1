"""--weights extern and --hook, and the context that they add."""

import itertools

import numpy as np
import pytest

from command_line.checks import printed, refusal
from memories.firmware import Firmware
from memories.models import camera, retrained, saved, thumbnail
from support.tflite_models import TfliteModel
from support.weir import compile_model

STAMP = len("Weir weights ") + 16


@pytest.mark.parametrize("flags", ["", "--threads=2", "--io=stream --hook --target=c"])
def test_weights_of_another_build_are_refused(tmp_path, flags):
    own, other = retrained(tmp_path)
    firmware = Firmware(own, "--weights=extern", *flags.split())
    compile_model(other, tmp_path, "--name=m", "--weights=extern", *flags.split())
    file, x = firmware.folder / "m.weights", np.ones((64, 64), np.float32)
    assert firmware.run([x]) == 0
    assert firmware.outputs[0].any()
    assert file.stat().st_size == (tmp_path / "m.weights").stat().st_size
    (tmp_path / "m.weights").replace(file)
    assert f"#define m_WRONG_WEIGHTS ({firmware.run([x], hook=lambda: 1)})" in firmware.header
    assert not firmware.outputs[0].any() and not firmware.reads


def test_external_weights_leave_the_source(tmp_path):
    network = camera(tmp_path, np.float32)
    inside = compile_model(network.path, tmp_path / "inside", "--name", "m", "--ram", "min")
    firmware = Firmware(network.path, "--weights", "extern", "--ram", "min")
    assert firmware.members == ["weights"]
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)

    file = firmware.folder / "m.weights"
    assert file.stat().st_size == firmware.macros["WEIGHTS_SIZE"] > 0.7 * inside["constant_bytes"]
    assert firmware.manifest["constant_bytes"] < 1.1 * inside["constant_bytes"]
    file.write_bytes(file.read_bytes()[:STAMP].ljust(file.stat().st_size, b"\0"))
    assert firmware.run(network.inputs) == 0
    assert not any(output.any() for output in firmware.outputs)


def test_a_model_without_weights_has_only_the_stamp(tmp_path):
    model = TfliteModel()
    network = saved(model, tmp_path, model.pool(model.input(1, 4, 4, 2), "MAX"))
    firmware = Firmware(network.path, "--weights", "extern")
    assert f'_STAMP "{(firmware.folder / "m.weights").read_text()}"' in firmware.header
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)


@pytest.mark.parametrize("plan", [("--ram", "min"), ("--no-cascade",)])
def test_the_hook_runs_between_stripes_and_can_cancel(tmp_path, plan):
    network = camera(tmp_path)
    firmware = Firmware(network.path, "--target", "c", "--hook", *plan)
    assert firmware.members == ["hook", "hook_user"]
    calls = itertools.count()
    assert firmware.run(network.inputs, hook=lambda: next(calls) * 0) == 0
    network.expect(firmware.outputs)
    assert next(calls) > 24 + 24 + 12  # the rows of the three windowed layers

    calls = itertools.count()
    assert firmware.run(network.inputs, hook=lambda: 9 if next(calls) == 5 else 0) == 9
    assert next(calls) == 6
    assert not firmware.outputs[0].any()

    assert firmware.run(network.inputs, hook=None) == 0
    network.expect(firmware.outputs)


@pytest.mark.parametrize("io", ["shared", "stream"])
def test_the_options_combine(tmp_path, io):
    network = thumbnail(tmp_path)
    flags = ("--io", io, "--hook", "--weights", "extern", "--ram", "min")
    network.check(*flags)
    compile_model(network.path, tmp_path, "--name", "m", *flags)
    printed("c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x", "c++", tmp_path / "m.h")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("func f() {}", ["--hook"], "are for ONNX and TFLite models"),
        ("func f() {}", ["--weights", "extern"], "are for ONNX and TFLite models"),
        ("extern func g() func f() { call g() }", [], "function g is external"),
        ("func reader() {}", ["--io", "stream"], "needs the name reader"),
    ],
)
def test_what_ir_text_cannot_have(tmp_path, text, flags, message):
    (tmp_path / "f.weir").write_text(text)
    assert message in refusal("compile", tmp_path / "f.weir", "-o", tmp_path / "out", *flags)
