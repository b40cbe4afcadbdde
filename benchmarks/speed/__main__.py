"""Run the missing speed cells, then write the tables of docs/speed.md."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.common import NOT_RUN, RUNS, fill, markdown, parser, percent, run_cells, stored

from . import memory, parts, training
from .serving import Serving

args = parser(__doc__).parse_args()
DETECTOR = RUNS / "speed"


@cache
def serving() -> Serving:
    if not (DETECTOR / "ood_detector.json").exists():
        training.whole(args.data, "banking77-50", DETECTOR)
    return Serving(args.data, DETECTOR)


# Each cell's title, its target as a ratio to the first rival, and its work.
CELLS: dict[str, tuple[str, str, Callable[[], dict[str, Any]]]] = {
    "train": (
        "Raw text to detector, BANKING77 half",
        "2",
        partial(training.whole, args.data, "banking77-50", DETECTOR),
    ),
    "train-long": (
        "Raw text to detector, 100 Yelp",
        "2",
        partial(training.whole, args.data, "yelp", RUNS / "speed-long"),
    ),
    "step": ("One step, plain `TrainingArguments`", "0.97", partial(training.step, args.data)),
    "fit": ("Fit, BANKING77 quarter", "", partial(training.fit, args.data, "banking77-25")),
    "fit-long": ("Fit, 100 Yelp", "", partial(training.fit, args.data, "yelp")),
    "bulk": ("Bulk, 2,000 BANKING77", "2", lambda: serving().bulk("banking77", 2000, 1)),
    "bulk-small": ("Bulk, 50 BANKING77", "2", lambda: serving().bulk("banking77", 50, 3)),
    "bulk-yelp": ("Bulk, 80 Yelp", "2", lambda: serving().bulk("yelp", 80, 1)),
    "bulk-nyt": ("Bulk, 40 NYT", "2", lambda: serving().bulk("nyt", 40, 1)),
    "single": ("One at a time, 100 BANKING77", "4", lambda: serving().single("banking77", 100)),
    "single-yelp": ("One at a time, 20 Yelp", "4", lambda: serving().single("yelp", 20)),
    "mahalanobis": ("Mahalanobis, 5,000 vectors", "10", partial(parts.scorer, "mahalanobis", 5000)),
    "knn": ("kNN, 5,000 vectors", "2", partial(parts.scorer, "knn", 5000)),
    "loss": ("Loss and gradient, batch 128, 150 labels", "40", partial(parts.loss, 128, 150)),
    "metric": ("Metric, a million scores", "5", partial(parts.metric, 1_000_000)),
    "metric-small": ("Metric, a thousand scores", "", partial(parts.metric, 1000)),
}


def speed_table() -> str:
    rows, machines = [], set()
    for name, (title, target, _) in CELLS.items():
        if (result := stored(f"speed/{name}")) is None:
            rows.append([title, NOT_RUN, "", "", target])
            continue
        machines.add(result["hardware"])
        peer = next(iter(result["seconds"].values()))
        for index, (rival, seconds) in enumerate(result["seconds"].items()):
            note = f" (accuracy {percent(result['accuracy'][index])})" if "accuracy" in result else ""
            if rival == "predict" and "matrix_limit" in result:
                note = f" ({result['matrix_limit'] / seconds:.0%} of the matrix-rate limit)"
            ratio = f"{peer / seconds:.2f}" if index else ""
            rows.append([title * (not index), rival + note, f"{seconds:.3g}", ratio, target * (not index)])
    table = markdown(["Work", "Set-up", "Seconds", "Ratio", "Target"], rows)
    return f"{table}\n\nMeasured on: {'; '.join(sorted(machines))}."


def other_tables() -> dict[str, str]:
    blocks = {"agreement": NOT_RUN, "memory": NOT_RUN}
    if result := stored("speed/agreement"):
        rows = [[title, *(f"{100 * value:.2f}" for value in values)] for title, values in result["figures"].items()]
        blocks["agreement"] = markdown(["Back end", "Accuracy", "AUROC", "Rejected"], rows)
    if result := stored("speed/memory"):
        rows = [
            [name, f"{n:,}", f"{peak:.0f}", f"{size:.1f}" if size else ""] for name, n, peak, size in result["runs"]
        ]
        blocks["memory"] = markdown(["Command", "Rows", "Peak memory, MB", "Scorer state, MB"], rows)
    return blocks


if args.data:
    cells = {name: work for name, (_, _, work) in CELLS.items()}
    cells |= {"agreement": lambda: serving().agreement(), "memory": partial(memory.run, args.data)}
    run_cells({f"speed/{name}": work for name, work in cells.items()}, args.only)
fill("speed.md", {"speed": speed_table(), **other_tables()})
