"""Run the output of `selfood export` with onnxruntime and tokenizers alone.

python examples/onnx_predict.py FOLDER "a text" "another text"
"""

import json
import sys
from itertools import groupby
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

BATCH_TOKENS = 1024


class OnnxDetector:
    def __init__(self, folder: str) -> None:
        self.session = onnxruntime.InferenceSession(f"{folder}/detector.onnx")
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        self.pad_id = (self.tokenizer.padding or {})["pad_id"]
        self.tokenizer.no_padding()  # batches of one length need none
        self.labels = json.loads(self.session.get_modelmeta().custom_metadata_map["labels"])

    def predict(self, texts: list[str]) -> list[dict[str, Any]]:
        encodings = self.tokenizer.encode_batch_fast([text if text.strip() else "" for text in texts])
        verdicts: dict[int, dict[str, Any]] = {}
        order = sorted(range(len(texts)), key=lambda row: len(encodings[row]))
        for length, group in groupby(order, key=lambda row: len(encodings[row])):
            rows, size = list(group), max(BATCH_TOKENS // max(length, 1), 1)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                verdicts.update(zip(batch, self._run([encodings[row] for row in batch]), strict=True))
        return [verdicts[row] for row in range(len(texts))]

    def _run(self, encodings: list[Any]) -> list[dict[str, Any]]:
        for encoding in encodings:
            encoding.pad(1, pad_id=self.pad_id)  # GPT-2 makes no token at all of blank text
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        feed = {
            given.name: np.array([getattr(encoding, fields[given.name]) for encoding in encodings], dtype=np.int64)
            for given in self.session.get_inputs()
        }
        return [
            {
                "label": None if is_ood else self.labels[closest],
                "closest_label": self.labels[closest],
                "score": score,
                "is_ood": is_ood,
                "ood_score": ood_score,
            }
            for closest, score, ood_score, is_ood in zip(
                *(o.tolist() for o in self.session.run(None, feed)), strict=True
            )
        ]


if __name__ == "__main__":
    for verdict in OnnxDetector(sys.argv[1]).predict(sys.argv[2:]):
        print(json.dumps(verdict))
