"""The pages, as a real browser draws them. One start of it loads them all, each in a frame."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from page.models import CASES, HOSTILE_FILE, HOSTILE_TENSOR, data_of, write_page

BROWSER = "chromium-headless-shell"


def look_at(pages: dict[str, Path], folder: Path) -> dict:
    frames = "".join(f'<iframe name="{case}" src="{page.name}" width="1280"></iframe>' for case, page in pages.items())
    probe = Path(__file__).with_name("probe.js").read_text()
    index = folder / "index.html"
    index.write_text(f'<!doctype html><meta charset="utf-8"><output></output>{frames}<script>{probe}</script>')
    # Its sandbox does not start for root, which is who runs tests in a container.
    flags = ["--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom"]
    done = subprocess.run([BROWSER, *flags, index.as_uri()], capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    assert ":CONSOLE" not in done.stderr, "a script failed, or something tried to load"
    (seen,) = re.findall("<output>(.*?)</output>", done.stdout)
    return json.loads(html.unescape(seen))


def all_cascades(cascades):
    for cascade in cascades:
        yield cascade
        for stage in cascade["stages"]:
            for subgraph in stage.get("subgraphs", []):
                yield from all_cascades(subgraph)


def all_stages(cascades):
    for cascade in cascades:
        for stage in cascade["stages"]:
            yield stage
            for subgraph in stage.get("subgraphs", []):
                yield from all_stages(subgraph)


def check_maps(seen, plan):
    chosen = plan["maps"]["chosen"]["workspaces"]
    workspaces = [it for it in chosen if it["bytes"] > 0] or chosen[:1]
    for drawn, workspace in zip(seen["maps"], workspaces + plan["maps"]["without_cascades"]["workspaces"], strict=True):
        assert drawn["holdings"] == len(workspace["holdings"])
        assert drawn["peaks"] == (workspace["bytes"] > 0)
    if len(chosen) == 1 and plan.get("live_bytes"):
        caption = f"workspace of {plan['workspace_bytes']:,} bytes, at most {plan['live_bytes']:,} live"
        assert seen["maps"][0]["caption"] == caption
    if any(drawn["holdings"] for drawn in seen["maps"]):
        assert (seen["zooms"], seen["unzooms"]) == (True, True)
        assert set(seen["tip"]) == (set(seen["lit"]) or {"scratch"})


def check_page(seen, plan):
    assert seen["title"] == plan["model"]
    assert not re.search("NaN|Infinity|undefined|null|false", seen["markup"])
    assert not seen["overflows"]
    check_maps(seen, plan)

    assert seen["flags"] == [f"--ram {point['ram_bytes']}" for point in plan["front"]]
    assert seen["chosen"] == [f"--ram {plan['ram_bytes']}"]
    assert seen["points"] == len(plan["front"])

    shares = [float(text.strip("<%")) for text in seen["cycles"]]
    assert seen["columns"] == len(shares)
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=0.1 * len(shares))

    stages = list(all_stages(plan["cascades"]))
    assert seen["layers"] == [" + ".join(dict.fromkeys(stage["layers"])) or "a copy" for stage in stages]
    assert sorted(seen["ports"]) == sorted(it["name"] for it in plan["inputs"] + plan["outputs"] + 2 * plan["states"])
    assert seen["capsules"] == len(list(all_cascades(plan["cascades"])))
    if not any("routine" in stage for stage in stages):
        assert seen["edges"] == sum(len(stage["reads"]) for stage in stages) + len(plan["outputs"] + plan["states"])
    assert seen["drift"] < 1, "each node is beside its row"


@pytest.mark.skipif(shutil.which(BROWSER) is None, reason=f"needs {BROWSER}")
def test_pages_in_a_browser(tmp_path):
    pages = {case: write_page(case, tmp_path) for case in CASES}
    seen = look_at(pages, tmp_path)
    for case, page in pages.items():
        print("checking", case)
        check_page(seen[case], data_of(page))

    assert len(seen["deep"]["layers"]) >= 200
    assert len(seen["banks"]["maps"]) > 2
    assert seen["hostile"]["title"] == HOSTILE_FILE
    assert HOSTILE_TENSOR in seen["hostile"]["ports"]
    assert set(seen["hostile"]["tags"]) <= set(seen["scattered"]["tags"])
