"""`weir compile --layout`. The frameworks are not here, so CMake stands in for the functions that the layouts call."""

import subprocess

import pytest

from support.cmake import cmake, configure, project
from support.onnx_models import OnnxModel
from support.weir import succeed, weir

MAIN = """#include "net.h"
int main(void) {
  static _Alignas(64) char workspace[net_WORKSPACE_SIZE + 1];
  float x = -2, y;
  return net_run(&x, &y, workspace) || y != 2;
}
"""

STAND_INS = {
    "zephyr": """
        macro(zephyr_library_named name)
          set(library ${name})
          add_library(${name} STATIC)
          target_link_libraries(main PRIVATE ${name})
        endmacro()
        macro(zephyr_library_sources)
          target_sources(${library} PRIVATE ${ARGN})
        endmacro()
        macro(zephyr_library_compile_options)
          target_compile_options(${library} PRIVATE ${ARGN})
        endmacro()
        macro(zephyr_include_directories)
          target_include_directories(main PRIVATE ${ARGN})
        endmacro()
        add_subdirectory(net/zephyr)""",
    "esp-idf": """
        macro(idf_component_register)
          cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
          set(COMPONENT_LIB component)
          add_library(component STATIC ${given_SRCS})
          target_include_directories(component PUBLIC ${given_INCLUDE_DIRS})
          target_link_libraries(main PRIVATE component)
        endmacro()
        add_subdirectory(net)""",
}


@pytest.fixture
def model(tmp_path):
    model = OnnxModel()
    model.op("Neg", model.input(1))
    return model.save(tmp_path)


def lay_out(model, layout):
    folder = model.parent / "net"
    succeed("compile", model, "-o", folder, "--name=net", "--target=c", f"--layout={layout}")
    return folder


@pytest.mark.parametrize("layout", STAND_INS)
def test_the_build_files_build_the_model(model, tmp_path, layout):
    lay_out(model, layout)
    (tmp_path / "main.c").write_text(MAIN)
    configure(project(tmp_path, "add_executable(main main.c)" + STAND_INS[layout]), tmp_path / "build")
    cmake("--build", tmp_path / "build")
    subprocess.run([tmp_path / "build/main"], check=True)


def test_an_arduino_library_has_the_required_properties_and_no_stale_source(model):
    sources = lay_out(model, "arduino") / "src"
    for stale in ("net.weights0.c", "net.kernel0.c"):
        (sources / stale).write_text((sources / "net.c").read_text())
    folder = lay_out(model, "arduino")
    properties = dict(line.split("=", 1) for line in (folder / "library.properties").read_text().splitlines()[1:])
    assert properties.keys() >= {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"}
    assert (properties["name"], properties["includes"]) == ("net", "net.h")
    assert {path.name for path in (folder / "src").iterdir()} == {"net.c", "net.h", "net.json"}


@pytest.mark.parametrize(
    ("layout", "name"),
    [("esp-idf", "CMakeLists.txt"), ("zephyr", "zephyr/module.yml"), ("arduino", "library.properties")],
)
def test_only_a_build_file_of_weirs_is_replaced(model, layout, name):
    lay_out(model, layout)
    folder = lay_out(model, layout)
    (folder / name).write_text("# Mine.\n")
    done = weir("compile", model, "-o", folder, "--target=c", f"--layout={layout}")
    assert done.returncode == 1
    assert f"{name} was not written by Weir" in done.stderr
    assert (folder / name).read_text() == "# Mine.\n"
    assert not (folder / "src/model.c").exists()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--layout=arduino", "--target=x86-avx2"], 1, "for microcontrollers"),
        (["--layout=zephyr", "--target=cuda"], 1, "for microcontrollers"),
        (["--layout=mbed"], 2, "use plain, arduino, zephyr or esp-idf"),
    ],
)
def test_refusals(model, tmp_path, flags, status, message):
    done = weir("compile", model, "-o", tmp_path / "net", *flags)
    assert done.returncode == status
    assert message in done.stderr
    assert not (tmp_path / "net").exists()
