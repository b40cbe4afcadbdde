"""Listening on a port until a signal says stop."""

import logging
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from ..outputs.signals import STOPPING_SIGNALS

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """A listening socket on `host`. With `port` 0 the system picks a free one."""
    if not 0 <= port <= 65535:
        raise ValueError(f"The port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OSError(f"Cannot listen on port {port} of {host}: {error.strerror}.") from error
    # Connections inherit it. Without it, the body of each answer can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Where `listener` can be called."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def build_server(app: ASGIApp) -> uvicorn.Server:
    """A server for `app`. It keeps no access log, since a caller can put text into a URL."""
    options = uvicorn.Config(app, log_config=None, access_log=False, proxy_headers=False, ws="none", lifespan="off")
    return uvicorn.Server(options)


def serve_until_stopped(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener`. After SIGTERM, SIGHUP or Ctrl-C, answer the requests that were accepted and return."""
    server = build_server(app)
    # uvicorn raises a signal again once it has finished, which would report a clean stop as an interruption.
    numbers = [number for number in (signal.SIGINT, *STOPPING_SIGNALS) if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, server.handle_exit) for number in numbers}
    try:
        logger.info("Serving on %s", url_of(listener))
        server.run([listener])
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
