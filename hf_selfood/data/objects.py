"""Data that is a Python object already, or that `datasets` loads as one."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .files import format_of
from .layouts import as_record
from .splits import Split
from .table import Record, Table, all_keys, numbered

_DATASET_BATCH_ROWS = 64


def load_dataset(name: str, path: Path) -> Any:
    hub_id = re.fullmatch(r"(\w[\w.-]*(?:/[\w.-]+)?)(?::([\w.-]+))?", name)
    if not path.exists() and (not hub_id or format_of(path) or ("/" in name and path.parent.is_dir())):
        raise FileNotFoundError(f"{name}: no such file or folder.")
    import datasets

    if not hub_id or path.exists():
        return datasets.load_from_disk(str(path))
    try:
        return datasets.load_dataset(hub_id[1], hub_id[2])
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise FileNotFoundError(f"{name} is no file or folder, and did not load as a Hub data set: {cause}") from error


def read_object(source: Any, name: str, split: Split, labelled: bool) -> Table:
    """A Dataset, a DatasetDict, a DataFrame, a dict of columns, or any iterable of dicts, strings or pairs."""
    if isinstance(source, Mapping) and source and all(hasattr(part, "features") for part in source.values()):
        return _read_dataset(source[split.choose(map(str, source), name)], name)
    split.allow_whole(name)
    if hasattr(source, "features") and hasattr(source, "iter"):
        return _read_dataset(source, name)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):  # a DataFrame
        source = source.rename(columns=str).astype(object)
        source = source.where(source.notna(), None).to_dict("records")
    elif hasattr(source, "notna"):  # a Series
        source = source.astype(object).where(source.notna(), None).tolist()
    elif hasattr(source, "tolist"):  # an array
        source = source.tolist()
    elif isinstance(source, Mapping):
        if any(isinstance(column, str) or not isinstance(column, Iterable) for column in source.values()):
            raise TypeError("A dict must hold a list for each column. Put a single row in a list.")
        source = [dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=True)]
    if not isinstance(source, Iterable):
        raise TypeError(
            f"Expected a file, a folder, a Hub id, a Dataset, a DataFrame or a list, got {type(source).__name__}."
        )
    items = list(source)
    records = [_record(item, f"{name}, row {row}", labelled) for row, item in enumerate(items)]
    fixed = not any(isinstance(item, Mapping) for item in items)
    return Table(name, all_keys(records), numbered(records), typed=True, fixed=fixed)


def _record(item: Any, where: str, labelled: bool) -> Record:
    if isinstance(item, tuple | list) and len(item) == 2:
        return {"text": item[0], "label" if labelled else "text_pair": item[1]}
    if item is None:
        return {"text": None}
    return dict(item) if isinstance(item, Mapping) else as_record(item, where)


def _read_dataset(dataset: Any, name: str) -> Table:
    dataset = dataset.with_format(None)
    class_names = {column: kind.names for column, kind in (dataset.features or {}).items() if hasattr(kind, "names")}
    rows = (
        dict(zip(batch, row, strict=True))
        for batch in dataset.iter(_DATASET_BATCH_ROWS)
        for row in zip(*batch.values(), strict=True)
    )
    return Table(name, list(dataset.features or next(iter(dataset))), numbered(rows), class_names, typed=True)
