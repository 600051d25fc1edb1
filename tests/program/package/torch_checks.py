"""What test_torch.py runs, in one process of its own, since PyTorch is slow to import."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import weir
from weir import _torch

ROOT = Path(__file__).resolve().parents[3]


def check_shapes_may_change():
    torch.compiler.reset()  # It would remember the example's shape, and take this one for a change.
    net = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).eval()
    compiled = torch.compile(net, backend="weir", options={"target": "c"})
    x = torch.randn(2, 3)
    with pytest.raises(weir.Error, match="no gradients"):
        compiled(x)
    with torch.no_grad():
        assert_close(compiled(x), net(x))
        built = len(BUILT)
        assert_close(compiled(2 * x), net(2 * x))
        assert len(BUILT) == built
        assert [port["shape"] for port in BUILT[-1].manifest["inputs"]] == [[2, 3]]
        assert BUILT[-1].manifest["target"] == "c"
        for rows in (5, 300):
            x = torch.randn(rows, 3)
            assert_close(compiled(x), net(x))
        assert len(BUILT) == built + 1


def check_one_build_serves_sizes_up_to_a_bound():
    net = nn.Linear(3, 4)

    def function(x):
        y = net(x)
        scores = torch.softmax(y @ y.transpose(1, 2), -1)
        return scores.transpose(1, 2) * 2, y.reshape(x.shape[0] * x.shape[1], 4), x[:, 1], x.shape[1] + 1

    compiled = torch.compile(function, backend="weir", dynamic=True, options={"target": "c"})
    built = len(BUILT)
    with torch.no_grad():
        for batch, length in ((2, 5), (7, 6), (64, 2), (2, 65), (5, 70)):
            x = torch.randn(batch, length, 3)
            assert_close(compiled(x), function(x), check_stride=True)
    assert [[dim["max"] for dim in model.manifest["dims"]] for model in BUILT[built:]] == [[64, 64], [64, 256]]


def check_sizes_that_cannot_be_open_are_fixed():
    def function(x):
        return torch.fft.rfft(x).abs()

    compiled = torch.compile(function, backend="weir", dynamic=True, options={"target": "c"})
    for length in (4, 6):
        x = torch.randn(length)
        assert_close(compiled(x), function(x))
        assert "dims" not in BUILT[-1].manifest


def check_sizes_that_the_export_rules_out_are_fixed():
    net = nn.Sequential(nn.Conv2d(3, 2, 3, stride=2, padding=1), nn.MaxPool2d(2)).eval()
    torch.compiler.reset()
    compiled = torch.compile(net, backend="weir", dynamic=True, options={"target": "c"})
    built = len(BUILT)
    with torch.no_grad():
        for height, width in ((20, 24), (33, 17), (4, 9)):  # It assumes that the pool leaves more than one row.
            x = torch.randn(1, 3, height, width)
            assert_close(compiled(x), net(x))
    assert ["dims" in model.manifest for model in BUILT[built:]] == [True, False]


def check_floats_may_change():
    def function(x, slope, factor):
        return nn.functional.leaky_relu(x, slope) * factor

    compiled = torch.compile(function, backend="weir", dynamic=True, options={"target": "c"})
    built, x = len(BUILT), torch.randn(8)
    for floats in ((0.1, 2.5), (0.1, 3.5), (0.3, 3.5)):
        assert_close(compiled(x, *floats), function(x, *floats))
    assert len(BUILT) == built + 2


def check_no_write_to_a_weight_is_missed():
    torch.compiler.reset()
    net = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1, fused=True)
    compiled = torch.compile(net, backend="weir", options={"target": "c"})
    x = torch.randn(4, 3)

    def step():
        net(x).square().sum().backward()
        optimizer.step()

    def replace():
        net[0].weight = nn.Parameter(torch.randn(2, 3))

    def gather_statistics():
        net.train()(x)

    def write_data():
        net[0].bias.data.add_(1)

    def write_view():
        net[0].weight.detach().numpy()[1, 2] += 1

    built = len(BUILT)
    for change in (net.eval, step, gather_statistics, write_data, write_view, step, replace):
        change()
        net.eval()
        with torch.no_grad():
            assert_close(compiled(x), net(x))
    assert [len(model.manifest["inputs"]) > 1 for model in BUILT[built:]] == [False, False, True]


def check_weights_that_cannot_be_inputs_compile_again():
    weight = torch.randn(32, 32)
    torch._dynamo.mark_static_address(weight, guard=True)  # The graph then holds it, and does not take it.
    compiled = torch.compile(lambda x: x @ weight, backend="weir", options={"target": "c", "ram": "1k"})
    x = torch.randn(1, 32)
    for _ in range(3):
        assert_close(compiled(x), x @ weight)
        weight.numpy()[0] += 1


def check_a_large_table_is_read_in_place():
    net = nn.Embedding(1024, 128)
    compiled = torch.compile(net, backend="weir", options={"target": "c"})
    rows = torch.tensor([5, 900])
    with torch.no_grad():
        assert_close(compiled(rows), net(rows))
        built = len(BUILT)
        net.weight.data[900] += 1
        assert_close(compiled(rows), net(rows))
    assert len(BUILT) == built and len(BUILT[-1].manifest["inputs"]) == 2


def check_frozen_weights_are_read_once():
    with torch.inference_mode():
        net = nn.Linear(3, 2)
        compiled = torch.compile(net, backend="weir", options={"target": "c", "freeze_weights": True})
        x = torch.randn(1, 3)
        expected = net(x)
        for _ in range(2):
            assert_close(compiled(x), expected)
            net.weight.add_(1)


def check_numbers_and_bfloat16():
    def function(x, y):
        return x.flip(0), x.shape[0] * 2, (x + y).float()

    x = torch.arange(3, dtype=torch.bfloat16)
    assert_close(torch.compile(function, backend="weir", dynamic=True)(x, x), function(x, x))


def check_results_keep_their_strides_and_views():
    def function(x):
        return x[1:].t(), x.t() * 2

    x = torch.arange(12.0).reshape(4, 3)[1:]
    view, product = torch.compile(function, backend="weir")(x)
    assert_close((view, product), function(x), check_stride=True)
    assert view.data_ptr() == x[1].data_ptr()


def check_writing_to_an_argument_is_refused():
    with pytest.raises(weir.Error, match="writes to an input or a buffer"):
        torch.compile(lambda x: x.add_(1) * 2, backend="weir")(torch.ones(2))


def recording(*arguments, compile=weir.compile, **options):
    BUILT.append(compile(*arguments, **options))
    return BUILT[-1]


BUILT = []
weir.compile = recording
torch._dynamo.register_backend(_torch.backend, name="weir")  # An installed package has an entry point for it.
runpy.run_path(str(ROOT / "examples/pytorch/to_weir.py"))["main"](sys.argv[1])
assert len(BUILT) == 3
check_shapes_may_change()
check_one_build_serves_sizes_up_to_a_bound()
check_sizes_that_cannot_be_open_are_fixed()
check_sizes_that_the_export_rules_out_are_fixed()
check_floats_may_change()
check_no_write_to_a_weight_is_missed()
check_weights_that_cannot_be_inputs_compile_again()
check_a_large_table_is_read_in_place()
check_frozen_weights_are_read_once()
check_numbers_and_bfloat16()
check_results_keep_their_strides_and_views()
check_writing_to_an_argument_is_refused()
