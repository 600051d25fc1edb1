"""A compiled model."""

import copy
import functools
import os
import warnings
from pathlib import Path
from typing import Any, NoReturn, Unpack

import numpy as np
from numpy.typing import NDArray

from weir import _native
from weir._build import Build
from weir._command import Error
from weir._glue import workspace_offsets
from weir._options import Options, Request, Source


class Port:
    """An input or an output, from its entry in the manifest."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.entry = entry
        self.shape = tuple(entry["shape"])
        if entry["dtype"] == "bfloat16":
            import ml_dtypes  # noqa: F401  It teaches NumPy the name.
        self.dtype = np.dtype(entry["dtype"])
        self.dlpack_code = 4 if entry["dtype"] == "bfloat16" else {"i": 0, "u": 1, "f": 2, "b": 6}[self.dtype.kind]

    def dense(self, index: int, value: Any) -> NDArray[Any]:
        """The value's bits, row-major and aligned. They are copied only if they are not."""
        place = f"input {index} ({self.entry['name']!r})"
        if isinstance(value, np.ndarray | np.generic):
            array = np.asarray(value)
        elif not hasattr(value, "__dlpack__"):
            raise TypeError(f"{place} must be a NumPy or DLPack array, not {type(value).__name__}")
        else:
            try:
                array = np.from_dlpack(value)
            except (BufferError, RuntimeError, TypeError, ValueError) as error:
                wanted = f"a dense {self.dtype} array of shape {self.shape} in the CPU's memory"
                raise TypeError(f"{place} must be {wanted}, and NumPy cannot convert this one: {error}") from error
        if array.dtype != self.dtype:
            hint = ""
            if "scale" in self.entry:
                hint = f"; it is quantized, with scale {self.entry['scale']} and zero point {self.entry['zero_point']}"
            raise TypeError(f"{place} must be {self.dtype}, not {array.dtype}{hint}")
        if array.shape != self.shape:
            raise ValueError(f"{place} must have the shape {self.shape}, not {array.shape}")
        return np.require(array, requirements=["C", "ALIGNED"]).view(f"u{self.dtype.itemsize}")


class Model(_native.Function):
    """What `weir.compile` returns. Call it with an array for each input, and it returns a tuple of NumPy arrays."""

    __module__ = "weir"

    def __init__(self, build: Build) -> None:
        super().__init__()
        self._build = build
        if not build.library:
            return
        manifest = build.manifest
        self._inputs = [Port(entry) for entry in manifest["inputs"]]
        outputs = [Port(entry) for entry in manifest["outputs"]]
        weights: NDArray[np.uint8] = np.empty(0, np.uint8)
        if manifest.get("weights_bytes"):
            weights = np.memmap(build.folder / "generated" / manifest["weights"], mode="r")
        sizes = workspace_offsets(manifest)[-1], manifest["state_bytes"]
        try:
            self._load(os.fsencode(build.library), self._inputs, outputs, *sizes, weights)
        except RuntimeError as error:
            raise Error(f"the built model cannot be loaded: {error}") from None

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        """NAME.json: the inputs and outputs, the sources and the sizes."""
        return copy.deepcopy(self._build.manifest)

    @functools.cached_property
    def plan(self) -> dict[str, Any]:
        """What `weir plan --json` prints: the cascades, their stripes, and the Pareto front."""
        return self._build.report("plan", "--json")

    @functools.cached_property
    def graph(self) -> dict[str, Any]:
        """The graph that was planned: its tensors, and its parts with their formulas and propagators."""
        return self._build.report("internal-graph")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes what `weir compile` would, all or nothing, and replaces only what it would."""
        self._build.save(Path(folder))

    def __repr__(self) -> str:
        return "<weir.Model {name} for {target}, in {ram_bytes} bytes of RAM>".format_map(self._build.manifest)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a weir.Model cannot be copied or pickled; call weir.compile again, which finds it in the cache"
        )

    def _dense(self, values: tuple[Any, ...]) -> tuple[NDArray[Any], ...]:
        """For the native call, when the values are not ready as they are."""
        name, target = self._build.manifest["name"], self._build.manifest["target"]
        if not self._build.library:
            raise Error(f"{name} cannot be called, since this machine's CPU does not run code for the target {target}")
        if len(values) != len(self._inputs):
            names = [port.entry["name"] for port in self._inputs]
            raise TypeError(f"{name} takes an array for each of the inputs {names}, but was given {len(values)}")
        return tuple(port.dense(k, values[k]) for k, port in enumerate(self._inputs))

    def _fail(self, status: int) -> NoReturn:
        raise Error(f"{self._build.manifest['name']}_run failed with status {status}")


def compile(model: Source, **options: Unpack[Options]) -> Model:
    """Compiles and builds a model: a path, the bytes of a file, or an onnx.ModelProto. Builds are cached."""
    build = Build(Request(model, options))
    for notice in build.notices:
        warnings.warn(notice, stacklevel=2)
    return Model(build)
