import runpy
from types import SimpleNamespace

import pytest

from hf_selfood.server.payloads import Query, parse_query, rejection_label
from tests import tiny

SINGLES, PAIRS = (SimpleNamespace(labels=tiny.LABELS, info={"pairs": pairs}) for pairs in (False, True))
PAIR = {"text": "a", "text_pair": "b"}


@pytest.mark.parametrize(
    ("detector", "inputs", "texts"),
    [
        (SINGLES, "a", ["a"]),
        (SINGLES, [], []),
        (SINGLES, ["a", "b"], ["a", "b"]),
        (SINGLES, [{"text": "a"}, {"text": "b", "text_pair": None}, PAIR], ["a", "b", ("a", "b")]),
        (PAIRS, PAIR, [("a", "b")]),
        (PAIRS, ["a", "b"], [("a", "b")]),
        (PAIRS, [["a", "b"], PAIR, " "], [("a", "b"), ("a", "b"), " "]),
    ],
)
def test_inputs_are_texts_or_pairs(detector, inputs, texts):
    assert parse_query({"inputs": inputs}, detector) == Query(texts, None)


@pytest.mark.parametrize(("asked", "top_k"), [(2, 2), (10**30, 3), (None, 3)])
def test_top_k_is_at_most_all_labels(asked, top_k):
    assert parse_query({"inputs": "a", "parameters": {"top_k": asked}}, SINGLES).top_k == top_k


@pytest.mark.parametrize(
    ("detector", "payload", "cause"),
    [
        (SINGLES, ["private"], "Send"),
        (SINGLES, {"text": "private"}, "Send"),
        (SINGLES, {"inputs": None}, "Input 0"),
        (SINGLES, {"inputs": ["a", ["private"]]}, "Input 1"),
        (SINGLES, {"inputs": {"text": "private", "text_pair": 1}}, "Input 0"),
        (PAIRS, {"inputs": [PAIR, "private"]}, "input 1 is one text"),
        (SINGLES, {"inputs": "a", "parameters": {"private": 1}}, "no keys but"),
        (SINGLES, {"inputs": "a", "parameters": "private"}, "must be an object"),
        (SINGLES, {"inputs": "a", "parameters": {"function_to_apply": "sigmoid"}}, "softmax"),
        *((SINGLES, {"inputs": "a", "parameters": {"top_k": k}}, "top_k") for k in (0, True, 1.5, "private")),
    ],
)
def test_an_error_names_the_cause_and_quotes_nothing(detector, payload, cause):
    with pytest.raises(ValueError, match=cause) as error:
        parse_query(payload, detector)
    assert "private" not in str(error.value)


def test_the_name_of_a_rejection_is_no_label():
    assert rejection_label(tiny.LABELS) == "none_of_these"
    assert rejection_label(["None_Of_These", "none_of_these_"]) == "none_of_these__"


def test_the_endpoint_handler_takes_json_pairs(detector, detector_folder):
    handler = runpy.run_path(str(tiny.ROOT / "examples/handler.py"))["EndpointHandler"](str(detector_folder))
    payload = {"inputs": [["soup", "rice"], {"text": "card", "text_pair": "loan"}], "parameters": {"top_k": 2}}
    assert handler(payload) == detector.predict([("soup", "rice"), ("card", "loan")], top_k=2)
