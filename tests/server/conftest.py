import threading
from contextlib import ExitStack

import pytest

from hf_selfood.server.access import Access
from hf_selfood.server.app import build_app
from hf_selfood.server.limits import Limits
from hf_selfood.server.running import build_server, listen, url_of


@pytest.fixture
def serve(detector):
    """Serves `detector` on a free loopback port until the test ends, and gives the URL."""

    def start(access=None, **limits):
        listener = stack.enter_context(listen("127.0.0.1", 0))
        server = build_server(build_app(detector, access or Access(), Limits(**limits)))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join, 30)
        stack.callback(setattr, server, "should_exit", True)
        return url_of(listener)

    with ExitStack() as stack:
        yield start
