"""Peak memory of the command at ten times the size. Linux only."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

from transformers import AutoModel, AutoTokenizer, BertConfig

from benchmarks.common import MINILM, Result, load, sample
from hf_selfood.data.examples import Examples

# A child starts with its parent's peak, so a small process stands between this one and the command.
LAUNCHER = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "hf_selfood", *sys.argv[1:]], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def _peak_megabytes(*arguments: str | Path) -> float:
    return int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *arguments])) / 1024


def _table(folder: Path, examples: Examples, rows: int) -> Path:
    """The examples over and over, each with a number of its own."""
    repeated = islice(cycle(zip(examples.texts, examples.labels, strict=True)), rows)
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerow(["text", "label"])
        csv.writer(stream).writerows([f"{text} {number}", label] for number, (text, label) in enumerate(repeated))
    return folder / "rows.csv"


def _predictions(detector: Path, folder: Path, examples: Examples, sizes: Iterable[int]) -> dict[int, float]:
    outputs = "--output", folder / "out.csv", "--report", folder / "report.html"
    return {rows: _peak_megabytes("predict", detector, _table(folder, examples, rows), *outputs) for rows in sizes}


def short_texts(data: Path) -> Result:
    """With a tiny random model, so that the rows are what counts."""
    examples = sample(load(data, "banking77", "train"), None)
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), BertConfig(hidden_size=48, num_hidden_layers=1, intermediate_size=48)
        for part in (AutoModel.from_config(config), AutoTokenizer.from_pretrained(MINILM)):
            part.save_pretrained(folder / "tiny")
        fits = {
            rows: _peak_megabytes(
                "fit", folder / "tiny", _table(folder, examples, rows), "--output", folder / str(rows)
            )
            for rows in (10_000, 100_000)
        }
        predictions = _predictions(folder / "10000", folder, examples, (20_000, 200_000))
    return {"peaks": {"`fit`, short texts, a tiny model": fits, "`predict`, short texts, a tiny model": predictions}}


def long_texts(data: Path, detector: Path) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        peaks = _predictions(detector, Path(folder), load(data, "nyt"), (300, 3000))
    return {"peaks": {"`predict`, NYT articles, the CLINC150 detector": peaks}}
