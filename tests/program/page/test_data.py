"""`weir plan --html`: the file, and the data in it."""

import json
import os
from html.parser import HTMLParser

import numpy as np
import pytest

from command_line.checks import contents, printed, refusal
from command_line.models import SHAPES
from page.models import CASES, HOSTILE_FILE, HOSTILE_TENSOR, data_of, hostile, lone_layer, write_page
from support.weir import compile_model, succeed


def live_blocks(workspace, steps):
    """For each step, the starts and ends of its blocks, in order."""
    blocks = np.array([block for holding in workspace["holdings"] for block in holding["blocks"]]).reshape(-1, 4)
    start, size, first, last = blocks[np.argsort(blocks[:, 0])].T
    assert np.all((first >= 0) & (first <= last) & (last < steps))
    assert (start + size).max(initial=0) == workspace["bytes"]
    return [(start[live], (start + size)[live]) for live in ((first <= now) & (now <= last) for now in range(steps))]


@pytest.mark.parametrize("case", CASES)
def test_the_maps_are_the_placements(case, tmp_path):
    plan = data_of(write_page(case, tmp_path))
    chosen, baseline = plan["maps"]["chosen"], plan["maps"]["without_cascades"]
    callers = plan["ram_bytes"] - sum(workspace["bytes"] for workspace in chosen["workspaces"])
    assert chosen["workspaces"][0]["bytes"] == plan["workspace_bytes"]
    assert baseline["workspaces"][0]["bytes"] + callers == plan["ram_bytes_without_cascades"]

    for layout in (baseline, chosen):
        live = np.zeros(len(layout["step_cycles"]), int)
        for workspace in layout["workspaces"]:
            for now, (starts, ends) in enumerate(live_blocks(workspace, len(live))):
                assert np.all(ends[:-1] <= starts[1:]), f"blocks overlap at step {now}"
                live[now] += np.sum(ends - starts)
    for cascade, (first, last) in zip(plan["cascades"], chosen["cascades"], strict=True):
        assert sum(chosen["step_cycles"][first : last + 1]) == pytest.approx(cascade["cycles"], abs=last + 2 - first)
        if "gpu" not in plan:
            assert live[first : last + 1].max() == cascade["live_bytes"]


@pytest.mark.parametrize("target", ["cortex-m4", "cuda"])
def test_the_page_is_the_json_with_maps_and_is_always_the_same(tmp_path, target):
    flags = [f"--target={target}", "--ram=min"]
    first, second = tmp_path / "first.html", tmp_path / "new" / "second.html"
    assert succeed("plan", SHAPES, *flags, "--html", first) == f"wrote {first}\n"
    text = succeed("plan", SHAPES, *flags, "--html", second, "--json")
    assert first.read_bytes() == second.read_bytes()
    assert text == succeed("plan", SHAPES, *flags, "--json")
    plan = data_of(first)
    assert plan == {**json.loads(text), "maps": plan["maps"], "model": "shapes.onnx"}
    assert plan["macs"] == compile_model(SHAPES, tmp_path, *flags)["macs"]


def tags_of(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, attributes))
    parser.feed(page.read_text(encoding="utf-8"))
    return tags


def test_hostile_names_stay_text_in_the_page(tmp_path):
    page = write_page("hostile", tmp_path)
    assert tags_of(page) == tags_of(write_page("lone_layer", tmp_path))
    assert not {name for _, attributes in tags_of(page) for name, _ in attributes} & {"src", "href"}
    assert b"<!--" not in page.read_bytes()
    assert (data_of(page)["model"], data_of(page)["inputs"][0]["name"]) == (HOSTILE_FILE, HOSTILE_TENSOR)


def test_hostile_names_stay_text_in_the_json_and_the_c(tmp_path):
    model = hostile(tmp_path)
    plan = json.loads(succeed("plan", model, "--json"))
    assert [HOSTILE_TENSOR + "Conv_1"] in [stage["layers"] for it in plan["cascades"] for stage in it["stages"]]
    assert compile_model(model, tmp_path, "--target=c", "--name=net")["inputs"][0]["name"] == HOSTILE_TENSOR
    source = (tmp_path / "net.c").read_text(encoding="ascii") + (tmp_path / "net.h").read_text(encoding="ascii")
    assert "</script>" in source
    assert "<script>" not in printed("cc", "-E", "-P", "net.c", cwd=tmp_path)
    printed("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "net.c", cwd=tmp_path)


def test_a_failure_leaves_the_old_page(tmp_path):
    model, page = lone_layer(tmp_path), tmp_path / "page.html"
    page.write_text("old")
    before = contents(tmp_path)
    assert "does not fit" in refusal("plan", model, "--ram=1", "--html", page)
    assert "would replace the input" in refusal("plan", model, "--html", model)
    assert "cannot be written" in refusal("plan", model, "--html", page / "page.html")
    assert "needs a name" in refusal("plan", model, "--html", "", status=2)
    assert contents(tmp_path) == before


def test_only_a_regular_file_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = lone_layer(tmp_path)
    os.mkfifo("pipe")
    for path in ("pipe", ".", "new/"):
        assert "not a regular file" in refusal("plan", model, "--html", path)
    succeed("plan", model, "--html", "page.html")
    (tmp_path / "link").symlink_to("page.html")
    succeed("plan", model, "--html", "link", "--target=riscv32")
    assert data_of(tmp_path / "page.html")["target"] == "riscv32"
