"""Models and budgets that cannot be served: each exits with 1, says why, and leaves the folder alone."""

import re

import pytest
from onnx import helper

from command_line.checks import contents, refusal
from command_line.models import LFS_POINTER, PICTURE, SHAPES, save, sum_and_difference
from support.weir import compile_model, input_flags, shared_models, succeed, weir


@pytest.mark.parametrize("command", ["compile", "run", "bench", "plan", "opt"])
def test_missing_file(tmp_path, out, command):
    flags = ["-o", out] if command in ("compile", "run") else []
    error = refusal(command, tmp_path / "absent.onnx", *flags)
    assert error == f"error: {tmp_path}/absent.onnx: cannot be read: No such file or directory\n"
    assert not out.exists()


def test_folder_as_model(tmp_path):
    assert refusal("plan", tmp_path) == f"error: {tmp_path}: cannot be read: Is a directory\n"


def test_empty_file(tmp_path):
    (tmp_path / "model.onnx").touch()
    assert re.search(r"model\.onnx:? .*empty", refusal("plan", tmp_path / "model.onnx"))


@pytest.mark.parametrize("data", [b"<!DOCTYPE html>", b"\x89PNG\r\n\x1a\n" + bytes(99), b"PK\x03\x04", bytes(999)])
def test_foreign_file(tmp_path, data):
    (tmp_path / "model.onnx").write_bytes(data)
    assert re.search(r"model\.onnx:? .*ONNX.*TFLite", refusal("plan", tmp_path / "model.onnx"))


@pytest.mark.parametrize("flag", ["{}", "--input={}", "--const=y={}", "--target={}", "--kernel=Add={}.c:add"])
def test_git_lfs_pointer(tmp_path, pair, out, flag):
    for name in ("large.toml", "large.toml.c"):
        (tmp_path / name).write_text(LFS_POINTER)
    model = [] if flag == "{}" else [pair]
    error = refusal("run", *model, flag.format(tmp_path / "large.toml"), "-o", out)
    assert re.search(r"large\.toml(\.c)?: it is a Git LFS pointer.*git lfs pull", error)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("kind", ["onnx", "tflite"])
def test_cut_off_file(tmp_path, kind, share):
    whole = (SHAPES if kind == "onnx" else shared_models() / "tflite/kws_int8/model.tflite").read_bytes()
    (tmp_path / "download").write_bytes(whole[: int(len(whole) * share)])
    assert re.search(r"download:? .*cut off", refusal("plan", tmp_path / "download"))


def test_a_target_file_with_a_broken_heading(tmp_path):
    (tmp_path / "board.toml").write_text("[+[memory]]\n")
    done = weir("plan", SHAPES, "--target", tmp_path / "board.toml")
    assert re.match(r"error: .*board\.toml:1", done.stderr)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_target_file_with_other_letters(tmp_path, encoding):
    path = tmp_path / "board.toml"
    text = 'format = 1 # 5 µs\nextends = "c"\n'
    path.write_text(text, encoding)
    succeed("plan", SHAPES, "--target", path)
    path.write_text(f"{text}é = 1\n", encoding)
    assert re.match(r"error: .*board\.toml:3: .*ASCII", weir("plan", SHAPES, "--target", path).stderr)


def test_unsupported_operators_are_all_listed_by_node(tmp_path):
    nodes = [
        helper.make_node("Levitate", ["x"], ["a"], "first/node"),
        helper.make_node("Relu", ["a"], ["b"], "innocent"),
        helper.make_node("Teleport", ["b"], ["y"], "second/node"),
    ]
    error = refusal("plan", save(tmp_path / "model.onnx", nodes, ["x"], ["y"], [4]))
    assert re.search(r"first/node.*Levitate(.|\n)*second/node.*Teleport", error)
    assert "innocent" not in error


def test_impossible_budget_gives_the_smallest_that_fits(out):
    smallest = compile_model(SHAPES, out, "--ram", "min")["ram_bytes"]
    error = refusal("compile", SHAPES, "-o", out, "--ram", str(smallest - 1))
    assert re.search(rf"shapes\.onnx.*does not fit.*\b{smallest}\b", error)
    assert compile_model(SHAPES, out, "--ram", str(smallest))["ram_bytes"] == smallest


@pytest.mark.parametrize("flag", ["--shape=z=2x3", "--const=z={folder}/input_0.npy"])
def test_option_for_an_input_that_is_not_there(tmp_path, pair, flag):
    input_flags(tmp_path, [PICTURE])
    assert '"z"' in refusal("plan", pair, flag.format(folder=tmp_path))


def test_the_error_comes_before_any_notice(tmp_path):
    model = sum_and_difference(tmp_path / "model.onnx", shape=["batch", 3])
    assert "\nnotice: " in refusal("plan", model, "--ram=1")


def test_failure_leaves_earlier_files(out):
    succeed("compile", SHAPES, "-o", out)
    before = contents(out)
    refusal("compile", SHAPES, "-o", out, "--io", "shared", "--ram", "1")
    assert contents(out) == before


def test_failure_while_writing_leaves_earlier_files(pair, out):
    (out / "pair.json").mkdir(parents=True)
    (out / "pair.c").touch()
    assert "pair.json: cannot be written" in refusal("compile", pair, "-o", out)
    (out / "pair.json").rmdir()
    assert contents(out) == {"pair.c": b""}
