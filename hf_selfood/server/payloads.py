"""The Hub's format for text classification: what a request holds, and what is answered.

No message here quotes the request, because errors end up in logs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..data.examples import Text
from ..decision.verdicts import Prediction, RankedLabel

if TYPE_CHECKING:
    from ..detector import OODDetector

PAIR = '{"text": "...", "text_pair": "..."}'
PARAMETERS = ("top_k", "function_to_apply", "truncation")


@dataclass(frozen=True)
class Query:
    """The arguments of `OODDetector.predict` that one request asks for."""

    texts: list[Text]
    top_k: int | None


def parse_query(payload: object, detector: "OODDetector") -> Query:
    """Read a request, or raise a ValueError that says what to send.

    Args:
        payload: the decoded JSON, `{"inputs": ..., "parameters": {...}}`.
        detector: the one that will answer. If it was trained on pairs, it takes nothing else.
    """
    if not isinstance(payload, dict) or "inputs" not in payload:
        raise ValueError('Send {"inputs": "a text"} or {"inputs": ["a text", ...]}.')
    texts = _texts(payload["inputs"], detector.info.get("pairs", False))
    return Query(texts, _top_k(payload.get("parameters"), len(detector.labels)))


def _texts(inputs: object, pairs: bool) -> list[Text]:
    match inputs:
        case [str(first), str(second)] if pairs:  # how `InferenceClient` sends a tuple
            return [(first, second)]
        case list():
            return [_text(item, index, pairs) for index, item in enumerate(inputs)]
    return [_text(inputs, 0, pairs)]


def _text(item: object, index: int, pairs: bool) -> Text:
    match item:
        case [str(first), str(second)] | {"text": str(first), "text_pair": str(second)}:
            return first, second
        case {"text": str(text), **rest} if rest.get("text_pair") is None:
            return _text(text, index, pairs)
        case str(text):
            if pairs and text.strip():
                raise ValueError(f"This detector was trained on pairs, but input {index} is one text. Send {PAIR}.")
            return text
    raise ValueError(f"Input {index} is neither a string nor a pair such as {PAIR}.")


def _top_k(parameters: object, num_labels: int) -> int | None:
    if parameters is None:
        return None
    if not isinstance(parameters, dict) or not parameters.keys() <= set(PARAMETERS):
        raise ValueError(f'"parameters" must be an object with no keys but {", ".join(PARAMETERS)}.')
    if parameters.get("function_to_apply") not in (None, "softmax"):
        raise ValueError('A detector gives probabilities: "function_to_apply" can only be "softmax".')
    if "top_k" not in parameters:
        return None
    top_k = num_labels if parameters["top_k"] is None else parameters["top_k"]
    if type(top_k) is not int or top_k < 1:
        raise ValueError('"top_k" must be a whole number above 0, or null for all labels.')
    return min(top_k, num_labels)


def rejection_label(labels: Sequence[str]) -> str:
    """The name for "none of these", which is none of `labels` in any case of letters."""
    name, taken = "none_of_these", {label.strip().casefold() for label in labels}
    while name in taken:
        name += "_"
    return name


def ranked_labels(prediction: Prediction, rejection: str) -> list[RankedLabel]:
    """A verdict as the Hub's clients expect it.

    Args:
        prediction: the verdict. If it is a rejection, no known label is listed: clients sort and filter the list.
        rejection: the name to give instead.
    """
    if prediction["label"] is None:
        return [RankedLabel(label=rejection, score=1 - prediction["p_value"])]
    return prediction.get("top") or [RankedLabel(label=prediction["label"], score=prediction["score"])]
