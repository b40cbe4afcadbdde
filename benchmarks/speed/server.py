"""Concurrent requests of one text each: `selfood serve` against a plain wrapper. Run as a module, it is the wrapper."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from .timing import race

HOST = "127.0.0.1"
CLIENTS, REQUESTS, WARM_UP, ROUNDS, START_SECONDS = 32, 1024, 128, 2, 300
COMMANDS = {"FastAPI around pipeline": ["benchmarks.speed.server"], "selfood serve": ["hf_selfood", "serve"]}


def serve(folder: Path, texts: list[str]) -> dict[str, Any]:
    """Each server's best seconds for the same `REQUESTS` requests from `CLIENTS` clients, after a warm-up."""
    requests = [post(text) for text in islice(cycle(texts), REQUESTS)]
    (peer, peer_command), (ours, our_command) = COMMANDS.items()
    with started(peer_command, folder) as peer_port, started(our_command, folder) as our_port:
        ports = {peer: peer_port, ours: our_port}
        for port in ports.values():
            send_all(port, requests[:WARM_UP])
        return {"seconds": race({title: partial(send_all, port, requests) for title, port in ports.items()}, ROUNDS)}


@contextmanager
def started(command: list[str], folder: Path) -> Iterator[int]:
    """The port of a server in a process of its own."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [sys.executable, "-m", *command, str(folder.resolve()), "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if name != "SELFOOD_TOKEN"}
    with subprocess.Popen(arguments, cwd=Path(__file__).parents[2], env=environment) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"python -m {' '.join(command)} did not start.")
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def post(text: str) -> bytes:
    body = json.dumps({"inputs": text})
    head = f"POST / HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def send_all(port: int, requests: list[bytes]) -> None:
    """Each client sends the next request when it has its answer. They write bytes made beforehand, because an HTTP
    library would take more of the shared processor than a fast server does."""
    remaining = iter(requests)

    async def client() -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        for request in remaining:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if not (answered := re.match(rb"(?is)HTTP/1.1 200 .*content-length: (\d+)", head)):
                raise RuntimeError(f"A request was refused: {head.splitlines()[0].decode()}")
            await reader.readexactly(int(answered[1]))
        writer.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(clients())


def run_wrapper(folder: str, port: int) -> None:
    """The same HTTP stack as ours. The pipeline is called on the event loop: it takes one request at a time anyway,
    and a thread pool would only add to its time."""
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel
    from transformers import pipeline

    class Body(BaseModel):
        inputs: str

    classify = pipeline("text-classification", model=folder)
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.post("/")
    async def answer(body: Body) -> list[list[dict[str, Any]]]:
        return [classify(body.inputs, truncation=True)]

    uvicorn.run(app, host=HOST, port=port, log_level="warning")


if __name__ == "__main__":
    _, folder, _, port = sys.argv
    run_wrapper(folder, int(port))
