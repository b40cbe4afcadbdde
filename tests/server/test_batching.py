import asyncio

import pytest

from hf_selfood.server.batching import Batcher, Overloaded, ScoringFailed
from hf_selfood.server.limits import Limits
from hf_selfood.server.payloads import Query


class Panic(BaseException):
    """As Rust code raises it."""


class Echo:
    """Labels a text with itself, fails on one that starts with "bad", and keeps its batches."""

    max_length = 16

    def __init__(self):
        self.batches = []

    def predict(self, texts, top_k):
        self.batches.append(texts)
        for text in texts:
            if text.startswith("bad"):
                raise Panic(f"cannot read {text}")
        return [{"label": text} | ({"top": list(range(top_k))} if top_k else {}) for text in texts]


def at_once(queries, **limits):
    """Each query's answer or error, and the batches."""
    detector = Echo()
    batcher = Batcher(detector, Limits(**limits))

    async def ask():
        answers = await asyncio.gather(*map(batcher.predict, queries), return_exceptions=True)
        assert await batcher.predict(Query(["last"], None)) == [{"label": "last"}]
        return answers

    answers = asyncio.run(ask())
    assert batcher.waiting_texts == 0
    return answers, detector.batches[:-1]


def test_concurrent_requests_share_a_batch_and_get_what_each_asked_for():
    answers, batches = at_once([Query(["a", "b"], None), Query(["c"], 3), Query([], None), Query(["d"], 1)])
    assert batches == [["a", "b", "c", "d"]]
    assert answers == [
        [{"label": "a"}, {"label": "b"}],
        [{"label": "c", "top": [0, 1, 2]}],
        [],
        [{"label": "d", "top": [0]}],
    ]


def test_a_small_request_does_not_wait_for_the_end_of_a_large_one():
    many = [str(number) for number in range(100)]
    answers, batches = at_once([Query(many, None), Query(["one"], None)], batch_tokens=20)
    assert "one" in batches[0] and len(batches) == 11
    assert [found["label"] for found in answers[0]] == many


def test_a_long_text_counts_as_far_as_it_is_read():
    _, batches = at_once([Query(["word " * 1000] * 6, None)], batch_tokens=3 * Echo.max_length)
    assert list(map(len, batches)) == [3, 3]


@pytest.mark.parametrize("others", [0, 2])
def test_a_text_that_breaks_the_detector_fails_its_own_request_alone_and_is_not_logged(others, caplog):
    secret = "bad " + "diagnosis"
    queries = [Query([secret, *"x" * 50], None), *[Query(["fine"], None)] * others]
    (error, *answers), batches = at_once(queries, batch_tokens=20)
    assert isinstance(error, ScoringFailed) and answers == [[{"label": "fine"}]] * others
    assert sum(batch.count("x") for batch in batches) < 50
    assert "Panic" in caplog.text and secret not in caplog.text + str(error)


def test_a_full_queue_refuses_large_requests_before_small_ones():
    answers, _ = at_once([*[Query(["a"] * 10, None)] * 9, Query(["b"], None)], max_texts=10)
    assert [isinstance(answer, Overloaded) for answer in answers] == [False] * 7 + [True, True, False]
