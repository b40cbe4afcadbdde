"""From text to verdict, through each interface."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from benchmarks import peers
from benchmarks.common import Result
from hf_selfood import OODDetector
from hf_selfood.modeling.precision import default_device

from . import int8
from .timing import fastest, warm_race

PIPELINE_SCRIPT = """import json, sys, transformers
transformers.pipeline("text-classification", model=sys.argv[1])(json.load(open(sys.argv[2])), batch_size=8)"""


class Serving:
    """Every rival, around the weights of one saved detector."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.detector = folder, OODDetector.from_pretrained(folder)
        self.on_torch = OODDetector.from_pretrained(folder, backend="torch")
        dtype = torch.bfloat16 if peers.BF16 else torch.float32
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype).to(default_device())
        self.loop = partial(peers.tuned_loop, model, AutoTokenizer.from_pretrained(folder))
        self.plain: Any = pipeline("text-classification", model=str(folder))

    def bulk(self, texts: list[str], batch_sizes: Sequence[int], with_bounds: bool = False) -> Result:
        """`with_bounds` adds the slowest usual way, a batched pipeline, and the fastest, an int8 classifier."""
        length = self.detector.max_length
        rivals = fastest({f"tuned loop, batch {size}": partial(self.loop, texts, length, size) for size in batch_sizes})
        rivals["`predict`"] = partial(self.detector.predict, texts)
        if with_bounds:
            rivals['`predict`, `backend="torch"`'] = partial(self.on_torch.predict, texts)
            rivals |= fastest(
                {f"`pipeline`, batch {size}": partial(self.plain, texts, batch_size=size) for size in (8, 32)}
            )
            model = AutoModelForSequenceClassification.from_pretrained(self.folder, attn_implementation="eager")
            rivals |= fastest(
                {title: partial(run, texts) for title, run in int8.encoders(self.detector, model).items()}
            )
        return {"seconds": warm_race(rivals)}

    def single(self, texts: list[str]) -> Result:
        def each(predict: Callable[[str], object]) -> object:
            return [predict(text) for text in texts]

        task: Any = "ood-detection"
        rivals: dict[str, Callable[[str], object]] = {
            "`pipeline`": self.plain,
            "`predict`": self.detector.predict,
            '`pipeline("ood-detection")`': pipeline(task, model=str(self.folder)),
        }
        return {"seconds": warm_race({title: partial(each, predict) for title, predict in rivals.items()})}

    def command(self, texts: list[str]) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "in.json")).write_text(json.dumps(texts))
            commands: dict[str, list[str | Path]] = {
                "a script around `pipeline`": ["-c", PIPELINE_SCRIPT, self.folder, path],
                "`selfood predict`": ["-m", "hf_selfood", "predict", self.folder, path],
            }
            run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
            return {
                "seconds": warm_race({key: partial(run, [sys.executable, *rest]) for key, rest in commands.items()}, 2)
            }
