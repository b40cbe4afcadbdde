"""Scoring the texts of concurrent requests together."""

import asyncio
import logging
import traceback
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..data.examples import Text
from ..decision.verdicts import Prediction
from .limits import QUEUED_REQUESTS, Limits
from .payloads import Query

if TYPE_CHECKING:
    from ..detector import OODDetector

logger = logging.getLogger(__name__)

# For an estimate of a text's cost that needs no tokenizer.
BYTES_PER_TOKEN, SPECIAL_TOKENS = 4, 2


class Overloaded(Exception):
    """The queue has no room for a request."""


class ScoringFailed(Exception):
    """The detector raised on a request's texts."""


@dataclass(eq=False)
class _Job:
    """A request in the queue. `taken` of its texts have gone into batches."""

    query: Query
    answer: "asyncio.Future[list[Prediction]]"
    taken: int = 0
    predictions: list[Prediction] = field(default_factory=list)


_Batch = dict[_Job, list[Text]]


class Batcher:
    """Scores one batch at a time, off the event loop. A batch is whatever waits when the last one ends, so a lone
    request is not held back for company. Requests give a text each in turn, so a large one cannot starve the rest."""

    def __init__(self, detector: "OODDetector", limits: Limits) -> None:
        self._detector, self._batch_tokens = detector, limits.batch_tokens
        self._capacity = QUEUED_REQUESTS * limits.max_texts
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, "selfood-scoring")
        self._working: asyncio.Task[None] | None = None
        self.waiting_texts = 0

    async def predict(self, query: Query) -> list[Prediction]:
        """The verdicts that `OODDetector.predict` gives for `query`. Raises `Overloaded` or `ScoringFailed`."""
        if not query.texts:
            return []
        # No request takes more than half of the free room, so small ones still get in when large ones are refused.
        if 2 * len(query.texts) > self._capacity - self.waiting_texts:
            raise Overloaded
        job = _Job(query, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.waiting_texts += len(query.texts)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while batch := self._next_batch():
            # After a failure each request is tried alone, so that only the one at fault fails.
            if len(batch) > 1 and await self._try(batch) is None:
                continue
            for job, texts in batch.items():
                if (error := await self._try({job: texts})) is not None:
                    self._fail(job, error)

    def _next_batch(self) -> _Batch:
        batch: _Batch = {}
        tokens, longest = 0, self._detector.max_length
        while self._jobs and tokens < self._batch_tokens:
            job = self._jobs.popleft()
            if job.answer.done():  # failed or cancelled
                self.waiting_texts -= len(job.query.texts) - job.taken
                continue
            text = job.query.texts[job.taken]
            batch.setdefault(job, []).append(text)
            tokens += min(_size(text) // BYTES_PER_TOKEN + SPECIAL_TOKENS, longest)
            job.taken += 1
            self.waiting_texts -= 1
            if job.taken < len(job.query.texts):
                self._jobs.append(job)
        return batch

    async def _try(self, batch: _Batch) -> BaseException | None:
        """Score a batch and hand out its verdicts, or return what went wrong."""
        texts = [text for share in batch.values() for text in share]
        top_k = max(job.query.top_k or 0 for job in batch) or None
        scoring = asyncio.wrap_future(self._thread.submit(self._detector.predict, texts, top_k))
        await asyncio.wait([scoring])
        if (error := scoring.exception()) is not None:  # also a panic of the tokenizer, which is no `Exception`
            return error
        found = iter(scoring.result())
        for job, share in batch.items():
            job.predictions += [_with_top(next(found), job.query.top_k) for _ in share]
            if len(job.predictions) == len(job.query.texts) and not job.answer.done():
                job.answer.set_result(job.predictions)
        return None

    def _fail(self, job: _Job, error: BaseException) -> None:
        # The error's own message may quote the text.
        kind, frames = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        logger.error("Scoring a request failed with %s at:\n%s", kind, frames.rstrip())
        if not job.answer.done():
            job.answer.set_exception(ScoringFailed(f"The detector failed on this request with {kind}."))


def _size(text: Text) -> int:
    """In UTF-8, which follows the number of tokens across scripts better than characters do."""
    return len((text if isinstance(text, str) else "".join(text)).encode(errors="replace"))


def _with_top(prediction: Prediction, top_k: int | None) -> Prediction:
    """With only the `top_k` labels that its own request asked for."""
    if top_k is None:
        prediction.pop("top", None)
    else:
        del prediction["top"][top_k:]
    return prediction
