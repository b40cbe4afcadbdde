import os
import re
import shutil
import subprocess
from html import escape

import pytest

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


def cells(page, table):
    """The body of the table with that id."""
    rows = page.split(f'id="{table}"')[1].split("</table>")[0].split("</tr>")[1:-1]
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in rows]


def test_the_evaluation_page_shows_charts_and_keeps_texts_as_text(tmp_path, detector_folder, selfood):
    odd = [{"text": HOSTILE, "label": "food"}, *[{"text": "train hotel flight map beach road", "label": "bank"}] * 3]
    test = tiny.write_csv(tmp_path / "test.csv", [*tiny.rows(60, 2), *odd])
    (tmp_path / "ood.txt").write_text("\n".join([*tiny.strange(30), "soup rice bread cook salt cake"]))
    selfood(
        "evaluate", detector_folder, test, "--ood", f"<b>x={tmp_path}/ood.txt", "--report", tmp_path / "report.html"
    )
    page = rendered(tmp_path / "report.html")
    assert page.count("<svg") == 3 and "<b>x" not in page
    assert escape(HOSTILE, quote=False) in page.split('id="rejected"')[1].split("</table>")[0]
    assert "soup rice bread cook salt cake" in page.split('id="accepted"')[1]
    rate, _, ood_rejected = next(row for row in cells(page, "rates") if row[0] == "5.0%")
    assert (rate, ood_rejected) == ("5.0%", "96.8%") and 'class="current"><td class="number">5.0%' in page
    assert cells(page, "confused")[0] == ["bank", "trip", "3", "3", odd[1]["text"]]
    assert [row[:3] for row in cells(page, "mislabelled")] == [[odd[1]["text"], "bank", "trip"]] * 3
    assert [len(row) for row in cells(page, "stress")] == [4] * 4
    words = [len(row["text"].split()) for row in [*tiny.rows(60, 2), *odd]]
    bands = {
        f"{low} to {high}": sum(low <= count <= high for count in words) for low, high in [(1, 4), (5, 8), (9, 16)]
    }
    assert {row[0]: int(row[1]) for row in cells(page, "lengths")} == bands


@pytest.mark.parametrize(("strangers", "verdict"), [(0, "No drift found"), (80, "Drift")])
def test_the_traffic_page_tells_drift_and_groups_rejected_texts(tmp_path, detector_folder, selfood, strangers, verdict):
    (tmp_path / "in.txt").write_text("\n".join([*tiny.texts(tiny.rows(200, 2)), *tiny.strange(strangers), "", HOSTILE]))
    selfood("predict", detector_folder, tmp_path / "in.txt", "--report", tmp_path / "report.html")
    page = rendered(tmp_path / "report.html")
    assert f"<b>{verdict}</b>" in page
    assert ("whale" in page.partition('id="groups"')[2].split("</table>")[0]) == bool(strangers)
    assert "selfood review" in page and ("update DETECTOR --calibration" in page) == bool(strangers)
