"""Whether the cost model picks well: the default plan, timed beside others on its front."""

import json
import tempfile
from pathlib import Path

from bench.generated import WEIR, Generated, printed_lines
from bench.models import Model
from bench.table import print_heading, print_row
from bench.turns import time_in_turns

PLANS = 6


def budgets(model: Model) -> list[int]:
    """The RAM of some plans, spread over the part of the front that is estimated within a fifth of its fastest."""
    front = json.loads("".join(printed_lines(str(WEIR), "plan", str(model.file), "--json", *model.flags)))["front"]
    fastest = min(plan["cycles"] for plan in front)
    sizes = sorted(plan["ram_bytes"] for plan in front if plan["cycles"] <= 1.2 * fastest)
    return sorted({sizes[round(i * (len(sizes) - 1) / (PLANS - 1))] for i in range(PLANS)})


def report(models: list[Model]) -> None:
    title = "The default plan beside the fastest that was timed on its front, in bytes of RAM and microseconds."
    print_heading(title, "model", "default: RAM", "time", "fastest: RAM", "time", "default / fastest")
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            plans = [Generated(model, Path(scratch, "default"))]
            others = [ram for ram in budgets(model) if ram != plans[0].manifest["ram_bytes"]]
            plans += [Generated(model, Path(scratch, str(ram)), f"--ram={ram}") for ram in others]
            seconds = time_in_turns(*(plan.infer for plan in plans))
        best = seconds.index(min(seconds))
        cells = [(f"{plans[i].manifest['ram_bytes']:,}", f"{seconds[i] * 1e6:,.1f}") for i in (0, best)]
        print_row(model.name, *cells[0], *cells[1], f"{seconds[0] / seconds[best]:.2f}")
