"""The calls besides `predict`, each beside the time that `predict` takes on the same texts."""

from functools import partial

from benchmarks.common import MINILM, Result
from hf_selfood import OODDetector, evaluate_detector
from hf_selfood.data.examples import Examples

from .timing import Work, race


def calls(detector: OODDetector, labelled: Examples, ood: Examples, rounds: int) -> Result:
    """`labelled` has rows of the detector's labels that it has not learnt."""
    texts = labelled.texts + ood.texts
    examples = Examples("examples", texts, labelled.labels + [None] * len(ood))
    detector.update(traffic=texts[:20]).review(texts[:20])  # loads what they need
    rivals: dict[str, Work] = {
        "`predict`": partial(detector.predict, texts),
        "`review`": partial(detector.review, texts),
        "`update(traffic=)`": partial(detector.update, traffic=texts),
        "`update(examples=)`": partial(detector.update, examples=examples),
        "`evaluate_detector`": partial(evaluate_detector, detector, labelled, {"ood": ood}),
        "`OODDetector.fit`": partial(OODDetector.fit, MINILM, labelled),
    }
    return {"seconds": race(rivals, rounds)}
