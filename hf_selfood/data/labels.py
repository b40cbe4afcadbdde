"""Label names: from cells to names, and from names to indices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from .columns import is_empty
from .options import MAX_LABELS, DataOptions, flag

_WHOLE = re.compile(r"\s*(-?\d+)(?:[.,](?!000\s*$)0+)?\s*")  # 1.0 is 1, but 1,000 and 1.000 may be a thousand
_DECIMAL = re.compile(r"\s*-?\d*[.,]\d+(e-?\d+)?\s*")
MAX_DECIMAL_LABELS = 20  # half stars are labels; more distinct decimals than this are a regression target


def folded(text: str) -> str:
    """The same for texts that differ only by letter case, spaces or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _without_zero_fraction(name: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def listing(names: Iterable[str]) -> str:
    items = list(names)
    return ", ".join(map(repr, items[:5])) + (f" and {len(items) - 5} more" if len(items) > 5 else "")


def label_name(cell: Any, where: str, class_names: Sequence[str] | None = None) -> str | None:
    """A cell as a label name, or None where it has no label."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if is_empty(cell):
        return None
    if isinstance(cell, list | tuple | set | dict):
        raise ValueError(f"{where}: the label is a {type(cell).__name__}. Multi-label data is not supported.")
    if isinstance(cell, bool) or not isinstance(cell, Real):
        return str(cell)
    if not float(cell).is_integer():
        raise ValueError(f"{where}: the label is {cell}. Regression is not supported: labels must be classes.")
    index = int(cell)  # type: ignore[call-overload]
    return class_names[index] if class_names and 0 <= index < len(class_names) else str(index)


def tidy(labels: list[str | None], source: str, options: DataOptions) -> list[str | None]:
    """One spelling for each label, or an error where spellings are ambiguous."""
    counts = Counter(label for label in labels if label is not None)
    if sum(bool(_DECIMAL.fullmatch(name)) and not _WHOLE.fullmatch(name) for name in counts) > MAX_DECIMAL_LABELS:
        raise ValueError(f"{source}: the labels are decimals ({listing(counts)}). Regression is not supported.")
    if len(counts) > MAX_LABELS:
        raise ValueError(
            f"{source} has {len(counts):,} labels, and the limit is {MAX_LABELS:,}. "
            f"If that is the wrong column, choose with {flag('label_column')}."
        )
    if options.similar_labels == "keep":
        return labels
    whole = all(_WHOLE.fullmatch(name) for name in counts)  # a column with gaps is often saved as 1.0, 2.0
    numbers = all(_WHOLE.fullmatch(name) or _DECIMAL.fullmatch(name) for name in counts)
    groups: dict[str, list[str]] = {}
    for name, _ in counts.most_common():
        groups.setdefault(folded(_without_zero_fraction(name) if numbers else name), []).append(name)
    spelling: dict[str | None, str] = {}
    for names in groups.values():
        if len(names) > 1 and options.similar_labels == "error" and not numbers:
            raise ValueError(
                f"{source}: the labels {listing(names)} differ only by case or spaces. "
                f"Settle it with {flag('similar_labels', 'merge|keep')}."
            )
        spelling |= dict.fromkeys(names, _without_zero_fraction(names[0]) if whole else names[0].strip())
    return [spelling.get(label) for label in labels]


def ordered(labels: Iterable[str | None], class_names: Sequence[str] | None = None) -> list[str]:
    """The distinct labels: in the order of `class_names`, else by value if they are numbers, else by name."""
    position = {name: index for index, name in enumerate(class_names or ())}
    return sorted(
        {label for label in labels if label is not None},
        key=lambda name: (position.get(name, len(position)), int(name) if re.fullmatch(r"-?\d+", name) else 0, name),
    )


def indices(labels: Sequence[str | None], known: Sequence[str], source: str, options: DataOptions) -> list[int | None]:
    """Each label's index in `known`. None marks an OOD row."""
    found: dict[str | None, int] = {name: index for index, name in enumerate(known)}
    by_value = {_without_zero_fraction(name): index for index, name in enumerate(known)}
    if len(by_value) == len(known):  # one file's 2.0 is another's 2
        values = {name: _without_zero_fraction(name) for name in ordered(labels)}
        found |= {name: by_value[value] for name, value in values.items() if value in by_value}
    unseen = [name for name in ordered(labels) if name not in found]
    by_folded = {folded(name): index for index, name in enumerate(known)}
    if options.similar_labels != "keep" and (similar := [name for name in unseen if folded(name) in by_folded]):
        if options.similar_labels == "error":
            raise ValueError(
                f"{source}: the labels {listing(similar)} differ only by case or spaces from those of training. "
                f"Settle it with {flag('similar_labels', 'merge|keep')}."
            )
        found |= {name: by_folded[folded(name)] for name in similar}
        unseen = [name for name in unseen if name not in found]
    if unseen and options.unseen_labels == "error":
        raise ValueError(
            f"{source} has labels that training never saw: {listing(unseen)}. "
            f"To count their rows as OOD, use {flag('unseen_labels', 'ood')}."
        )
    return [found.get(label) for label in labels]
