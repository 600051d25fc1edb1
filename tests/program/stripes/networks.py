"""Small networks that suit one way of saving memory each, and what `weir plan` says of them."""

import json
from pathlib import Path
from typing import Any

from support.tflite_models import TfliteModel, Value
from support.weir import succeed


def bottleneck(model: TfliteModel, x: Value, expanded: int, channels: int, stride: int = 1) -> Value:
    """Expand, depthwise and project, with a residual where the shapes allow one."""
    wide = model.depthwise(model.conv(x, expanded, kernel=1, activation="RELU6"), stride=stride, activation="RELU6")
    y = model.conv(wide, channels, kernel=1)
    return model.add(x, y) if x.shape == y.shape else y


def wide_image(model: TfliteModel) -> Value:
    """Long rows that shrink to a small tensor. The odd width makes stripes unequal."""
    x = model.conv(model.input(1, 8, 45, 1), 8)
    return model.conv(model.conv(x, 8, dilation=(1, 2)), 1, stride=2)


def plan_of(path: Path, *flags: str) -> dict[str, Any]:
    return dict(json.loads(succeed("plan", path, "--json", *flags)))


def cuts_in(plan: dict[str, Any]) -> set[str]:
    """Which of "columns" and "channels" the chosen plan is cut by."""
    return {stage["piece"].split()[0] for cascade in plan["cascades"] for stage in cascade["stages"] if stage["piece"]}


def least_by_rows(plan: dict[str, Any]) -> int:
    """The smallest workspace on the front that has no stripes of columns or channels."""
    return int(min(point["workspace_bytes"] for point in plan["front"] if not point["pieces"]))
