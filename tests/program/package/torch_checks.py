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
        x = torch.randn(5, 3)
        assert_close(compiled(x), net(x))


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
check_no_write_to_a_weight_is_missed()
check_weights_that_cannot_be_inputs_compile_again()
check_a_large_table_is_read_in_place()
check_frozen_weights_are_read_once()
check_numbers_and_bfloat16()
check_results_keep_their_strides_and_views()
check_writing_to_an_argument_is_refused()
