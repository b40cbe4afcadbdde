"""What the server tells Prometheus."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..decision.calibration import Calibration
from ..decision.verdicts import Prediction
from ..evaluation.drift import measure_drift

WINDOW = 2000
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics(Collector):
    """Totals since the start, and the share rejected and drift over the last `WINDOW` texts that were not blank.

    Args:
        calibration: what the traffic is compared with.
        waiting_texts: gives the length of the queue.
    """

    def __init__(self, calibration: Calibration, waiting_texts: Callable[[], int]) -> None:
        self._calibration, self._blank_score = calibration, calibration.blank_score
        self._recent: deque[tuple[float, bool]] = deque(maxlen=WINDOW)
        self.registry = registry = CollectorRegistry()
        self._requests = Counter("selfood_requests", "Requests to score.", ["status"], registry=registry)
        self._seconds = Histogram("selfood_request_seconds", "Time to a verdict.", buckets=SECONDS, registry=registry)
        texts = Counter("selfood_texts", "Texts scored.", ["verdict"], registry=registry)
        self._accepted, self._rejected, self._blank = map(texts.labels, ("accepted", "rejected", "blank"))
        self._answered = self._requests.labels(200)
        Gauge("selfood_waiting_texts", "Texts in the queue.", registry=registry).set_function(waiting_texts)
        registry.register(self)

    def count_answer(self, predictions: Sequence[Prediction], seconds: float) -> None:
        """Count a request that got its `predictions` after `seconds`."""
        self._answered.inc()
        self._seconds.observe(seconds)
        for prediction in predictions:
            if prediction["ood_score"] == self._blank_score:
                self._blank.inc()
            else:
                (self._rejected if prediction["is_ood"] else self._accepted).inc()
                self._recent.append((prediction["ood_score"], prediction["is_ood"]))

    def count_refusal(self, status: int) -> None:
        """Count a request that got the error `status`."""
        self._requests.labels(status).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The figures of the window. They are worked out when Prometheus asks, and cost a request nothing."""
        rate, share, gap, limit, drifted = self._calibration.rate, math.nan, math.nan, math.nan, False
        if self._recent:
            scores, rejected = np.array(self._recent).T
            share = float(rejected.mean())
            tested = measure_drift(self._calibration.scores, scores, share, rate)
            gap, limit, drifted = tested.gap, tested.limit, tested.found
        yield GaugeMetricFamily("selfood_false_reject_rate", "The share of in-distribution text to reject.", rate)
        yield GaugeMetricFamily("selfood_window_texts", "Recent texts in the window.", len(self._recent))
        yield GaugeMetricFamily("selfood_rejected_share", "The share of the window that was rejected.", share)
        yield GaugeMetricFamily("selfood_drift", "1 if the window differs from the calibration rows.", float(drifted))
        yield GaugeMetricFamily("selfood_drift_gap", "The Kolmogorov-Smirnov distance of their scores.", gap)
        yield GaugeMetricFamily("selfood_drift_limit", "The largest such distance that chance explains.", limit)
