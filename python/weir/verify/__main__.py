"""The second half of `weir verify`, which has checked the options and written the model's inputs to files."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from weir.verify import LITERT_VERSION

# For each format, the modules that its oracle imports, and the packages that bring them.
NEEDS = {
    "onnx": {"numpy": "numpy", "onnx": "onnx", "onnxruntime": "onnxruntime"},
    "tflite": {"numpy": "numpy", "ai_edge_litert": f"ai-edge-litert=={LITERT_VERSION}"},
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m weir.verify", description=__doc__)
    parser.add_argument("--weir", required=True, help="the program")
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--format", required=True, choices=NEEDS)
    parser.add_argument("--input", action="append", default=[], type=Path, help="a .npy file for each input")
    parser.add_argument("--flag", action="append", default=[], help="an option for `weir run`")
    parser.add_argument("--tolerance", required=True, type=float)
    parser.add_argument("--steps", required=True, type=int)
    parser.add_argument("--all", action="store_true")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if missing := [package for module, package in NEEDS[arguments.format].items() if not find_spec(module)]:
        sys.exit(
            f"error: verifying this model needs Python packages that {sys.executable} lacks\n"
            f"  run '{sys.executable} -m pip install {' '.join(missing)}', or set PYTHON to a Python that has them"
        )

    from weir.verify.comparison import Tolerance
    from weir.verify.oracle import Oracle, VerifyError
    from weir.verify.search import Compiled, verify

    oracle: Oracle
    try:
        if arguments.format == "onnx":
            from weir.verify.onnx_oracle import OnnxOracle

            oracle = OnnxOracle(arguments.model)
        else:
            from weir.verify.tflite_oracle import TfliteOracle

            oracle = TfliteOracle(arguments.model)
        compiled = Compiled(arguments.weir, arguments.model, arguments.input, arguments.flag)
        print(verify(compiled, oracle, Tolerance(arguments.tolerance, arguments.steps), arguments.all))
    except VerifyError as error:
        sys.exit(f"error: {arguments.model}: {error}")


if __name__ == "__main__":
    main()
