"""Labels that mean "none of these"."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from .examples import Examples
from .labels import folded, listing
from .options import DataOptions, flag

logger = logging.getLogger(__name__)

OOD_NAMES = ("oos", "outofscope", "ood", "outofdistribution", "outofdomain", "nlufallback")
DOUBTFUL_NAMES = ("other", "others", "none", "unknown", "fallback")


def letters_of(name: str) -> str:
    """The same for every spelling of a name, such as Out-of-scope and out_of_scope."""
    return re.sub(r"[\W_]", "", folded(name)) or name


def ood_labels_among(names: Iterable[str], options: DataOptions) -> list[str]:
    """Those that mean "none of these": the usual names and `ood_label`, or none if that is empty."""
    if options.ood_label == "":
        return []
    names, given = list(names), None if options.ood_label is None else str(options.ood_label)
    named = [given] if given in names else [name for name in names if given and letters_of(name) == letters_of(given)]
    return [name for name in names if name in named or letters_of(name) in OOD_NAMES]


def training_ood_labels(names: Sequence[str], options: DataOptions) -> list[str]:
    """`ood_labels_among` the labels of training data, with a line in the log."""
    found, usual = ood_labels_among(names, options), ood_labels_among(names, DataOptions())
    if options.ood_label and found == usual and letters_of(str(options.ood_label)) not in OOD_NAMES:
        raise ValueError(f"ood_label is {options.ood_label!r}, but the data's labels are {listing(names)}.")
    if options.ood_label is None and len(names) - len(found) < 2:
        return []  # a two-way classifier of in and out of scope
    if found:
        logger.warning(
            'Rows labelled %s count as "none of these". To keep the label, pass --ood-label "".', listing(found)
        )
    elif options.ood_label is None and (doubtful := [name for name in names if letters_of(name) in DOUBTFUL_NAMES]):
        hint = flag("ood_label")
        logger.warning(
            '%s is learnt like any other label. If it means "none of these", say so with %s.', listing(doubtful), hint
        )
    return found


def without_ood_labels(
    examples: Examples, options: DataOptions, known_labels: Collection[str], ood_labels: Collection[str]
) -> Examples:
    """The same rows, with a null label where theirs means "none of these".

    Args:
        examples: rows to measure or update a detector with.
        options: for `ood_label`.
        known_labels: the detector's. Those that are not in `ood_labels` stay labels, whatever they are called.
        ood_labels: those that meant "none of these" in training.
    """
    names, taught = examples.label_names, set(map(letters_of, ood_labels))
    found = {name for name in ood_labels_among(names, options) if name not in known_labels}
    found |= {name for name in names if name in ood_labels or (letters_of(name) in taught and name not in known_labels)}
    return replace(examples, labels=[None if label in found else label for label in examples.labels])
