import os

# Every weir that a test starts, and the Python package, then verifies the module after each pass.
os.environ["WEIR_VERIFY_PASSES"] = "1"
