"""Weights of 2, 4 and 8 bits in blocks, which stay that narrow."""

import platform

import numpy as np
import pytest
from onnx import TensorProto, helper

from gpu.conftest import opencl  # noqa: F401
from quantized.models import QuantizedModel
from support.compare import assert_same
from support.onnx_models import reference
from support.weir import compile_model, run, weir

INT8_ACTIVATIONS = {"accuracy_level": 4}


class BlockModel(QuantizedModel):
    def bytes(self, *shape):
        return self.stored(*shape, dtype=np.uint8)

    def scales(self, *shape, dtype=np.float32):
        return self.random.uniform(-0.02, 0.02, shape).astype(dtype)

    def exact_input(self, *shape, declared=None):
        """Each block of 16 or more quantizes to int8 without loss, so accuracy_level does not change the answer."""
        steps = self.random.integers(-127, 128, shape)
        steps[..., ::16] = self.random.choice([-127, 127], steps[..., ::16].shape)
        return self.input_of((steps / 64).astype(np.float32), declared)

    def product(self, x, depth, columns, bits=4, block=32, zero_points=False, codes=None, **attributes):
        blocks = -(-depth // block)
        codes = self.bytes(columns, blocks, block * bits // 8) if codes is None else codes
        zeros = [self.bytes(columns, -(-blocks * bits // 8))] if zero_points else []
        form = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        return self.microsoft("MatMulNBits", x, codes, self.scales(columns, blocks), *zeros, **form, **attributes)

    def fields(self, kind, *shape):
        """A constant of 4 bits to a value."""
        name = f"c{len(self.graph.initializer)}"
        packed = self.bytes(-(-np.prod(shape) // 2)).tobytes()
        self.graph.initializer.append(helper.make_tensor(name, kind, shape, packed, raw=True))
        return name

    def check_scaled(self, folder, *flags, sanitize=False):
        path = self.save(folder)
        names = [output.name for output in self.graph.output]
        assert_same(run(path, self.inputs, *flags, sanitize=sanitize), reference(path, self.inputs), names, scaled=True)


def products():
    model = BlockModel()
    x = model.exact_input(1, 5, 128)
    model.product(x, 128, 48, **INT8_ACTIVATIONS)
    model.product(x, 128, 19, bits=8, block=64, zero_points=True, **INT8_ACTIVATIONS)
    model.product(x, 128, 16, bits=2, block=16, **INT8_ACTIVATIONS)
    model.product(x, 128, 20, zero_points=True)
    model.product(x, 128, 9, bits=8, block=128)
    # The largest codes against the largest data fill the 16-bit sums of AVX2.
    extreme = model.input_of(np.repeat(np.float32([[127], [-127]]), 64, axis=1))
    model.product(extreme, 64, 8, codes=np.full((8, 2, 16), 255, np.uint8), **INT8_ACTIVATIONS)
    return model


X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 machine")


@pytest.mark.parametrize(
    "target",
    [
        "c",
        pytest.param("x86-avx2", marks=X86),
        pytest.param("x86-avx512", marks=X86),
        "arm-neon",
        "cortex-m4",
        "cortex-m55",
    ],
)
def test_products_on_each_target(tmp_path, target):
    products().check_scaled(tmp_path, f"--target={target}")


def test_products_on_a_gpu(tmp_path, opencl):  # noqa: F811
    products().check_scaled(tmp_path, opencl)


def test_ragged_blocks_open_rows_and_a_tight_budget(tmp_path):
    model = BlockModel()
    wide = model.product(model.exact_input(7, 64, declared=["rows", 64]), 64, 200, **INT8_ACTIVATIONS)
    model.product(model.op("Relu", wide), 200, 9, block=64)
    path = model.save(tmp_path, [model.graph.node[-1].output[0]])
    got = run(path, model.inputs, "--dim=rows=1..40", "--ram=min", sanitize=True)
    assert_same(got, reference(path, model.inputs), ["y"], scaled=True)


def test_a_product_writes_its_open_rows_to_the_caller(tmp_path):
    model = BlockModel()
    x = model.exact_input(1, 7, 32, declared=[1, "rows", 32])
    model.product(x, 32, 512, **INT8_ACTIVATIONS)
    model.op("MatMul", x, model.weights(32, 515))
    model.check_scaled(tmp_path, "--dim=rows=1..50", sanitize=True)
    manifest = compile_model(tmp_path / "model.onnx", tmp_path, "--dim=rows=1..50", "--no-cascade")
    assert manifest["workspace_bytes"] < 50 * 512 * 4


def test_int8_activations_are_close_and_keep_a_nan(tmp_path):
    model = BlockModel()
    x = model.weights(4, 96)
    x[1] = 0
    x[2, 40] = np.nan
    model.product(model.input_of(x), 96, 32, **INT8_ACTIVATIONS)
    path = model.save(tmp_path)
    (ours,), (theirs,) = run(path, [x]), reference(path, [x])
    assert np.isnan(ours[2]).all()
    np.testing.assert_allclose(ours[[0, 1, 3]], theirs[[0, 1, 3]], atol=1e-3)


def test_gathers_and_blocked_dequantizers(tmp_path):
    model = BlockModel()
    ids = model.input_of(np.array([[3, 0, -1], [20, -21, 9]]))
    for bits in (2, 4, 8):
        table = [model.bytes(20, 64 * bits // 8), ids, model.scales(20, 4)]
        model.microsoft("GatherBlockQuantized", *table, bits=bits, block_size=16)
    model.microsoft("GatherBlockQuantized", *table, model.bytes(20, 4), bits=8, block_size=16)
    for kind in (TensorProto.INT4, TensorProto.UINT4):
        model.microsoft("GatherBlockQuantized", model.fields(kind, 20, 40), ids, model.scales(20, 2), block_size=32)
    table = [model.fields(TensorProto.INT4, 48, 20), ids, model.scales(3, 20), model.fields(TensorProto.INT4, 3, 20)]
    model.microsoft("GatherBlockQuantized", *table, block_size=16, gather_axis=1, quantize_axis=0)
    stored = [model.fields(TensorProto.UINT4, 48, 24), model.scales(3, 24), model.fields(TensorProto.UINT4, 3, 24)]
    model.op("MatMul", model.input(3, 48), model.op("DequantizeLinear", *stored, axis=0, block_size=16))
    model.check_scaled(tmp_path, sanitize=True)


@pytest.mark.parametrize("target", ["c", "x86-avx2", "cuda"])
def test_weights_stay_narrow_and_a_tied_table_is_stored_once(tmp_path, target):
    model = BlockModel()
    codes, scales = model.bytes(256, 4, 16), model.scales(256, 4)
    ids = model.input_of(np.arange(3))
    x = model.microsoft("GatherBlockQuantized", codes.reshape(256, 64), ids, scales, block_size=32)
    signed, halves = model.fields(TensorProto.INT4, 128, 128), model.scales(4, 128, dtype=np.float16)
    weights = model.op("Cast", model.op("DequantizeLinear", signed, halves, axis=0, block_size=32), to=1)
    x = model.op("Mul", model.op("MatMul", x, weights), 0.3)
    y = model.microsoft("MatMulNBits", x, codes, scales, K=128, N=256, block_size=32, **INT8_ACTIVATIONS)
    stored = codes.nbytes + scales.nbytes + 128 * 128 // 2 + halves.nbytes
    manifest = compile_model(model.save(tmp_path, [y]), tmp_path, f"--target={target}")
    assert stored <= manifest["constant_bytes"] <= 1.05 * stored


def test_weights_stay_narrow_in_a_loop_and_a_branch(tmp_path):
    model = BlockModel()
    x, flag = model.input(3, 1, 64), model.input_of(np.array(True))
    codes, scales = model.fields(TensorProto.INT4, 64, 64), model._name_of(model.scales(2, 64))

    def graph_of(name, source, inputs):
        nodes = [
            helper.make_node("DequantizeLinear", [codes, scales], [f"{name}_weights"], axis=0, block_size=32),
            helper.make_node("MatMul", [source, f"{name}_weights"], [name]),
        ]
        ports = [[helper.make_tensor_value_info(port, 1, None) for port in side] for side in (inputs, [name])]
        return helper.make_graph(nodes, name, *ports)

    stacked = model.op("Scan", x, body=graph_of("step", "row", ["row"]), num_scan_inputs=1)
    model.op("If", flag, then_branch=graph_of("this", stacked, []), else_branch=graph_of("that", x, []))
    model.check_scaled(tmp_path)
    assert compile_model(tmp_path / "model.onnx", tmp_path)["constant_bytes"] == 64 * 64 // 2 + 2 * 64 * 4


def test_scales_without_the_rank_of_their_table_are_refused(tmp_path):
    model = BlockModel()
    model.microsoft("GatherBlockQuantized", model.bytes(10, 16), model.input_of(np.arange(2)), 0.5, model.bytes(1))
    done = weir("plan", model.save(tmp_path))
    assert done.returncode == 1 and "the scales" in done.stderr


def test_codes_that_do_not_fill_their_shape_are_refused(tmp_path):
    model = BlockModel()
    model.product(model.input(1, 64), 64, 8, codes=model.bytes(8, 1, 16))
    done = weir("plan", model.save(tmp_path))
    assert done.returncode == 1
    assert "MatMulNBits" in done.stderr and "128 bytes cannot hold values of 4 bits in the shape 8x64" in done.stderr
