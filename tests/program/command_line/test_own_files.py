"""A command replaces or removes only what Weir wrote, and nothing that it reads."""

import json
import re
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper

from command_line.checks import contents, refusal
from command_line.models import X, Y, save, sum_and_difference
from support.weir import input_flags, succeed, weir

BANNER = (
    "/* pair.onnx, compiled by Weir for the target c.\n"
    " * It needs 96 bytes of RAM, of which 0 are its workspace. Do not edit; compile the model again. */\n"
)

# How the files of Weir 0.1 start. These must stay as they are when the generated files change.
RELEASED = {
    "pair.c": BANNER,
    "pair.h": BANNER + "#define pair_WEIGHTS_SIZE 8\n#define pair_WEIGHTS_ALIGN 8\n",
    "pair.json": json.dumps({"format": 1, "name": "pair", "target": "c", "io": "separate", "sources": []}, indent=2),
    "pair.weights": "8 bytes.",
    "pair.weights0.c": BANNER,
    "pair.kernel0.c": "/* A copy of median.c. Edit that, and compile the model again. */\n",
}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def negate(tmp_path):
    return save(tmp_path / "negate.onnx", [helper.make_node("Neg", ["x"], ["y"])], ["x"], ["y"], X.shape)


@pytest.mark.parametrize("layout", ["plain", "arduino", "zephyr", "esp-idf"])
@pytest.mark.parametrize("name", ["pair.c", "pair.h", "pair.json", "pair.weights", "weir_packed.h"])
def test_compile_stops_at_a_file_of_the_users(pair, out, layout, name):
    folder = out if layout == "plain" else out / "src"
    text = '{"format": 1, "name": "pair"}' if name == "pair.json" else "/* Calls what is compiled by Weir. */"
    fill(folder, {name: text})
    flags = "--target=c", f"--layout={layout}", "--weights=extern", "--kernel=Sub=mine"
    assert f"{folder / name} was not written by Weir" in refusal("compile", pair, "-o", out, *flags)
    assert {path: path.read_text() for path in out.rglob("*") if path.is_file()} == {folder / name: text}
    (folder / name).unlink()
    for _ in range(2):
        succeed("compile", pair, "-o", out, *flags)


def test_compile_removes_only_its_own_further_files(pair, out):
    mine = dict.fromkeys(["pair.weights0.c", "pair.kernel0.c", "pair.weights"], "mine")
    fill(out, mine | {"pair.weights1.c": BANNER})
    succeed("compile", pair, "-o", out)
    assert contents(out).keys() == {"pair.c", "pair.h", "pair.json", *mine}
    assert all((out / name).read_text() == "mine" for name in mine)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("weights", ["source", "extern"])
def test_compile_knows_the_files_of_the_first_release(tmp_path, pair, out, weights, newline):
    fill(out, {name: text.replace("\n", newline) for name, text in RELEASED.items()})
    for folder in (out, tmp_path / "fresh"):
        succeed("compile", pair, "-o", folder, f"--weights={weights}")
    assert contents(out) == contents(tmp_path / "fresh")


def test_weights_of_the_users_are_not_taken_for_the_first_releases(pair, out):
    fill(out, RELEASED | {"pair.weights": "of another size"})
    assert "pair.weights was not written by Weir" in refusal("compile", pair, "-o", out, "--weights=extern")


def test_a_link_is_the_users(tmp_path, pair, out):
    succeed("compile", pair, "-o", out)
    (out / "pair.c").symlink_to((out / "pair.c").rename(tmp_path / "kept.c"))
    assert "pair.c is a link" in refusal("compile", pair, "-o", out)
    assert (out / "pair.c").is_symlink()


def test_a_default_name_does_not_replace_another_model(tmp_path, out):
    first, second = (sum_and_difference(tmp_path / name) for name in ("a-b.onnx", "a b.onnx"))
    succeed("compile", first, "-o", out)
    before = contents(out)
    assert "a_b.c was compiled from a-b.onnx" in refusal("compile", second, "-o", out)
    assert contents(out) == before
    succeed("compile", second, "-o", out, "--name=a_b")
    succeed("compile", second, "-o", out)


def test_names_in_other_scripts_stay_apart(tmp_path, out):
    for stem in ("模型", "网络", "сеть", "3д", "音" * 80):
        succeed("compile", sum_and_difference(tmp_path / f"{stem}.onnx"), "-o", out)
    names = [path.stem for path in out.glob("*.c")]
    assert len(names) == 5
    assert all(re.fullmatch("model_(3_)?[0-9a-f]{8}", name) for name in names)


