"""Data sets and stored results, shared by the benchmarks. docs/benchmark-data.md describes the data folder."""

import argparse
import json
import platform
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_selfood.data.examples import Examples, read_examples
from hf_selfood.data.options import DataOptions
from hf_selfood.outputs import replacing

ROOT = Path(__file__).parent.parent
RESULTS, DOCS, RUNS = ROOT / "benchmarks" / "results", ROOT / "docs", ROOT / "runs"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
NOT_RUN = "not run"
# The defaults follow the hardware. Quality is measured in float32, so that results of different machines compare.
FLOAT32: dict[str, Any] = {"bf16": False, "precision": "float32"}


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--data", type=Path, help="the data folder; without it, the docs are rebuilt from stored results"
    )
    result.add_argument("--only", default="", help="run only the cells whose names match this regular expression")
    return result


def load(data: Path, name: str, *splits: str) -> Examples:
    """The named splits joined, or all of them, without blank texts."""
    paths = [data / name / f"{split}.jsonl.gz" for split in splits] or sorted((data / name).glob("*.jsonl.gz"))
    parts = [read_examples(path, DataOptions(similar_labels="keep"), "train") for path in paths]
    joined = Examples(
        name, [t for part in parts for t in part.texts], [label for part in parts for label in part.labels]
    )
    return joined.where("".join(text).strip() for text in joined.texts)


def take(examples: Examples, rows: Any) -> Examples:
    return Examples(examples.name, [examples.texts[row] for row in rows], [examples.labels[row] for row in rows])


def sample(examples: Examples, size: int | None, seed: int = 0) -> Examples:
    return take(examples, np.random.default_rng(seed).permutation(len(examples))[:size])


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


def run_cells(cells: dict[str, Callable[[], dict[str, Any]]], only: str) -> None:
    """Compute and store each cell that has no result yet. That makes a benchmark resumable."""
    for name, compute in cells.items():
        if re.search(only, name) and stored(name) is None:
            print(f"Running {name}", flush=True)
            result = json.loads(json.dumps(compute()), parse_float=lambda text: float(f"{float(text):.10g}"))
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
