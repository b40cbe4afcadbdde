"""Running a graph with onnxruntime. This is the one module that imports it."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np

from ...text.tokens import length_batches, pad

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read once, as onnxruntime starts

import onnxruntime  # noqa: E402

onnxruntime.disable_telemetry_events()  # for Windows' own tracing, and for a program that started it before us

BATCH_TOKENS = 512
MOST_THREADS_ON_A_BATCH = 4  # its matrices are too small for more
FATAL = 4  # errors are raised, so they need not be logged too


def thread_count() -> int:
    """OMP_NUM_THREADS, which torch obeys too and torchrun sets, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_session(graph: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """A session that spends `threads` on each call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL
    options.add_session_config_entry("session.force_spinning_stop", "1")  # threads spin within a call, never between
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Runner:
    """A graph that takes token rows. It pickles, and any number of threads may call it.

    Only rows of one length share a batch. Padding would move the last digits of a row's sums, and rounding to int8
    makes much of that. Several batches run side by side on a thread each, so that no thread waits for another.

    Args:
        graph: the content of an ONNX file.
        tables: inputs that are the same in every call, by name.
    """

    def __init__(self, graph: bytes, tables: Mapping[str, np.ndarray] | None = None) -> None:
        self.graph, self.tables = graph, dict(tables or {})
        self._sessions: dict[tuple[int, int], onnxruntime.InferenceSession] = {}
        self._lock = Lock()
        session = self._session(1)
        self.inputs: list[str] = [value.name for value in session.get_inputs()]
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.graph, self.tables)

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        key = threads, os.getpid()  # a forked process has none of its parent's threads
        if key not in self._sessions:
            with self._lock:
                if key not in self._sessions:
                    self._sessions[key] = start_session(self.graph, threads)
        return self._sessions[key]

    def run_batch(
        self, tokens: Sequence[np.ndarray], outputs: Sequence[str], pad_token: int, threads: int = 1
    ) -> list[np.ndarray]:
        """The named outputs for these rows as one batch."""
        given = self.tables | pad(tokens, pad_token)  # a decoder makes no token at all of blank text
        for name, usual in (("token_type_ids", 0), ("attention_mask", 1)):
            if name in self.inputs and name not in given:
                given[name] = np.full_like(given["input_ids"], usual)
        return self._session(threads).run(outputs, {name: given[name] for name in self.inputs})

    def run(self, tokens: Sequence[np.ndarray], outputs: Sequence[str], pad_token: int) -> list[np.ndarray]:
        """The named outputs for any number of rows from one up, in the order of the rows."""
        batches = list(length_batches(np.array([row.shape[1] for row in tokens]), BATCH_TOKENS, max_padding=0))
        if len(batches) == 1:
            return self.run_batch(tokens, outputs, pad_token, min(thread_count(), MOST_THREADS_ON_A_BATCH))
        with ThreadPoolExecutor(thread_count()) as pool:
            parts = list(pool.map(lambda rows: self.run_batch([tokens[i] for i in rows], outputs, pad_token), batches))
        order = np.concatenate(batches).argsort()
        return [np.concatenate(column)[order] for column in zip(*parts, strict=True)]
