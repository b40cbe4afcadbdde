"""Run the missing speed cells, then write the tables of docs/speed.md."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks.common import Result, fill, join, load, markdown, parser, run_cells, sample, stored, strings
from benchmarks.quality import ours
from benchmarks.quality.tasks import make_task

from . import memory, parts, server, training, upkeep
from .serving import Serving

args = parser(__doc__).parse_args()
SHORT_BATCHES, LONG_BATCHES = (16, 32, 64, 128), (1, 2, 4, 8, 16)
OOD_SHARE = 0.1


def detector(task: str = "clinc150") -> Path:
    work = make_task(args.data, task, 0)
    return ours.saved(work, 0, "one_step", max_steps=1) if task == "sst2" else ours.saved(work, 0)


@cache
def serving(task: str = "clinc150") -> Serving:
    return Serving(detector(task))


def texts(name: str, rows: int) -> list[str]:
    return strings(sample(load(args.data, name, "test"), rows))


def queries(rows: int) -> list[str]:
    """CLINC150's test queries, some of them out of scope."""
    outside = sample(load(args.data, "clinc150", "ood_test"), int(OOD_SHARE * rows))
    return strings(sample(join(sample(load(args.data, "clinc150", "test"), rows - len(outside)), outside), None))


def calls(labelled: int, ood: int, rounds: int) -> Result:
    inside, outside = (load(args.data, "clinc150", split) for split in ("test", "ood_test"))
    return upkeep.calls(serving().detector, sample(inside, labelled), sample(outside, ood), rounds)


# For each table, its cells' titles and work.
TABLES: dict[str, dict[str, tuple[str, Callable[[], Result]]]] = {
    "serving": {
        "bulk": ("2,000 queries", lambda: serving().bulk(queries(2000), SHORT_BATCHES, with_bounds=True)),
        "bulk-rejected": ("1,000 BANKING77 queries", lambda: serving().bulk(texts("banking77", 1000), SHORT_BATCHES)),
        "bulk-yelp": ("100 Yelp reviews", lambda: serving().bulk(texts("yelp", 100), LONG_BATCHES)),
        "bulk-nyt": ("50 NYT articles", lambda: serving().bulk(texts("nyt", 50), LONG_BATCHES)),
        "bulk-untuned": (
            "500 SST-2 sentences, two encoders",
            lambda: serving("sst2").bulk(texts("sst2", 500), (8, 16, 32, 64)),
        ),
        "bulk-small": (
            "400 queries to a bot of 600 rows, float32",
            lambda: serving("curekart").bulk(texts("curekart", 400), SHORT_BATCHES),
        ),
        "single": ("200 queries, one at a time", lambda: serving().single(queries(200))),
        "command": ("50 queries, start-up included", lambda: serving().command(queries(50))),
        "server": (
            f"{server.REQUESTS:,} requests from {server.CLIENTS} clients",
            lambda: server.serve(detector(), queries(server.REQUESTS)),
        ),
    },
    "training": {
        "train": ("Raw text to a saved folder", partial(training.whole, args.data)),
        "step": ("One step under the same `TrainingArguments`", partial(training.step, args.data)),
        "mahalanobis": ("Mahalanobis, 5,000 vectors", partial(parts.scorer, "mahalanobis", 5000)),
        "knn": ("kNN, 5,000 vectors", partial(parts.scorer, "knn", 5000)),
        "loss": ("Loss and gradient, batch 128, 150 labels", partial(parts.loss, 128, 150)),
        "metric": ("Metrics, a million scores", partial(parts.metric, 1_000_000)),
    },
    "calls": {
        "calls-small": ("500 texts", partial(calls, 450, 50, 1)),
        "calls-large": ("5,500 texts", partial(calls, 4500, 1000, 1)),
    },
}
MEMORY: dict[str, Callable[[], Result]] = {
    "memory-short": partial(memory.short_texts, args.data),
    "memory-long": lambda: memory.long_texts(args.data, detector()),
}


def results(table: str) -> dict[str, dict[str, float]]:
    return {title: found["seconds"] for name, (title, _) in TABLES[table].items() if (found := stored(f"speed/{name}"))}


def rivals_table(table: str) -> str:
    rows = []
    for title, seconds in results(table).items():
        (peer, base), *others = seconds.items()
        rows += [
            [title, peer, f"{base:.3g}", ""],
            *(["", rival, f"{own:.3g}", f"{base / own:.2f}"] for rival, own in others),
        ]
    return markdown(["Work", "Set-up", "Seconds", "Times as fast"], rows)


def calls_table() -> str:
    found = results("calls")
    rows = [[call, *(f"{seconds[call]:.1f}" for seconds in found.values())] for call in next(iter(found.values()), ())]
    return markdown(["Seconds", *found], rows)


def memory_table() -> str:
    rows = [
        [
            title,
            " and ".join(f"{int(size):,}" for size in peaks),
            " and ".join(f"{peak:,.0f}" for peak in peaks.values()),
        ]
        for name in MEMORY
        for title, peaks in (stored(f"speed/{name}") or {"peaks": {}})["peaks"].items()
    ]
    return markdown(["Command", "Rows", "Peak memory, MB"], rows)


if args.data:
    cells = {name: work for table in TABLES.values() for name, (_, work) in table.items()} | MEMORY
    run_cells({f"speed/{name}": work for name, work in cells.items()}, args.only)
fill("speed.md", {name: rivals_table(name) for name in TABLES} | {"calls": calls_table(), "memory": memory_table()})
