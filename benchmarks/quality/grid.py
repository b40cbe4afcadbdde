"""Which methods run on which tasks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import RUN_NUMBERS, Cells, Result

from . import ours, rivals, swap, traffic, typed
from .tasks import BOTS, Task, make_task

METHODS: dict[str, Callable[[Task, int], Result]] = {
    "ours": ours.trained,
    "one_step": ours.after_one_step,
    "torch": ours.on_torch,
    "fit": ours.fitted,
    "no_idil": partial(ours.trained, variant="no_idil", loss_settings={"ranking_weight": 0}),
    "peer": rivals.tuned,
    "converged": rivals.converged,
    "setfit": rivals.setfit,
    "untuned": rivals.untuned,
}
GRID = {
    **dict.fromkeys(("clinc150", "banking77-50"), ("ours", "torch", "fit", "no_idil", "peer", "untuned")),
    "sst2": ("one_step", "peer", "untuned"),
    "clinc150-10shot": ("ours", "converged", "setfit", "untuned"),
    **dict.fromkeys(BOTS, ("ours", "setfit", "untuned")),
}


def cells(data: Path) -> Cells:
    def cell(task: str, method: str, run: int) -> Result:
        return METHODS[method](make_task(data, task, run), run)

    own: Cells = {
        f"quality/{task}.{method}.{run}": partial(cell, task, method, run)
        for run in RUN_NUMBERS
        for task, methods in GRID.items()
        for method in methods
    }
    return own | typed.cells(data) | traffic.cells(data) | swap.cells(data)
