"""Run the missing quality cells, then write the tables of docs/quality.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.common import parser, run_cells
from benchmarks.peers import BF16

from . import methods
from .tables import TASKS, write_tables
from .tasks import make_task

METHODS: dict[str, Callable[..., dict[str, Any]]] = {
    "ours": methods.ours,
    "no_idil": partial(methods.ours, loss_settings={"ranking_weight": 0}),
    "bfloat16": partial(methods.ours, bf16=True, precision="bfloat16"),
    "fit": methods.ours_untrained,
    "peer": methods.peer_stack,
    "untuned": methods.untuned,
    "mpnet": partial(methods.ours, model="sentence-transformers/all-mpnet-base-v2"),
    "multilingual": partial(methods.ours, model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
}
ENCODER_TASKS = {"mpnet": "clinc150", "multilingual": "clinc150-10shot"}

args = parser(__doc__).parse_args()


def cell(task: str, method: str, run: int) -> dict[str, Any]:
    return METHODS[method](make_task(args.data, task, run), run)


if args.data:
    grid = [(task, method, run) for run in range(3) for method in METHODS for task in TASKS]
    grid = [(task, method, run) for task, method, run in grid if method != "bfloat16" or BF16]
    grid = [(task, method, run) for task, method, run in grid if ENCODER_TASKS.get(method, task) == task]
    run_cells({f"quality/{'.'.join(map(str, key))}": partial(cell, *key) for key in grid}, args.only)
write_tables()
