"""Try settings on tasks that hold no test row: python -m benchmarks.quality.validation --data DATA --settings JSON"""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import MINILM, load, parser, percent, sample, take
from benchmarks.papers.protocol import PRESETS, SETS
from hf_selfood.data.examples import Examples

from . import ours
from .tasks import Task

ROWS = 300  # at most, on each side of a comparison


def spare_rows(data: Path, name: str) -> Examples:
    """The rows of a set, shuffled, that no reported figure is measured on."""
    if name not in (*SETS, "20news", "agnews"):
        return sample(load(data, name, "train"), None)
    # The papers' protocol takes its OOD rows from the start of this same order, and its test rows from the last tenth.
    shuffled = sample(load(data, name), None)
    return take(shuffled, range(PRESETS["medium"].ood_rows or 0, len(shuffled) * 9 // 10))


def _task(inside: Examples, ood: dict[str, Examples], train_rows: int) -> Task:
    held = min(ROWS, len(inside) // 4)
    train = take(inside, range(held, min(held + train_rows, len(inside))))
    known, validation = set(train.labels), take(inside, range(held))
    validation = validation.where(label in known for label in validation.labels)
    return Task(
        inside.name, train, validation, validation, {name: sample(examples, ROWS) for name, examples in ood.items()}
    )


def held_out_labels(data: Path, name: str, known: int, train_rows: int) -> Task:
    rows = spare_rows(data, name)
    kept = set(np.random.default_rng(0).permutation(rows.label_names)[:known])
    unseen = rows.where(label not in kept for label in rows.labels)
    return _task(rows.where(label in kept for label in rows.labels), {"unseen": unseen}, train_rows)


def distant(data: Path, name: str, others: tuple[str, ...], train_rows: int) -> Task:
    return _task(spare_rows(data, name), {other: spare_rows(data, other) for other in others}, train_rows)


TASKS: dict[str, Callable[[Path], Task]] = {
    "banking77-unseen": partial(held_out_labels, name="banking77", known=38, train_rows=4000),
    "clinc150-unseen": partial(held_out_labels, name="clinc150", known=75, train_rows=4500),
    "trec-unseen": partial(held_out_labels, name="trec", known=4, train_rows=1500),
    "agnews-unseen": partial(held_out_labels, name="agnews", known=3, train_rows=1500),
    "20news-unseen": partial(held_out_labels, name="20news", known=10, train_rows=800),
    "nyt-unseen": partial(held_out_labels, name="nyt", known=13, train_rows=700),
    "nyt-distant": partial(distant, name="nyt", others=("yelp", "clima"), train_rows=1000),
    "yelp-distant": partial(distant, name="yelp", others=("nyt", "clima"), train_rows=1000),
    "sst2-distant": partial(distant, name="sst2", others=("imdb", "rte"), train_rows=4000),
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=MINILM)
    arguments.add_argument("--settings", type=json.loads, default={}, help="IDILConfig's keywords, as JSON")
    args = arguments.parse_args()
    if args.data is None:
        arguments.error("--data is required")
    for title in filter(re.compile("|".join(args.only)).search, TASKS):
        task = TASKS[title](args.data)
        trainer = ours.train(task, 0, args.model, **{"max_length": 64} | args.settings)
        result = ours.measure(ours.detector_of(trainer), task)
        found = (f"{name} {percent(metrics['auroc'], metrics['fpr95'])}" for name, metrics in result["ood"].items())
        print(f"{title}: accuracy {percent(result['accuracy'])}; AUROC / FPR95 against {', '.join(found)}", flush=True)
