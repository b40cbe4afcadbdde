"""`OODDetector.update`: sorting what the owner brings, and learning each kind in turn."""

import difflib
import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from ..data.checked import OWN_VERDICTS, as_typed, drawn_at_random, fit_to_calibrate, refuse_own_verdicts
from ..data.examples import Examples, Source, read_examples
from ..data.labels import folded, indices, listing
from ..data.options import DataOptions
from ..data.scope import letters_of, without_ood_labels
from ..decision.calibration import rows_needed
from ..hub.manifest import Info
from ..parts import Parts, check_pairs
from ..scoring.memory import CalibrationRows
from ..text.copies import copy_keys
from ..text.tokens import OOD
from .data import OtherTexts, read_texts
from .examples import learn_examples
from .outside import learn_other_texts
from .splits import learnt_among
from .teaching import counted, memory_of, p_values, read_rows, recalibrated

logger = logging.getLogger(__name__)

NONE_NAMES = ("none", "noneofthese")
FEW_ROWS = 3  # a new label with fewer, and a name much like another's, is a slip of the pen
CHECKED_SHARE = 0.9  # of a random sample; with less of it labelled, the owner has chosen the rows
UNLIKELY_ERRORS = 7  # a classifier that is expected to make this many mistakes makes none once in a thousand times


def _names(parts: Parts) -> list[str]:
    return parts.manifest.info.get("data_labels", parts.manifest.labels)


def _as_known(parts: Parts, examples: Examples, options: DataOptions) -> Examples:
    """With each label spelled as the detector's data did, or null if it means "none of these"."""
    own, names = parts.manifest.labels, _names(parts)
    spelled = {
        folded(name): data_name for spellings in (own, names) for name, data_name in zip(spellings, names, strict=True)
    }
    labels = [
        label if label is None or label in names else spelled.get(folded(label), label) for label in examples.labels
    ]
    none = [label for label in set(labels) if label and label not in names and letters_of(label) in NONE_NAMES]
    ood_labels = [*parts.manifest.info.get("ood_labels", ()), *none]
    return without_ood_labels(replace(examples, labels=labels), options, names, ood_labels)


def _with_none_spelled(source: Source) -> Source:
    """In rows from `review`, a label of None means OOD as it does everywhere in Python. Only a missing one is blank."""
    if not isinstance(source, list | tuple):
        return source
    return [
        row | {"label": NONE_NAMES[-1]}
        if isinstance(row, dict) and "why" in row and row.get("label", "") is None
        else row
        for row in source
    ]


def _sort_sheet(
    parts: Parts, rows: Examples, options: DataOptions, may_calibrate: bool
) -> tuple[Examples, Examples | None]:
    """The rows to learn and, from a review sheet whose random sample was checked, those that set the threshold."""
    refuse_own_verdicts(rows)
    if (drawn := drawn_at_random(rows)) is None:
        return _as_known(parts, rows, options), None
    filled, random = np.array([label is not None for label in rows.labels]), np.array(drawn)
    if not filled.any():
        raise ValueError(f"{rows.name} is a review sheet with nothing in its label column. Fill some in first.")
    logger.info("%d of the sheet's %d rows are labelled.", filled.sum(), len(filled))
    rows = _as_known(parts, replace(rows, texts=list(map(as_typed, rows.texts))), options)
    sample = random & np.array([label in _names(parts) for label in rows.labels])
    checked = random.any() and filled[random].mean() >= CHECKED_SHARE
    if may_calibrate and checked and sample.sum() >= 2 * rows_needed(parts.calibration.rate):
        return rows.where(filled & ~sample), rows.where(sample)
    if may_calibrate and (filled & random).any():
        logger.warning(
            "Too little of the random sample is labelled and in scope to set the threshold, so it is learnt."
        )
    return rows.where(filled), None


def _new_labels(parts: Parts, examples: Examples) -> list[str]:
    names, sizes = _names(parts), Counter(examples.labels)
    new = [name for name in examples.label_names if name not in names]
    for name in new:
        others = [other for other in (*names, *new) if other != name and (other in names or sizes[other] >= FEW_ROWS)]
        if sizes[name] < FEW_ROWS and (like := difflib.get_close_matches(name, others, 1, 0.9)):
            raise ValueError(
                f"{examples.name}: the label {name!r} is new. If it is meant to be {like[0]!r}, correct it. "
                f"If not, give it {FEW_ROWS} rows or more."
            )
    if new:
        logger.warning("New labels: %s.", listing(new))
    return new


