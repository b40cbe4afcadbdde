"""Data sets and stored results, shared by the benchmarks. docs/benchmark-data.md describes the data folder."""

import argparse
import json
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_selfood.data.examples import Examples, as_string, read_examples
from hf_selfood.data.options import DataOptions
from hf_selfood.outputs import replacing

ROOT = Path(__file__).parent.parent
RESULTS, DOCS, RUNS = ROOT / "benchmarks" / "results", ROOT / "docs", ROOT / "runs"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
NOT_RUN = "not run"
RUN_NUMBERS = (0, 1, 2)
# The defaults follow the hardware. Quality is measured in float32, so that results of different machines compare.
FLOAT32: dict[str, Any] = {"bf16": False, "precision": "float32"}

Result = dict[str, Any]
Cells = dict[str, Callable[[], Result]]


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--data", type=Path, help="the data folder; without it, the docs are rebuilt from stored results"
    )
    result.add_argument(
        "--only", nargs="+", default=[""], help="run only the cells that match these regular expressions, in this order"
    )
    return result


def load(data: Path, name: str, *splits: str) -> Examples:
    """The named splits joined, or all of them, without blank texts."""
    paths = [data / name / f"{split}.jsonl.gz" for split in splits] or sorted((data / name).glob("*.jsonl.gz"))
    joined = join(*(read_examples(path, DataOptions(similar_labels="keep"), "train") for path in paths))
    return joined.where("".join(text).strip() for text in joined.texts)


def join(*parts: Examples) -> Examples:
    texts, labels = [text for part in parts for text in part.texts], [label for part in parts for label in part.labels]
    return Examples(parts[0].name, texts, labels)


def take(examples: Examples, rows: Iterable[int]) -> Examples:
    rows = list(rows)
    return Examples(examples.name, [examples.texts[row] for row in rows], [examples.labels[row] for row in rows])


def sample(examples: Examples, size: int | None, seed: int = 0) -> Examples:
    return take(examples, np.random.default_rng(seed).permutation(len(examples))[:size])


def strings(examples: Examples) -> list[str]:
    return [as_string(text) for text in examples.texts]


def cut(examples: Examples, words: Iterable[int]) -> Examples:
    """Each text's first words, as many as `words` gives for it."""
    texts = [" ".join(text.split()[:count]) for text, count in zip(strings(examples), words, strict=False)]
    return Examples(examples.name, [*texts], examples.labels)


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = found[1] if found else platform.processor()
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} thread(s)"


def stored(name: str) -> Any:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


def runs(name: str) -> list[Result]:
    """The stored results of a cell, one for each run that was made."""
    return [found for run in RUN_NUMBERS if (found := stored(f"{name}.{run}"))]


def run_cells(cells: Cells, only: Sequence[str] = ("",)) -> None:
    """Compute and store each cell that has no result yet. That makes a benchmark resumable."""
    for name in (name for pattern in only for name in cells if re.search(pattern, name)):
        if stored(name) is None:
            print(f"{time.strftime('%X')} Running {name}", flush=True)
            result = json.loads(json.dumps(cells[name]()), parse_float=lambda text: float(f"{float(text):.10g}"))
            with replacing(RESULTS / f"{name}.json") as path:
                path.write_text(json.dumps(result | {"hardware": hardware()}) + "\n")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def percent(*values: Any) -> str:
    return " / ".join(f"{100 * value:.1f}" for value in values)


def fill(page: str, blocks: dict[str, str]) -> None:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->` in a docs page."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for name, block in blocks.items():
        before, rest = text.split(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n{block}\n{rest[rest.index('<!-- end -->') :]}"
    (DOCS / page).write_text(text, encoding="utf-8")
