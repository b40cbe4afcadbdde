"""The trainer's data: raw text or a user's tokenised data set in, token rows out."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeGuard

import datasets
import numpy as np
import torch
from transformers import DataCollatorWithPadding

from ..data.columns import NoColumn
from ..data.examples import Examples, Source, read_examples
from ..data.labels import label_name
from ..data.table import in_chunks
from ..fitting.data import Preparer
from ..fitting.rows import TextRows
from ..text.tokens import OOD, Rows

Collator = Callable[[list[Any]], Any]
TrainerData = Source | torch.utils.data.Dataset
"""Raw text from any source, or a tokenised data set."""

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


def is_raw(data: Any, collator: Collator | None) -> TypeGuard[Source]:
    """Whether the trainer has to tokenise `data`. A user's own collator may do that itself."""
    if isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "columns") or isinstance(data, Examples):
        return True
    if isinstance(data, Rows):
        return False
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


def _label_and_encoding(item: Any, collator: Collator | None) -> tuple[object, Mapping[str, Any]]:
    key = next((key for key in LABEL_KEYS if key in item), None) if isinstance(item, Mapping) else None
    if key and "input_ids" in item:
        return item[key], item
    unlabelled = key is not None and item[key] is None
    batch = collator([{**item, key: 0} if unlabelled else item]) if collator else {}
    if "labels" not in batch or "input_ids" not in batch:
        raise ValueError(
            "Tokenised data needs `input_ids` and a `label` or `labels` column, or a collator that adds them."
        )
    return None if unlabelled else batch["labels"][0], batch


def _label_index(cell: Any, where: str, preparer: Preparer) -> int:
    if label_name(cell, where) is None:
        return OOD
    if isinstance(cell, str):
        raise ValueError(f"{where}: the label is {cell!r}, but tokenised data needs label indices.")
    if 0 <= (index := int(cell)) < len(preparer.names):
        return index
    if preparer.options.unseen_labels == "ood":
        return OOD
    raise ValueError(
        f"{where}: training never saw the label {index}, as the model has labels 0 to {len(preparer.names) - 1}. "
        "Give an OOD row a null label."
    )


def token_rows(dataset: Any, split: str, collator: Collator | None, preparer: Preparer) -> TextRows:
    """The rows of a user's tokenised data set."""
    labels: list[int] = []

    def encodings() -> Iterator[Mapping[str, Any]]:
        for row, item in enumerate(_items(dataset)):
            label, encoding = _label_and_encoding(item, collator)
            labels.append(_label_index(label, f"{split} data, row {row}", preparer))
            yield encoding

    rows = Rows.from_encodings(encodings(), labels, preparer.tokenizer.num_special_tokens_to_add())
    return TextRows.decoded(rows, preparer.tokenizer)


def rows_to_predict(source: Source, preparer: Preparer) -> Rows | list[dict[str, list[int] | int]]:
    """Raw text as a data set for `Trainer.predict`, with labels if it has any."""
    try:
        examples = read_examples(source, preparer.options, "test")
    except NoColumn:
        examples = read_examples(source, preparer.options, "test", labelled=False)
    rows = preparer.tokenise(examples)
    if not rows.is_ood.all():
        return rows
    return [{key: value for key, value in rows[row].items() if key != "labels"} for row in range(len(rows))]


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

    collator: Collator

    def __call__(self, items: list[dict[str, Any]]) -> dict[str, Any]:
        if ROW_KEY not in items[0]:
            return self.collator(items)
        rows = torch.tensor([item.pop(ROW_KEY) for item in items])
        return {**self.collator(items), ROW_KEY: rows}
