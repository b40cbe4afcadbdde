import os
import re
import shutil
import subprocess
from html import escape

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from hf_selfood.evaluation.clusters import cluster, typical_words
from hf_selfood.report.traffic import Reservoir, drift
from tests import tiny

HOSTILE = "</td><script>document.title='run'</script><img src=x>"


def rendered(path):
    """The page's DOM after headless Chromium has loaded it."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={path.parent}/profile",
        path.as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert not re.search(r"<(script|img|link|iframe)", page) and "nan" not in re.findall(r"\w+", page)
    return page


def test_the_evaluation_page_shows_charts_and_keeps_texts_as_text(tmp_path, detector_folder, selfood):
    test = tiny.write_csv(tmp_path / "test.csv", [*tiny.rows(60, 2), {"text": HOSTILE, "label": "food"}])
    (tmp_path / "ood.txt").write_text("\n".join([*tiny.strange(30), "soup rice bread cook salt cake"]))
    selfood(
        "evaluate", detector_folder, test, "--ood", f"<b>x={tmp_path}/ood.txt", "--report", tmp_path / "report.html"
    )
    page = rendered(tmp_path / "report.html")
    assert page.count("<svg") == 3 and "<b>x" not in page
    assert escape(HOSTILE, quote=False) in page.split('id="rejected"')[1].split("</table>")[0]
    assert "soup rice bread cook salt cake" in page.split('id="accepted"')[1]
    assert re.search(r'class="current"><td>5.0%</td><td>\d.\d%</td><td>96.8%', page)


@pytest.mark.parametrize(("strangers", "verdict"), [(0, "No drift found"), (80, "Drift")])
def test_the_traffic_page_tells_drift_and_groups_rejected_texts(tmp_path, detector_folder, selfood, strangers, verdict):
    (tmp_path / "in.txt").write_text("\n".join([*tiny.texts(tiny.rows(200, 2)), *tiny.strange(strangers), "", HOSTILE]))
    selfood("predict", detector_folder, tmp_path / "in.txt", "--report", tmp_path / "report.html")
    page = rendered(tmp_path / "report.html")
    assert f"<b>{verdict}</b>" in page
    assert ("whale" in page.split('id="clusters"')[1]) == bool(strangers)


def test_drift_is_rarely_found_by_chance():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        calibration, traffic = rng.normal(size=199), rng.normal(size=2000)
        found = drift(calibration, traffic, np.mean(traffic > np.sort(calibration)[-10]), 0.05)
        alarms += found["found"]
    assert alarms <= 6
    assert found["gap"] == pytest.approx(ks_2samp(calibration, traffic).statistic)


def test_clusters_recover_planted_groups_and_their_words():
    torch.manual_seed(0)
    groups = cluster(torch.eye(8)[torch.arange(36) % 3] + 0.05 * torch.randn(36, 8))
    assert sorted(sorted(rows) for rows in groups) == [list(range(start, 36, 3)) for start in range(3)]
    assert [
        words[0] for words in typical_words(["the cat", "the cat sat", "the dog", "dog the"], [[0, 1], [2, 3]])
    ] == ["cat", "dog"]
    assert cluster(torch.ones(50, 4)) != []


def test_a_reservoir_samples_the_whole_stream():
    reservoir = Reservoir(500)
    for value in range(50_000):
        reservoir.add(value)
    assert len(reservoir.items) == 500 and np.mean(reservoir.items) == pytest.approx(25_000, rel=0.1)
