"""Who may call the server."""

import hmac
import re
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine. Names are not looked up: their owners can move them."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """By default, programs on this machine and nobody else.

    Attributes:
        token: if given, whoever sends it as a bearer token, and nobody else.
        allow_unauthenticated: with no token, whoever can reach the port.
    """

    token: str | None = field(default=None, repr=False)
    allow_unauthenticated: bool = False

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("The token must be ASCII letters, digits or punctuation, with no spaces, and not empty.")

    def check_host(self, host: str) -> None:
        """Raise unless the server may listen on `host`."""
        if self.token is None and not self.allow_unauthenticated and not is_loopback(host):
            raise ValueError(
                f"Other machines could reach a server on {host!r}. Give it a token in SELFOOD_TOKEN or with "
                "--token-file, or pass --allow-unauthenticated if something in front of it checks callers."
            )

    def check_request(self, headers: Headers) -> None:
        """Raise unless a request with these `headers` may be answered."""
        if self.token is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.token.encode()):
                detail = "Send the server's token in the header Authorization: Bearer TOKEN."
                raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        elif not self.allow_unauthenticated:
            # Any web page can make a browser call loopback. The browser then sends Origin, or, if the page's own
            # name was pointed at loopback, that name as Host.
            host = re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")
            if "origin" in headers or not is_loopback(host):
                detail = "With no token, this server answers no web page, and only to localhost or a loopback address."
                raise HTTPException(403, detail)
