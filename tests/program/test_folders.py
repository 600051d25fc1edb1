"""Each folder of src/weir includes only itself and the folders above it in docs/architecture.md."""

import re

from support.weir import ROOT

SOURCE = ROOT / "src" / "weir"
ORDER = re.findall(r"^\| `([\w/]+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)


def test_the_table_lists_every_folder():
    assert sorted(ORDER) == sorted(
        path.relative_to(SOURCE).as_posix()
        for path in [*SOURCE.glob("*"), *SOURCE.glob("backend/*")]
        if path.name != "backend"
    )


def test_includes_lead_only_upwards():
    faults = [
        f"{path.relative_to(SOURCE)} includes {included}/"
        for position, folder in enumerate(ORDER)
        for path in (SOURCE / folder).rglob("*.[ch]*")
        for included in re.findall(r'^#include "weir/((?:backend/)?\w+)/', path.read_text(), re.MULTILINE)
        if included not in ORDER[: position + 1]
    ]
    assert not faults


def test_operators_read_extents_and_never_take_a_bound_for_a_size():
    """A tensor's `shape` holds its bounds. The exempt files read shapes from a model's file, or refuse open ones."""
    exempt = {"user_kernels.cpp", "inputs.cpp", "tensors.cpp", "subgraph.cpp", "lists.cpp", "list_updates.cpp"}
    faults = [
        f"{path.relative_to(SOURCE)}: {line.strip()}"
        for path in [*(SOURCE / "ops").rglob("*.[ch]*"), *(SOURCE / "import").rglob("*.[ch]*")]
        for line in path.read_text().splitlines()
        if path.name not in exempt and re.search(r"[\w)\]](?<!OptionsT>\(\))(\.|->)shape\b(?!\()", line)
    ]
    assert not faults
