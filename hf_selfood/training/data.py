"""The trainer's data: raw text or a user's tokenised data set in, token rows out."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import datasets
import numpy as np
import torch
from transformers import DataCollatorWithPadding

from ..data.examples import read_examples
from ..data.labels import label_name
from ..data.options import DataOptions
from ..data.table import in_chunks
from ..fitting.prepare import tokenise
from ..text.tokens import OOD, Rows

LABEL_KEYS = ("label", "labels", "label_ids")
ROW_KEY = "selfood_row"
STREAM_ROWS = 50_000  # a stream may have no end


def is_stream(dataset: Any) -> bool:
    return isinstance(dataset, torch.utils.data.IterableDataset | datasets.IterableDataset)


def _items(dataset: Any) -> Iterator[Mapping[str, Any]]:
    if is_stream(dataset):
        yield from islice(dataset, STREAM_ROWS)
    elif hasattr(dataset, "__getitems__"):
        for rows in in_chunks(range(len(dataset)), 1024):
            yield from dataset.__getitems__(rows)
    else:
        yield from (dataset[row] for row in range(len(dataset)))


def is_raw(data: Any, collator: Any) -> bool:
    """Whether the trainer has to tokenise `data`. A user's own collator may do that itself."""
    if isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "columns") or hasattr(data, "texts"):
        return True
    if not is_stream(data) and not len(data):
        raise ValueError("The data set has no rows.")
    first = next(iter(data)) if is_stream(data) else data[0]
    pads_only = collator is None or isinstance(collator, DataCollatorWithPadding)
    return pads_only and isinstance(first, Mapping | str) and "input_ids" not in first


def class_names(dataset: Any) -> list[str] | None:
    features = getattr(dataset, "features", None) or {}
    return next((features[key].names for key in LABEL_KEYS if hasattr(features.get(key), "names")), None)


def subset(dataset: Any, rows: np.ndarray) -> Any:
    return dataset.select(rows) if hasattr(dataset, "select") else torch.utils.data.Subset(dataset, rows.tolist())


@dataclass
class RowReader:
    """Reads any data set that the trainer is given. `names` is what raw data calls each output of the head."""

    tokenizer: Any
    collator: Any
    names: list[str]
    max_length: int
    options: DataOptions

    def read(self, data: Any, split: str) -> tuple[Any, Rows]:
        """The data set for Trainer's own loops, and the same rows for the detector."""
        if isinstance(data, Rows):
            return data, data
        if is_raw(data, self.collator):
            examples = read_examples(data, self.options, split)
            rows = tokenise(examples, self.names, self.tokenizer, self.max_length, self.options)
            return rows, rows
        labels: list[int] = []

        def encodings() -> Iterator[Mapping[str, Any]]:
            for row, item in enumerate(_items(data)):
                label, encoding = self._split(item)
                labels.append(self._index(label, f"{split} data, row {row}"))
                yield encoding

        return data, Rows.from_encodings(encodings(), labels, self.tokenizer.num_special_tokens_to_add())

    def _split(self, item: Any) -> tuple[Any, Mapping[str, Any]]:
        key = next((key for key in LABEL_KEYS if key in item), None) if isinstance(item, Mapping) else None
        if key and "input_ids" in item:
            return item[key], item
        unlabelled = key is not None and item[key] is None
        batch = self.collator([{**item, key: 0} if unlabelled else item]) if self.collator else {}
        if "labels" not in batch or "input_ids" not in batch:
            raise ValueError(
                "Tokenised data needs `input_ids` and a `label` or `labels` column, or a collator that adds them."
            )
        return None if unlabelled else batch["labels"][0], batch

    def _index(self, cell: Any, where: str) -> int:
        name = label_name(cell, where)
        if name is None:
            return OOD
        if isinstance(cell, str):
            raise ValueError(f"{where}: the label is {cell!r}, but tokenised data needs label indices.")
        index = int(cell)
        if 0 <= index < len(self.names):
            return index
        if self.options.unseen_labels == "ood":
            return OOD
        raise ValueError(
            f"{where}: training never saw the label {index}, as the model has labels 0 to {len(self.names) - 1}. "
            "Give an OOD row a null label."
        )


class Numbered(torch.utils.data.Dataset):
    """A data set whose items also carry their own index."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return {**self.dataset[row], ROW_KEY: row}


@dataclass
class NumberingCollator:
    """Passes the indices of `Numbered` around a collator that does not expect them."""

    collator: Any

    def __call__(self, items: list[dict[str, Any]]) -> dict[str, Any]:
        if ROW_KEY not in items[0]:
            return self.collator(items)
        rows = torch.tensor([item.pop(ROW_KEY) for item in items])
        return {**self.collator(items), ROW_KEY: rows}