def _refuse_echo(parts: Parts, rows: CalibrationRows, name: str) -> None:
    """Refuse labels that agree with the detector on every row, where a person's could not have."""
    rate, known = parts.calibration.rate, rows.labels != OOD
    if (rows.closest != rows.labels)[known].any():
        return
    rejected = p_values(parts, rows) <= rate
    wrong = 1 - memory_of(parts)[0].calibration.accuracy
    same_verdicts = (rejected != known).all() and known.sum() * rate >= UNLIKELY_ERRORS / (1 + rejected.any())
    # A rejected row is wrong several times as often as an accepted one.
    errors = wrong * (len(rows) + 3 * rejected.sum())
    if same_verdicts or (known.all() and rejected.any() and errors >= UNLIKELY_ERRORS):
        raise ValueError(OWN_VERDICTS.format(name))


def _checked_rows(parts: Parts, sample: Examples, options: DataOptions) -> CalibrationRows:
    found = indices(sample.labels, _names(parts), sample.name, options)
    return read_rows(parts, sample.texts, np.array([OOD if index is None else index for index in found]))


def _recalibrate(parts: Parts, rows: CalibrationRows) -> Parts:
    rows = rows[rows.labels != OOD]
    learnt = learnt_among(rows.keys, memory_of(parts)[0].learnt.keys, parts.calibration.rate)
    rows, detail = rows[~learnt], f" once {learnt.sum()} copies of training texts are left out" if learnt.any() else ""
    logger.warning("%d checked rows set the threshold again%s.", len(rows), detail)
    info = parts.manifest.info | Info(cross_fitted=False, metrics={"calibration": {"accuracy": rows.accuracy}})
    return recalibrated(parts._replace(manifest=replace(parts.manifest, info=info)), rows)


def updated(
    parts: Parts, traffic: Source | None, examples: Source | None, calibration: Source | None, options: DataOptions
) -> Parts:
    """Learn the examples, set the threshold, and then read the traffic by it."""
    memory_of(parts)
    info = parts.manifest.info
    options = options.remembering(info.get("columns", {}))
    other, sample, rows = OtherTexts(traffic=read_texts(traffic, options)), None, None
    if examples is not None:
        rows = read_examples(_with_none_spelled(examples), options, "train")
        rows, sample = _sort_sheet(parts, rows, options, calibration is None)
    if calibration is not None:
        sample = _as_known(parts, fit_to_calibrate(read_examples(calibration, options, "validation")), options)
    for texts in (other.traffic, rows.texts if rows else [], sample.texts if sample else []):
        check_pairs(info, texts)
    if sample is not None:
        known = sample.where(label is None or label in _names(parts) for label in sample.labels)
        _refuse_echo(parts, checked := _checked_rows(parts, known, options), sample.name)
    # Figures that were measured on the old detector are not this one's.
    kept = {"calibration": {} if rows else info.get("metrics", {}).get("calibration", {})}
    parts = counted(parts._replace(manifest=replace(parts.manifest, info=info | Info(metrics=kept))), "updates", 1)
    if rows is not None:
        calibrating = set(copy_keys(sample.where(sample.labels).texts).tolist()) if sample else set()
        rows = rows.where(
            "".join(text).strip() and key not in calibrating
            for text, key in zip(rows.texts, copy_keys(rows.texts).tolist(), strict=True)
        )
        other.ood = [*rows.where(label is None for label in rows.labels).texts, *rows.counterexamples]
        if labelled := rows.where(label is not None for label in rows.labels):
            new = _new_labels(parts, labelled)
            labels = indices(labelled.labels, [*_names(parts), *new], labelled.name, options)
            parts, other.ood = learn_examples(parts, labelled.texts, np.array(labels), new, other.ood), []
    if sample is not None:
        is_read = rows is None and len(known) == len(sample)
        parts = _recalibrate(parts, checked if is_read else _checked_rows(parts, sample, options))
    return learn_other_texts(parts, other)
