"""Peak memory of the command at ten times the size, with a tiny random model. Linux only."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModel, BertConfig

from benchmarks.common import MINILM, load
from hf_selfood.modeling import loading


def _peak_megabytes(*arguments: Any) -> float:
    process = subprocess.Popen([sys.executable, "-m", "hf_selfood", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"selfood {arguments[0]} failed.")
    return usage.ru_maxrss / 1024


def run(data: Path) -> dict[str, Any]:
    examples = load(data, "banking77", "train")
    found: list[list[Any]] = []
    with tempfile.TemporaryDirectory() as name:
        folder, tokenizer = Path(name), loading.load_tokenizer(MINILM)
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 32}
        AutoModel.from_config(BertConfig(**sizes)).save_pretrained(folder / "tiny")
        tokenizer.save_pretrained(folder / "tiny")

        def table(rows: int) -> Path:
            with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as stream:
                picks = enumerate(np.random.default_rng(0).integers(len(examples), size=rows))
                csv.writer(stream).writerow(["text", "label"])
                csv.writer(stream).writerows(
                    [f"{examples.texts[row]} {number}", examples.labels[row]] for number, row in picks
                )
            return folder / "rows.csv"

        for rows in (1_500, 15_000, 150_000):
            peak = _peak_megabytes("fit", folder / "tiny", table(rows), "--output", folder / str(rows))
            found.append(["fit", rows, peak, (folder / f"{rows}/ood_detector.safetensors").stat().st_size / 2**20])
        for rows in (100_000, 1_000_000):
            outputs = "--output", folder / "out.csv", "--report", folder / "report.html"
            found.append(["predict", rows, _peak_megabytes("predict", folder / "1500", table(rows), *outputs), None])
    return {"runs": found}
