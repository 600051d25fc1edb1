"""Edits a printed schedule at random. Weir may refuse an edit, at its place, and must follow the others."""

import re
from pathlib import Path
from random import Random

from support.weir import succeed, weir

EDITS = 25


def is_loop(line: str) -> bool:
    return line.startswith(("rolling", "recomputing", "reducing", "parallel"))


def is_leaf(line: str) -> bool:
    return line.startswith("t") and not line.endswith("{")


def end_of(lines: list[str], first: int) -> int:
    """Just past the leaf or the loop that starts there."""
    depth = 0
    for position in range(first, len(lines)):
        depth += lines[position].count("{") - lines[position].count("}")
        if depth <= 0:
            break
    return position + 1


def edited(lines: list[str], random: Random) -> list[str]:
    at = random.randrange(1, len(lines) - 1)
    line, end, size = lines[at], end_of(lines, at), random.choice([1, 1, 2, 3, 4, 5, 8, 16])
    before, node, after = lines[:at], lines[at:end], lines[end:]
    stripes = random.choice([f"recomputing i{random.randrange(4)}", f"reducing r{random.randrange(3)}"])
    ways = [[*before, f"{stripes} by {size} {random.choice(['', f'edges {size + 1}'])} {{", *node, "}", *after]]
    if is_loop(line):
        ways.append([*before, re.sub(r"by \d+", f"by {size}", line, count=1), *lines[at + 1 :]])
        ways.append([*before, *node[1:-1], *after])
        ways.append([*before, line.replace("{", "scattered {").replace(" scattered scattered", ""), *lines[at + 1 :]])
        ways.append([*before, *node[:-1], *after[1:]] if is_loop(after[0]) else lines)
        ways.append([*before, line, f"{stripes} by {size} {{", *node[1:], "}", *after])
    if is_leaf(line):
        header = next(filter(is_loop, reversed(before)), None)
        ways.append([*before, "}", header, *node, *after] if header and is_leaf(before[-1]) else lines)
        ways.append([*before, after[0], line, *after[1:]])
        ways.append([*before, f"{line} recomputed", *after])
    return random.choice(ways)


def edited_schedule(model: Path, flags: list[str], random: Random) -> list[str]:
    """Returns the flags with the schedule in place of the budget."""
    printed = succeed("opt", model, "--pass=cascade", *flags)
    path = model.with_suffix(".schedule")
    flags = [f"--schedule={path}", *(flag for flag in flags if not flag.startswith(("--ram", "--no-cascade")))]
    path.write_text(printed)
    assert succeed("opt", model, "--pass=cascade", *flags) == printed, "a printed schedule does not give its own plan"
    lines = [line.split("//")[0].strip() for line in printed.splitlines()]
    for _ in range(EDITS if len(lines) > 2 else 0):
        attempt = edited(lines, random)
        path.write_text("\n".join(attempt))
        done = weir("opt", model, "--pass=cascade", *flags)
        if done.returncode == 0:
            lines = attempt
        else:
            assert done.returncode == 1 and f"{path}:" in done.stderr and "internal" not in done.stderr, done.stderr
    path.write_text("\n".join(lines))
    return flags
