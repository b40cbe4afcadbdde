"""`selfood serve`."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from ..extras import require
from ..server.limits import Limits
from .shared import load_detector


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default %(default)s: this machine alone)")
    add("--port", type=int, default=8000, help="0 picks a free one (default %(default)s)")
    add("--token-file", metavar="FILE", help="holds the token that callers must send; or set SELFOOD_TOKEN")
    add("--allow-unauthenticated", action="store_true", help="with no token, answer whoever can reach the port")
    for limit in fields(Limits):
        summary = f"{limit.metadata['help']} (default %(default)s)"
        add(f"--{limit.name.replace('_', '-')}", type=int, default=limit.default, metavar="N", help=summary)


def read_token(file: str | None) -> str | None:
    """Never from the command line, which other users of the machine can see."""
    token = os.environ.get("SELFOOD_TOKEN") if file is None else Path(file).expanduser().read_text("utf-8-sig")
    return token and token.strip()


def run(args: Namespace) -> None:
    for module in ("starlette", "uvicorn", "prometheus_client"):
        require(module, "serve")
    from ..server.access import Access
    from ..server.app import build_app
    from ..server.running import listen, serve_until_stopped

    limits = Limits(**{limit.name: getattr(args, limit.name) for limit in fields(Limits)})
    access = Access(read_token(args.token_file), args.allow_unauthenticated)
    access.check_host(args.host)
    with listen(args.host, args.port) as listener:
        serve_until_stopped(build_app(load_detector(args), access, limits), listener)
