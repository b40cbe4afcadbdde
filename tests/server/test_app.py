import json
import logging
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from prometheus_client.parser import text_string_to_metric_families

from hf_selfood.server.access import Access
from tests import tiny
from tests.server import wire

TEXTS = [*tiny.texts(tiny.rows(12, seed=5)), *tiny.strange(12), "", "soup \ud83d"]
SOUP = {"inputs": "soup rice bread cook salt cake"}


def close_to(value):
    return pytest.approx(value, abs=1e-4)


def figures(url):
    families = text_string_to_metric_families(wire.get(url, "/metrics")[1])
    return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}


@pytest.mark.parametrize("top_k", [None, 2])
def test_the_hubs_client_gets_the_labels_of_accepted_text_and_none_for_rejected_text(serve, detector, top_k):
    client, texts = InferenceClient(serve()), TEXTS[:-1]
    expected = detector.predict(texts, top_k=top_k or 1)
    assert {verdict["is_ood"] for verdict in expected[:-1]} == {True, False}
    for text, verdict in zip(texts, expected, strict=True):
        found = client.text_classification(text, top_k=top_k, function_to_apply="softmax")
        wanted = [{"label": "none_of_these", "score": 1 - verdict["p_value"]}] if verdict["is_ood"] else verdict["top"]
        assert [(row.label, row.score) for row in found] == [(row["label"], close_to(row["score"])) for row in wanted]


def test_the_hubs_client_sends_pairs(serve, detector):
    detector.info["pairs"] = True
    client, pair = InferenceClient(serve()), ("soup rice bread", "cook salt cake")
    (verdict,) = detector.predict([pair])
    score = 1 - verdict["p_value"] if verdict["is_ood"] else verdict["score"]
    for inputs in (pair, {"text": pair[0], "text_pair": pair[1]}):
        (found,) = client.text_classification(inputs)
        assert (found.label, found.score) == (verdict["label"] or "none_of_these", close_to(score))
    with pytest.raises(HfHubHTTPError, match="trained on pairs"):
        client.text_classification("soup")


def test_concurrent_clients_each_get_their_own_full_verdict(serve, detector):
    url = serve()
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda text: wire.post(url, {"inputs": text}, "/verdicts"), TEXTS))
    assert answers == [(200, [close_to(verdict)]) for verdict in detector.predict(TEXTS)]


def test_info_names_the_labels(serve):
    expected = {"labels": tiny.LABELS, "rejection_label": "none_of_these", "false_reject_rate": 0.05}
    assert wire.get(serve(), "/info") == (200, expected)


def test_bad_requests_are_refused_with_their_cause_and_no_text_is_logged(serve, detector, caplog):
    caplog.set_level(logging.DEBUG)
    url = serve(max_texts=2)
    refusals = [
        (wire.post(url, b'{"inputs": "private'), 400, "not valid JSON"),
        (wire.post(url, b'{"inputs": "private\xff"}'), 400, "UTF-8"),
        (wire.post(url, b"[" * 100_000), 400, "not valid JSON"),
        (wire.post(url, {"inputs": [["private"]]}), 422, "Input 0"),
        (wire.post(url, {"inputs": ["private"] * 3}), 413, "2 texts"),
        (wire.post(url, SOUP, **{"Content-Type": "text/plain"}), 415, "application/json"),
        (wire.get(url, "/docs?text=private"), 404, "Not Found"),
    ]
    detector.predict = lambda texts, top_k: int(texts[0])
    refusals.append((wire.post(url, {"inputs": "private"}), 500, "ValueError"))
    for (status, body), expected, cause in refusals:
        assert status == expected and cause in body["error"] and "private" not in body["error"]
    assert "private" not in caplog.text


def test_an_oversized_body_is_refused_before_it_ends(serve):
    url, body = serve(max_body_bytes=100), json.dumps(SOUP).encode()
    declared, chunked = wire.begin(url, Content_Length=10**12), wire.begin(url, Transfer_Encoding="chunked")
    chunked.send((b"40\r\n" + b" " * 0x40 + b"\r\n") * 2)
    for status, refusal in (wire.answer(declared), wire.answer(chunked), wire.post(url, body.ljust(5_000_000))):
        assert status == 413 and "100 bytes" in refusal["error"]
    assert [wire.post(url, body.ljust(size))[0] for size in (100, 101)] == [200, 413]


def test_overload_is_refused_at_once_and_passes(serve):
    url, body = serve(max_requests=1), json.dumps(SOUP).encode()
    slow = wire.accepted(url, len(body))
    assert (wire.post(url, SOUP)[0], wire.get(url, "/health")[0]) == (503, 200)
    slow.send(body)
    assert (wire.answer(slow)[0], wire.post(url, SOUP)[0]) == (200, 200)


def test_a_stalled_body_loses_its_place(serve, monkeypatch):
    monkeypatch.setattr("hf_selfood.server.app.BODY_SECONDS", 0)
    assert wire.answer(wire.begin(serve(), Content_Length=10))[0] == 408


def test_a_token_guards_all_but_health(serve):
    url = serve(Access("sesame"))
    for header in ("", "Bearer sesam", "Bearer s\xe9same", "Basic sesame"):
        answers = [wire.post(url, SOUP, route, Authorization=header) for route in ("/", "/verdicts")]
        answers += [wire.get(url, route, Authorization=header) for route in ("/info", "/metrics", "/health")]
        assert [status for status, _ in answers] == [401, 401, 401, 401, 200]
    assert InferenceClient(url, token="sesame").text_classification(SOUP["inputs"])[0].label == "food"


def test_web_pages_are_refused_unless_anyone_is_allowed(serve):
    private, public = serve(), serve(Access(allow_unauthenticated=True))
    for headers in ({"Origin": "https://page.invalid"}, {"Host": "page.invalid:80"}, {"Host": "127.0.0.1.invalid"}):
        assert [wire.post(url, SOUP, **headers)[0] for url in (private, public)] == [403, 200]
        assert wire.get(private, "/metrics", **headers)[0] == 403
    assert {wire.post(private, SOUP, Host=host)[0] for host in ("localhost", "localhost:80", "[::1]", "[::1]:80")} == {
        200
    }


def test_metrics_count_everything_and_find_drift_in_recent_text_alone(serve, detector, monkeypatch):
    monkeypatch.setattr("hf_selfood.server.metrics.WINDOW", 100)
    url, usual, strange = serve(), tiny.texts(tiny.rows(100, seed=7)), tiny.strange(100)
    assert math.isnan(figures(url)["selfood_rejected_share"])
    rejected = 0
    for texts, drifted in ((usual, 0), (strange, 1), (usual, 0)):
        wire.post(url, {"inputs": [*texts, "", " "]})
        count, found = sum(verdict["is_ood"] for verdict in detector.predict(texts)), figures(url)
        assert (found["selfood_drift"], found["selfood_rejected_share"]) == (drifted, count / 100)
        rejected += count
    wire.post(url, {})
    found = figures(url)
    totals = [found[f"selfood_texts_total {verdict}"] for verdict in ("accepted", "rejected", "blank")]
    assert totals == [300 - rejected, rejected, 6]
    assert (found["selfood_requests_total 200"], found["selfood_requests_total 422"]) == (3, 1)
