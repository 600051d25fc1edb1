"""Models whose pages differ in kind, and the data that a page holds."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from command_line.models import SHAPES
from control.models import branch, recurrent
from support.onnx_models import OnnxModel
from support.weir import ROOT, succeed

ATTACK = """</script><!--<script>*/"'`${0}<img src=x onerror="console.log(1)">\\{{plan}}&lt;"""
HOSTILE_TENSOR = ATTACK + "\ufffd\ufffd"  # as it reads; the model has two bytes there that are not UTF-8
HOSTILE_FILE = "<!--<script>\"'<b>\ufffd.onnx"


def hostile(folder: Path) -> Path:
    """The file, an input and each layer have a name that would be markup or code."""
    model = OnnxModel()
    x = model.input(1, 2, 8, 8)
    y = model.conv(model.conv(x, 2, 4), 4, 2)
    name = ATTACK + "@@"
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    for node in model.graph.node:
        node.name = name + node.name
    path = folder / os.fsdecode(HOSTILE_FILE.encode().replace("\ufffd".encode(), b"\xff"))
    path.write_bytes(model.save(folder, [y]).read_bytes().replace(name.encode(), ATTACK.encode() + b"\xff\xfe"))
    return path


def with_subgraphs(folder: Path) -> Path:
    """A scan and a branch. Its input x1 can be carried from its output `Add_0`."""
    model = OnnxModel()
    x, total, condition = model.input(6, 1, 4), model.input(6, 1, 4), model.input_of(np.array(True))
    total = model.op("Add", x, total)
    _, last = recurrent(model, "GRU", total, 4, 8)
    (y,) = branch(model, condition, lambda: [model.op("Softmax", last)], lambda: [model.op("Neg", last)])
    return model.save(folder, [y, total])


def deep(folder: Path) -> Path:
    model = OnnxModel()
    x = model.input(1, 4)
    for _ in range(100):
        x = model.op("Add", x, model.op("MatMul", model.op("MatMul", x, model.weights(4, 4)), model.weights(4, 4)))
    return model.save(folder, [x])


def lone_layer(folder: Path) -> Path:
    model = OnnxModel()
    return model.save(folder, [model.op("Relu", model.input(3))])


BOARD = str(ROOT / "targets" / "example-board.toml")
CARRY = "--state=x1=Add_0"
CASES = {
    "scattered": (lambda _: SHAPES, "--target=cortex-m4", "--io=shared", "--ram=min"),
    "streamed": (lambda _: SHAPES, "--target=x86-avx2", "--io=stream"),
    "banks": (lambda _: SHAPES, "--target", BOARD, "--no-cascade"),
    "gpu": (lambda _: SHAPES, "--target=cuda"),
    "subgraphs": (with_subgraphs, "--target=c", CARRY),
    "gpu_subgraphs": (with_subgraphs, "--target=opencl", CARRY),
    "dims": (with_subgraphs, "--target=c", "--shape=x0=1..9x1x4", "--shape=x1=1..9x1x4"),
    "deep": (deep, "--target=c"),
    "lone_layer": (lone_layer, "--target=c"),
    "hostile": (hostile, "--target=c", "--io=shared"),
}


def write_page(case: str, folder: Path) -> Path:
    build, *flags = CASES[case]
    page = folder / f"{case}.html"
    succeed("plan", build(folder), *flags, "--html", page)
    return page


def data_of(page: Path) -> dict[str, Any]:
    (text,) = re.findall(r'id="plan">(.*?)</script>', page.read_text(encoding="utf-8"), re.DOTALL)
    return json.loads(text)
