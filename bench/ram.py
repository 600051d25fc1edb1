"""The RAM that each model needs, with and without cascades."""

import tempfile
from pathlib import Path

from bench.generated import compile_model
from bench.models import Model
from bench.table import print_heading, print_row


def ram_bytes(model: Model, *flags: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return int(compile_model(model, Path(scratch), "--target", "c", "--io", "shared", *flags)["ram_bytes"])


def report(models: list[Model]) -> None:
    title = "Bytes of RAM with `--target c --io shared`, inputs and outputs included."
    print_heading(title, "model", "--no-cascade", "default", "--ram min", "--no-cascade / --ram min")
    for model in models:
        layered, default, least = ram_bytes(model, "--no-cascade"), ram_bytes(model), ram_bytes(model, "--ram", "min")
        print_row(model.name, f"{layered:,}", f"{default:,}", f"{least:,}", f"{layered / least:.1f}")
