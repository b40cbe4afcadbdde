import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from hf_selfood.server.access import Access
from tests import tiny
from tests.server import wire


@pytest.fixture
def nothing_listens(monkeypatch):
    """Stops the command where it would open its port."""

    def listen(host, port):
        raise OSError(f"would listen on {host}")

    monkeypatch.setattr("hf_selfood.server.running.listen", listen)
    monkeypatch.delenv("SELFOOD_TOKEN", raising=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.invalid"])
def test_beyond_loopback_it_needs_a_token_or_the_flag(selfood, nothing_listens, monkeypatch, host):
    command = ("serve", "detector", "--host", host)
    assert "Other machines could reach" in selfood(*command, code=1).err
    assert "would listen" in selfood(*command, "--allow-unauthenticated", code=1).err
    monkeypatch.setenv("SELFOOD_TOKEN", "sesame")
    assert "would listen" in selfood(*command, code=1).err


def test_it_listens_on_loopback_by_default(selfood, nothing_listens):
    assert "would listen on 127.0.0.1" in selfood("serve", "detector", code=1).err


def test_an_empty_token_is_an_error_and_a_token_is_never_shown(selfood, nothing_listens, monkeypatch):
    monkeypatch.setenv("SELFOOD_TOKEN", "")
    assert "not empty" in selfood("serve", "detector", "--allow-unauthenticated", code=1).err
    assert "sesame" not in repr(Access("sesame"))


def test_bad_settings_are_refused_before_the_detector_is_loaded(selfood):
    assert "--max-texts must be at least 1" in selfood("serve", "missing", "--max-texts", 0, code=1).err
    assert "from 0 to 65535" in selfood("serve", "missing", "--port", 70_000, code=1).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in selfood("serve", "missing", "--port", taken.getsockname()[1], code=1).err


def test_the_server_imports_no_torch_and_the_parsing_no_extra():
    blocked = "import sys; sys.modules |= dict.fromkeys({}); import hf_selfood.cli.serve, hf_selfood.server.{}"
    tiny.python("-c", blocked.format(["torch", "transformers"], "app"))
    tiny.python("-c", blocked.format(["starlette", "uvicorn", "prometheus_client"], "payloads"))


def test_sigterm_finishes_what_was_accepted(detector_folder, tmp_path):
    (token := tmp_path / "token").write_text("sesame\n")
    command = [sys.executable, "-m", "hf_selfood", "serve", detector_folder, "--port", "0", "--token-file", token]
    environment = os.environ | {"SELFOOD_TOKEN": "overruled"}
    with subprocess.Popen(command, cwd=tiny.ROOT, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving on")).split()[-1]
            body = json.dumps({"inputs": ["soup rice bread cook salt cake"] * 500}).encode()
            assert wire.post(url, body)[0] == 401
            idle = wire.connect(url)
            idle.request("GET", "/health")
            idle.getresponse().read()
            unfinished = wire.accepted(url, len(body), Authorization="Bearer sesame")
            process.send_signal(signal.SIGTERM)
            assert idle.sock.recv(1) == b""  # closed, so the shutdown has begun
            unfinished.send(body)
            status, answers = wire.answer(unfinished)
            assert status == 200 and [answer[0]["label"] for answer in answers] == ["food"] * 500
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
