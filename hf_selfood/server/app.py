"""The routes."""

import asyncio
import json
import time
from typing import TYPE_CHECKING

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..decision.verdicts import Prediction
from .access import Access
from .batching import Batcher, Overloaded, ScoringFailed
from .limits import BODY_SECONDS, Limits
from .metrics import Metrics
from .payloads import Query, parse_query, ranked_labels, rejection_label

if TYPE_CHECKING:
    from ..detector import OODDetector


def build_app(detector: "OODDetector", access: Access, limits: Limits) -> Starlette:
    """The ASGI application.

    Args:
        detector: the one to serve.
        access: who may call any route but /health.
        limits: how much work to take on.
    """
    service = _Service(detector, access, limits)
    routes = [
        Route("/", service.classify, methods=["POST"]),
        Route("/verdicts", service.verdicts, methods=["POST"]),
        Route("/info", service.info),
        Route("/metrics", service.metrics),
        Route("/health", _health),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refusal})


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _refusal(request: Request, error: Exception) -> Response:
    """`InferenceClient` shows what is under "error"."""
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _overloaded() -> HTTPException:
    return HTTPException(503, "The server is overloaded. Try again shortly.", {"Retry-After": "1"})


class _Service:
    def __init__(self, detector: "OODDetector", access: Access, limits: Limits) -> None:
        self._detector, self._access, self._limits = detector, access, limits
        self._rejection = rejection_label(detector.labels)
        self._batcher = Batcher(detector, limits)
        self._metrics = Metrics(detector.calibration, lambda: self._batcher.waiting_texts)
        self._places = asyncio.Semaphore(limits.max_requests)

    async def classify(self, request: Request) -> Response:
        return JSONResponse([ranked_labels(found, self._rejection) for found in await self._answer(request)])

    async def verdicts(self, request: Request) -> Response:
        return JSONResponse(await self._answer(request))

    async def info(self, request: Request) -> Response:
        self._access.check_request(request.headers)
        labels, rate = self._detector.labels, self._detector.calibration.rate
        return JSONResponse({"labels": labels, "rejection_label": self._rejection, "false_reject_rate": rate})

    async def metrics(self, request: Request) -> Response:
        self._access.check_request(request.headers)
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _answer(self, request: Request) -> list[Prediction]:
        start = time.perf_counter()
        try:
            self._access.check_request(request.headers)
            predictions = await self._predict(request)
        except HTTPException as refusal:
            self._metrics.count_refusal(refusal.status_code)
            raise
        self._metrics.count_answer(predictions, time.perf_counter() - start)
        return predictions

    async def _predict(self, request: Request) -> list[Prediction]:
        if self._places.locked():
            raise _overloaded()
        async with self._places:
            try:
                return await self._batcher.predict(await self._read_query(request))
            except Overloaded:
                raise _overloaded() from None
            except ScoringFailed as error:
                raise HTTPException(500, str(error)) from None

    async def _read_query(self, request: Request) -> Query:
        # A browser sends JSON to another site only after asking it, and this server never says yes.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        try:
            payload = json.loads(await _read_body(request, self._limits.max_body_bytes))
        except (ValueError, RecursionError):
            raise HTTPException(400, "The body is not valid JSON in UTF-8.") from None
        try:
            query = parse_query(payload, self._detector)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        if len(query.texts) > (most := self._limits.max_texts):
            raise HTTPException(413, f"A request may hold {most:,} texts (--max-texts), not {len(query.texts):,}.")
        return query


async def _read_body(request: Request, most: int) -> bytearray:
    """Refused before it is read if its declared length is past `most` bytes, and otherwise as soon as it gets there."""
    body, length = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            chunks = request.stream()
            while max(length, len(body)) <= most:
                if (chunk := await anext(chunks, None)) is None:
                    return body
                body += chunk
    except (TimeoutError, ClientDisconnect):
        detail = f"The whole body did not arrive within {BODY_SECONDS} seconds."
        raise HTTPException(408, detail, {"Connection": "close"}) from None
    raise HTTPException(413, f"The body is past the limit of {most:,} bytes (--max-body-bytes).")
