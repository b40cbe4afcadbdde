"""From text to verdict, through each interface."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, pipeline

from benchmarks import peers
from benchmarks.common import load, sample
from benchmarks.quality.tasks import make_task
from examples.onnx_predict import OnnxDetector
from hf_selfood import OODDetector
from hf_selfood.backends.onnx.export import export_onnx
from hf_selfood.stats.metrics import separation
from hf_selfood.text.tokens import Rows

from .timing import race

CALIBRATION_ROWS = 500


class Serving:
    """Every rival, around the weights of one trained detector."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder, self.detector = data, folder, OODDetector.from_pretrained(folder)
        self.task = make_task(data, "banking77-50", 0)
        dtype = torch.bfloat16 if peers.BF16 else torch.float32
        self.model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype).to(
            self.detector.model.device
        )
        self.plain = partial(pipeline("text-classification", model=folder), truncation=True)
        self.pipeline = pipeline("ood-detection", model=folder)

    @cached_property
    def exports(self) -> dict[str, OnnxDetector]:
        export_onnx(self.detector, self.folder / "float32")
        export_onnx(self.detector, self.folder / "int8", True, sample(self.task.test, CALIBRATION_ROWS))
        return {f"export, {name}": OnnxDetector(str(self.folder / name)) for name in ("float32", "int8")}

    def ours(self) -> dict[str, Callable[[list[Any]], Any]]:
        return {"predict": self.detector.predict, "our pipeline": self.pipeline} | {
            k: v.predict for k, v in self.exports.items()
        }

    def texts(self, name: str, rows: int) -> list[Any]:
        return sample(load(self.data, name, "test"), rows).texts

    def command(self, texts: list[Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.json").write_text(json.dumps(texts))
            arguments = ["predict", str(self.folder), f"{folder}/in.json", "--output", f"{folder}/out.csv"]
            subprocess.run([sys.executable, "-m", "hf_selfood", *arguments], check=True)

    def bulk(self, name: str, rows: int, rounds: int) -> dict[str, Any]:
        texts, cut = self.texts(name, rows), (self.detector.tokenizer, self.detector.max_length)
        rivals = {
            "tuned loop": partial(peers.tuned_loop, self.model, cut[0], texts, cut[1]),
            "batched pipeline": partial(self.plain, texts, batch_size=32),
            **{title: partial(predict, texts) for title, predict in self.ours().items()},
        }
        race({title: partial(predict, texts[:8]) for title, predict in self.ours().items()}, 1)
        seconds = race(rivals, rounds) | race({"command, start-up included": partial(self.command, texts)}, 1)  # type: ignore[arg-type]
        return {
            "seconds": seconds,
            "matrix_limit": self.matrix_seconds(int(Rows.from_texts(texts, *cut).lengths.sum())),
        }

    def matrix_seconds(self, tokens: int) -> float:
        """The time that the encoder's linear layers alone would take, at this machine's best matrix rate."""
        weights = sum(
            m.weight.numel() for m in self.model.base_model.encoder.modules() if isinstance(m, torch.nn.Linear)
        )
        square = torch.randn(1536, 1536).to(self.model.device, self.model.dtype)
        return tokens * weights * race({"": lambda: square @ square}, 10)[""] / 1536**3

    def single(self, name: str, rows: int) -> dict[str, Any]:
        texts = self.texts(name, rows)

        def each(predict: Any) -> None:
            for text in texts:
                predict([text])

        rivals = {"pipeline": lambda one: self.plain(one[0]), **self.ours()}
        return {"seconds": race({title: partial(each, predict) for title, predict in rivals.items()}, 2)}

    def agreement(self) -> dict[str, Any]:
        """Quality on each back end, on the test rows that did not calibrate the int8 export."""
        test, found = sample(self.task.test, None), {}
        texts, labels = test.texts[CALIBRATION_ROWS:], test.labels[CALIBRATION_ROWS:]
        for title, predict in self.ours().items():
            if title != "our pipeline":
                inside, outside = predict(texts), predict(self.task.ood["unseen"].texts)
                found[title] = [
                    float(np.mean([row["closest_label"] == label for row, label in zip(inside, labels, strict=True)])),
                    separation(*(np.array([row["ood_score"] for row in side]) for side in (inside, outside)))["auroc"],
                    float(np.mean([row["is_ood"] for row in inside])),
                ]
        return {"figures": found}
