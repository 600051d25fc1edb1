"""Compares the code that Weir generates with onnxruntime or LiteRT. `weir verify` runs this package."""

LITERT_VERSION = "1.2.0"  # the one whose integers Weir gives
