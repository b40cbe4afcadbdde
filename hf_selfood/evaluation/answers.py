"""A detector's answers to test data, beside the right ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.examples import Examples, Text
from ..data.labels import indices
from ..data.options import DataOptions
from ..data.scope import without_ood_labels
from ..detector import OODDetector

UNLABELLED = "unlabelled"


@dataclass
class Answers:
    """A set of texts with a detector's answers. `truth` is the label index, or the number of labels for OOD."""

    texts: list[Text]
    truth: np.ndarray
    closest: np.ndarray
    scores: np.ndarray
    p_values: np.ndarray
    rejected: np.ndarray


def answer_texts(detector: OODDetector, texts: list[Text], truth: Sequence[int] | None, task: str) -> Answers:
    """Score some texts. With no `truth` they are OOD. `task` names the progress bar."""
    parts = [(part.scores, part.closest) for part in detector.read(texts, task)]
    scores, closest = map(np.concatenate, zip(*parts, strict=True))
    p_values = detector.calibration.p_values(scores, closest)
    labels = np.full(len(texts), len(detector.labels)) if truth is None else np.array(truth)
    return Answers(texts, labels, closest, scores, p_values, p_values <= detector.false_reject_rate)


def split_test_data(
    test: Examples, ood: Mapping[str, Examples], options: DataOptions, detectors: Sequence[OODDetector]
) -> tuple[Examples, dict[str, Examples]]:
    """The test rows that have a label of one of the detectors, and the OOD sets. The other rows form one more."""
    labels = list(dict.fromkeys(label for detector in detectors for label in detector.data_labels))
    ood_labels = [label for detector in detectors for label in detector.info.get("ood_labels", [])]
    test = without_ood_labels(test, options, labels, ood_labels)
    known = [index is not None for index in indices(test.labels, labels, test.name, options)]
    if not any(known):
        raise ValueError(f"{test.name} has no rows with one of the detector's labels.")
    if all(known):
        return test, dict(ood)
    if UNLABELLED in ood:
        raise ValueError(f"The name {UNLABELLED!r} is taken by the test rows with no known label. Choose another.")
    return test.where(known), {**ood, UNLABELLED: test.where(not row for row in known)}


def answer_test_data(
    detector: OODDetector, test: Examples, ood: Mapping[str, Examples], options: DataOptions
) -> tuple[Answers, dict[str, Answers]]:
    """The answers to the in-distribution test rows, and to each OOD set."""
    inside, outside = split_test_data(test, ood, options, [detector])
    truth = [index for index in indices(inside.labels, detector.data_labels, test.name, options) if index is not None]
    return answer_texts(detector, inside.texts, truth, "Scoring"), {
        name: answer_texts(detector, examples.texts, None, "Scoring") for name, examples in outside.items()
    }