def test_run_replaces_and_removes_its_own_outputs(tmp_path, pair, negate, out):
    command = ["run", pair, *input_flags(tmp_path, [X, Y]), "-o", out]
    succeed(*command)
    before = contents(out)
    refusal(*command, env={"CC": "false"})
    assert contents(out) == before
    succeed("run", negate, *input_flags(tmp_path, [X]), "-o", out)
    assert list(contents(out)) == ["output_0.npy"]
    np.testing.assert_array_equal(np.load(out / "output_0.npy"), -X)


@pytest.mark.parametrize("write", [lambda path: path.write_text("mine"), lambda path: np.save(path, np.arange(3))])
def test_run_spares_the_users_arrays(tmp_path, negate, out, write):
    out.mkdir()
    write(out / "output_0.npy")
    mine = (out / "output_0.npy").read_bytes()
    command = ["run", negate, *input_flags(tmp_path, [X]), "-o", out]
    assert "output_0.npy was not written by Weir" in refusal(*command)
    assert contents(out) == {"output_0.npy": mine}
    (out / "output_0.npy").rename(out / "output_1.npy")
    succeed(*command)
    assert contents(out)["output_1.npy"] == mine


def test_run_keeps_what_may_be_the_first_releases_output_or_the_users(tmp_path, pair, out):
    out.mkdir()
    np.save(out / "output_0.npy", X + Y)
    np.save(out / "output_1.npy", Y)
    command = ["run", pair, *input_flags(tmp_path, [X, Y]), "-o", out]
    assert "kept as output_1.npy.bak" in weir(*command).stderr
    assert sorted(contents(out)) == ["output_0.npy", "output_1.npy", "output_1.npy.bak"]
    np.testing.assert_array_equal([np.load(out / name) for name in sorted(contents(out))], [X + Y, X - Y, Y])
    np.save(out / "output_1.npy", X)
    before = contents(out)
    assert "output_1.npy.bak, which exists" in refusal(*command)
    assert contents(out) == before


def test_run_spares_what_it_reads(tmp_path, pair, negate, out):
    x, y = input_flags(tmp_path, [X, Y])
    succeed("run", pair, x, y, "-o", out)
    before = contents(out)
    (tmp_path / "link.npy").symlink_to(out / "output_1.npy")
    (tmp_path / "hard.npy").hardlink_to(out / "output_0.npy")

    model = onnx.load(pair)
    tensor = model.graph.initializer.add(name="y", data_type=onnx.TensorProto.FLOAT, dims=X.shape, data_location=1)
    tensor.external_data.add(key="location", value="out/output_0.npy")
    tensor.external_data.add(key="offset", value="128")
    (tmp_path / "external.onnx").write_bytes(model.SerializeToString())

    for arguments in (
        [pair, x, f"--input={tmp_path}/link.npy"],
        [pair, x, f"--const=y={tmp_path}/hard.npy"],
        [tmp_path / "external.onnx", x],
    ):
        assert f"would replace the input {out}/output_" in refusal("run", *arguments, "-o", out)
    assert contents(out) == before
    succeed("run", negate, "--input", out / "output_1.npy", "-o", out)
    assert contents(out)["output_1.npy"] == before["output_1.npy"]


@pytest.mark.parametrize("command", [("plan", "--html"), ("tune", "-o")])
def test_a_named_file_must_be_of_its_kind(tmp_path, pair, command):
    name, flag = command
    fill(tmp_path, {"board.toml": 'format = 1\nextends = "opencl"\n', "index.html": "<!doctype html><title>Mine"})
    shutil.copy(pair, tmp_path / "other.onnx")
    (tmp_path / "link").symlink_to("board.toml")
    before = contents(tmp_path)
    arguments = name, pair, f"--target={tmp_path}/board.toml", flag
    assert "would replace the input" in refusal(*arguments, tmp_path / "link")
    for file in ("index.html", "other.onnx"):
        assert f"{file} was not written by Weir" in refusal(*arguments, tmp_path / file)
    assert contents(tmp_path) == before


def test_an_empty_file_is_no_loss(tmp_path, pair):
    (tmp_path / "made_by_mktemp").touch()
    succeed("plan", pair, "--html", tmp_path / "made_by_mktemp")
    assert "Weir plan" in (tmp_path / "made_by_mktemp").read_text()
