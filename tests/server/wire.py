"""Talking to a server that a test started."""

import json
from http.client import HTTPConnection

JSON = {"Content-Type": "application/json"}


def connect(url):
    return HTTPConnection(url.removeprefix("http://"), timeout=60)


def answer(connection):
    """The status and the body, decoded if it is JSON."""
    with connection.getresponse() as response:
        body = response.read().decode()
    connection.close()
    return response.status, json.loads(body) if response.getheader("content-type") == "application/json" else body


def get(url, route, **headers):
    connection = connect(url)
    connection.request("GET", route, headers=headers)
    return answer(connection)


def post(url, payload, route="/", **headers):
    connection = connect(url)
    connection.request("POST", route, payload if isinstance(payload, bytes) else json.dumps(payload), JSON | headers)
    return answer(connection)


def begin(url, **headers):
    """A connection that has sent the headers of a request, and none of its body."""
    connection = connect(url)
    connection.putrequest("POST", "/")
    for name, value in (JSON | headers).items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return connection


def accepted(url, length, **headers):
    """The same, once the server has taken the request on and asks for its `length` bytes."""
    connection = begin(url, Content_Length=length, Expect="100-continue", **headers)
    assert connection.sock.recv(1024).startswith(b"HTTP/1.1 100")
    return connection
