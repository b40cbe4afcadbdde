"""Rows that a person has labelled after the fact: on a review sheet, or over our own verdicts."""

import re

from .columns import is_empty
from .examples import Examples, Text

RANDOM_SAMPLE = "random sample"
"""How the `why` of a review sheet begins, on the rows that were drawn at random."""
OWN_VERDICTS = (
    "The labels in {} are a detector's own verdicts. Those would confirm its mistakes, and loosen or tighten its "
    "threshold for no reason. Have a person label the rows; `selfood review` writes a sheet for that."
)


def as_typed(text: Text) -> Text:
    """Without the apostrophe that kept a sheet's cell from running as a formula."""
    if isinstance(text, str):
        return re.sub(r"^'(?=\s*[=+\-@])", "", text)
    return str(as_typed(text[0])), str(as_typed(text[1]))


def refuse_own_verdicts(examples: Examples) -> None:
    """Refuse the output of `predict` as labelled data, unless someone has corrected it."""
    noted, column = examples.noted, examples.columns.get("label_column", "label").casefold()
    if column == "suggested_label":
        raise ValueError(OWN_VERDICTS.format(examples.name))
    if "closest_label" not in noted or (column == "label" and "predicted_label" in noted):
        return
    closest = [None if is_empty(cell) else str(cell) for cell in noted["closest_label"]]
    rejected = [str(cell).casefold() in ("true", "1") for cell in noted.get("is_ood", [False] * len(closest))]
    verdicts = [None if is_ood else label for label, is_ood in zip(closest, rejected, strict=True)]
    if column in ("label", "closest_label", "predicted_label") and examples.labels in (closest, verdicts):
        raise ValueError(OWN_VERDICTS.format(examples.name))


def drawn_at_random(examples: Examples) -> list[bool] | None:
    """For a review sheet, which rows are its random sample. None for any other data."""
    if not {"why", "suggested_label"} <= set(examples.noted):
        return None
    return [str(cell).strip().casefold().startswith(RANDOM_SAMPLE) for cell in examples.noted["why"]]


def fit_to_calibrate(examples: Examples) -> Examples:
    """The rows that may set a threshold. Those that `review` chose for being doubtful may not."""
    refuse_own_verdicts(examples)
    drawn = drawn_at_random(examples)
    if drawn is not None and not any(drawn):
        raise ValueError(f"{examples.name} is a review sheet with no random sample, and only that can set a threshold.")
    return examples if drawn is None else examples.where(drawn)
