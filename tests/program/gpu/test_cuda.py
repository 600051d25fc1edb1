"""What nvcc and the stand-in for CUDA make of the text, which needs no GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from command_line.checks import printed
from gpu.workloads import WORKLOADS, Workload
from support.onnx_models import OnnxModel
from support.weir import compile_model

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def ptx_without_warnings_or_spills(folder, name, architecture=()):
    command = [
        "nvcc",
        *(architecture or ["-arch=sm_90"]),
        "-Werror=all-warnings",
        "-Xptxas=-v",
        "-Xcompiler=-Wall,-Wextra,-Werror",
        "--keep",
    ]
    done = subprocess.run([*command, "-c", f"{name}.cu"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", done.stderr)) == {"0"}
    assert not re.search("Performance Loss|injected", done.stderr)  # as ptxas says when it must mend a use of wgmma
    return (folder / f"{name}.ptx").read_text()


def compile_workload(folder, name, target):
    model = Workload(name, 2048, 1024)
    return compile_model(model.save(folder, [model.result]), folder, "--name", name, "--target", target)


@pytest.mark.parametrize("target", ["cuda", "opencl"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_is_one_launch_with_no_workspace(tmp_path, name, target):
    manifest = compile_workload(tmp_path, name, target)
    assert (manifest["launches"], manifest["workspace_bytes"]) == (1, 0)


@needs_nvcc
@pytest.mark.parametrize("name", ["layer_norm", "transpose", "corners"])
def test_a_workload_moves_sixteen_bytes_at_once(tmp_path, name):
    compile_workload(tmp_path, name, "cuda")
    accesses = re.findall(r"(?:ld|st)\.global\S*", ptx_without_warnings_or_spills(tmp_path, name))
    assert {access[:2] for access in accesses} == {"ld", "st"}
    assert all(re.search(r"\.v4\.[bfu]32|\.v2\.[bu]64", access) for access in accesses), set(accesses)


@needs_nvcc
def test_a_network_with_state_builds_cleanly(tmp_path):
    model = OnnxModel()
    x = model.op("Relu", model.conv(model.input(1, 8, 24, 24), 8, 32, pads=[1] * 4))
    y = model.op("Add", model.op("GlobalAveragePool", model.conv(x, 32, 16, strides=[2, 2])), model.input(1, 16, 1, 1))
    path = model.save(tmp_path, [model.op("Softmax", y, axis=1), y])
    compile_model(path, tmp_path, "--target=cuda", f"--state=x1={y}")
    assert "shfl.sync" in ptx_without_warnings_or_spills(tmp_path, "model")


def test_states_that_feed_each_other_last_until_a_reset(tmp_path):
    model = OnnxModel()
    x, older, newer = (model.input(1) for _ in range(3))
    moved, summed = model.op("Identity", newer), model.op("Sum", x, older, newer)
    path = model.save(tmp_path, [model.op("Neg", summed), moved, summed])
    compile_model(path, tmp_path, "--target=cuda", f"--state={older}={moved}", f"--state={newer}={summed}")
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "model.h"
        alignas(16) static char state[model_STATE_SIZE], workspace[model_WORKSPACE_SIZE + 1];
        int main() {
          alignas(16) float x = 1, y;
          for (int run = 0; run < 7; ++run) {
            if (run % 5 == 0) model_reset(state, nullptr);
            model_run(&x, &y, state, workspace, nullptr);
            std::printf("%g ", -y);
          }
        }""")
    printed(Path(__file__).parent / "fake_cuda" / "nvcc", "main.cpp", "model.cu", cwd=tmp_path)
    assert printed(tmp_path / "a.out") == "1 2 4 7 12 1 2 "


def test_a_private_array_is_aligned_for_its_vectors(tmp_path):
    path = tmp_path / "lanes.weir"
    path.write_text("""
        kernel lanes(x: const f32[128], y: f32[32]) {
          for threads t in 0..32 { allocate own: f32[4] in private { own[0 : 4] = x[t * 4 : 4]  y[t] = own[t % 4] } }
        }""")
    compile_model(path, tmp_path, "--target=cuda")
    assert "alignas(16) float own[4];" in (tmp_path / "lanes.cu").read_text()


@pytest.mark.parametrize(
    ("groups", "shared", "live", "resident"),
    [
        (100, 1, 150, "1"),  # A multiprocessor has one workgroup to run,
        (9999, 25000, 80, "2"),  # or memory for two,
        (9999, 18000, 80, "2"),  # or for three, but registers for two.
        (9999, 25000, 100, None),  # It would spill.
        (9999, 1, 8, None),  # ptxas would take more than it needs.
    ],
)
def test_launch_bounds_leave_room_for_what_is_live(tmp_path, groups, shared, live, resident):
    path = tmp_path / "held.weir"
    path.write_text(f"""
        kernel held(x: const f32[256, 150], y: f32[{groups}, 256, 4]) {{ for grid g in 0..{groups} {{
          allocate s: f32[{shared}] in workgroup {{ for threads t in 0..256 {{
            allocate a: f32[{live}] in private {{ allocate b: f32[{live}] in private {{ allocate d: f32[4] in private {{
            allocate h: f16[8] in private {{
              for unrolled i in 0..{live} {{ a[i] = x[t, i] }}
              if t < 1 {{ s[0] = x[0, 0] }}
              barrier
              for unrolled i in 0..{live} {{ b[i] = a[i] * s[0] }}
              for unrolled i in 0..{live} {{ y[g, t, i % 4] = y[g, t, i % 4] + b[i] }}
              for unrolled i in 0..8 {{ h[i] = cast<f16>(x[t, i]) }}
              for unrolled i in 0..4 {{ d[i] = y[g, t, i] }}
              mma(d[0 : 4], h[0 : 8], h[0 : 4])
              for unrolled i in 0..4 {{ y[g, t, i] = d[i] }}
        }} }} }} }} }} }} }} }}""")
    compile_model(path, tmp_path, "--target=cuda")
    bounds = re.findall(r"__launch_bounds__\(256, (\d+)\)", (tmp_path / "held.cu").read_text())
    assert bounds == ([resident] if resident else [])


@needs_nvcc
def test_a_maximum_is_one_instruction_where_that_keeps_its_meaning(tmp_path):
    path = tmp_path / "picks.weir"
    path.write_text("""
        kernel picks(x: const f32[64, 64], top: f32[64], kept: f32[64], dropped: f32[64]) {
          reduce max x into top
          for parallel i in top { kept[i] = min(6.0, x[0, i])  dropped[i] = min(x[0, i], 5.0) }
        }""")
    compile_model(path, tmp_path, "--target=cuda")
    ptx = ptx_without_warnings_or_spills(tmp_path, "picks")
    assert ("max.NaN.f32" in ptx, "min.NaN.f32" in ptx) == (True, True)
    assert re.search(r"weir_min_f32\(.*, 5.0f\)", (tmp_path / "picks.cu").read_text())
