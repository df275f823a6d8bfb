import base64
import html
import json
import os
import re
import shutil
import subprocess

import pytest

from worldbridge.evaluate import score_traces
from worldbridge.evaluate.report import write_report
from worldbridge.evaluate.report.charts import SHADES
from worldbridge.protocol.errors import InvalidInput

MARKUP = '"></pre><b id="injected">$\\x$ & é'

# The report may run no script, so a page around it looks in and writes down what it finds.
INSPECTOR = """<!DOCTYPE html><meta charset="utf-8">
<iframe src="report.html" width="1200" height="800" onload="
  const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const rows = (table) => [...table.rows].map((row) => [...row.cells].map((it) => it.innerText));
  document.getElementById('found').textContent = JSON.stringify({
    charts: [...page.images].map((image) => image.naturalWidth),
    scores: rows(page.getElementById('scores')),
    probes: all('.probes').map(rows),
    keys: all('.key').map((it) => it.innerText),
    documents: all('pre').map((it) => it.textContent),
    injected: all('#injected, script').length,
    addresses: all('[src], [href]').map((it) => (it.src || it.href).slice(0, 5)),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
"></iframe><pre id="found"></pre>
"""


@pytest.fixture
def seen_in_chromium(tmp_path, require):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "chromium on PATH")

    def look():
        (tmp_path / "inspector.html").write_text(INSPECTOR, encoding="utf-8")
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        command = [
            chromium,
            *(["--no-sandbox"] if as_root else []),
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path / 'profile'}",
            *("--allow-file-access-from-files", "--dump-dom"),
            (tmp_path / "inspector.html").as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
        return json.loads(html.unescape(re.search(r'<pre id="found">(.*)</pre>', dom)[1]))

    return look


def page_of(traces):
    write_report(score_traces(traces), traces.parent / "report.html")
    return (traces.parent / "report.html").read_text(encoding="utf-8")


def charts_in(page):
    return [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)"', page)]


def test_a_browser_shows_curves_scores_probes_and_documents_offline(
    write_trace, header, tmp_path, seen_in_chromium
):
    for number, name in enumerate(["plain", MARKUP]):
        for seed in range(3):
            scores = {"calm": {"mean_reward": seed}, MARKUP: {"mean_reward": None}}
            write_trace(
                header(name=name, seed=seed),
                {"event": "probe", "step": 2, "after": "calm", "scores": scores},
                name=f"runs/{number}/{seed}.jsonl",
                **{"calm": [seed, seed], MARKUP: [number, number]},
            )
    page_of(tmp_path / "runs")

    seen = seen_in_chromium()
    assert len(seen["charts"]) == 3
    assert all(seen["charts"])
    assert seen["scores"][0] == ["Metric", "plain\n3 run(s)", f"{MARKUP}\n3 run(s)"]
    assert seen["scores"][12] == [
        "Return (undiscounted)\nThe sum of all rewards. Higher is better.",
        "2\n2 [-3,\u00a07]",
        "4\n4 [-1,\u00a09]",
    ]
    assert seen["probes"][0][1] == ["after calm", "1", "--"]
    assert seen["keys"][:4] == ["plain", MARKUP, "calm", MARKUP]
    assert "name: ppo" in seen["documents"][0]
    assert seen["injected"] == 0
    assert set(seen["addresses"]) == {"data:"}
    assert not seen["overflows"]


def test_regimes_are_shaded_and_seeds_get_a_band(write_trace, header, tmp_path):
    for seed in (0, 1):
        write_trace(header(seed=seed), name=f"runs/{seed}.jsonl", a=[seed, 0], b=[1, seed])
    [both] = charts_in(page_of(tmp_path / "runs"))
    [one] = charts_in(page_of(tmp_path / "runs" / "0.jsonl"))
    assert [both.count(shade) for shade in SHADES[:3]] == [1, 1, 0]
    assert "fill-opacity" in both
    assert "fill-opacity" not in one


def test_seeds_with_different_schedules_are_not_shaded_as_one(write_trace, header, tmp_path):
    write_trace(header(seed=0), name="runs/0.jsonl", a=[0], b=[1, 1, 1])
    write_trace(header(seed=1), name="runs/1.jsonl", a=[0, 0, 0], b=[1])
    page = page_of(tmp_path / "runs")
    assert SHADES[0] not in charts_in(page)[0]
    assert "Regimes are not shaded" in page


def test_the_page_does_not_grow_with_the_run(write_trace):
    def size(steps):
        lines = [{"step": t, "regime": t // 2 % 3, "reward": t % 7} for t in range(steps)]
        lines += [
            {"event": "probe", "step": t, "after": "0", "scores": {"0": {"mean_reward": t}}}
            for t in range(0, steps, 20)
        ]
        return len(page_of(write_trace(*lines)))

    assert size(30_000) < 1.2 * size(1000) < 100_000


def test_a_run_with_nothing_to_draw_still_has_a_page(write_trace, tmp_path):
    write_report(score_traces(write_trace(a=[1]), signal="episode"), tmp_path / "report.html")
    assert "hold no whole episode" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_report_leads_with_returns_and_draws_each_regimes_probes(write_trace, tmp_path):
    scores = {"a": {"mean_return": 3}, MARKUP: {"mean_return": 1}}
    probes = [{"event": "probe", "step": step, "after": "a", "scores": scores} for step in (1, 2)]
    page = page_of(write_trace(*probes, a=[1, 2], each={"terminated": True}))
    assert page.index('id="returns"') < page.index('id="scores"')
    assert ["episode return" in chart for chart in charts_in(page)] == [True] * 3
    assert 'id="injected"' not in page


def test_a_report_cannot_overwrite_a_trace(write_trace):
    path = write_trace(a=[1])
    with pytest.raises(InvalidInput, match=r"ends in \.html"):
        write_report(score_traces(path), path)
    assert score_traces(path).traces == 1
