"""The guard of tests/offline.py, tried on mocks: no real socket is opened."""

import socket
from types import SimpleNamespace

import curl_cffi
import pytest

from tests.offline import NetworkUse, install


@pytest.fixture
def mocks(monkeypatch):
    calls = []

    def record(*arguments, **keywords):
        calls.append(arguments)

    sockets = SimpleNamespace(
        socket=type("Socket", (), dict.fromkeys(["connect", "connect_ex", "sendto"], record)),
        **dict.fromkeys(["getaddrinfo", "gethostbyname", "gethostbyname_ex"], record),
    )
    sockets.socket.type = socket.SOCK_STREAM
    curl = type("Curl", (), {"perform": record})
    install(monkeypatch, sockets, curl)
    return SimpleNamespace(sockets=sockets, curl=curl, calls=calls)


@pytest.mark.parametrize("host", ["prices.invalid", "192.0.2.1", "2001:db8::1", "localhost.invalid"])
def test_other_hosts_are_refused_in_a_way_that_no_library_swallows(mocks, host):
    for attempt in (
        lambda: mocks.sockets.socket().connect((host, 443)),
        lambda: mocks.sockets.socket().connect_ex((host, 443)),
        lambda: mocks.sockets.socket().sendto(b"", (host, 53)),
        lambda: mocks.sockets.getaddrinfo(host=host, port=443),
        lambda: mocks.curl().perform(),
    ):
        with pytest.raises(NetworkUse) as refusal:
            attempt()
        assert not isinstance(refusal.value, Exception)
    assert not mocks.calls


@pytest.mark.parametrize("address", [("127.0.0.1", 80), ("localhost", 80), ("::1", 80, 0, 0), "a.sock"])
def test_loopback_is_open(mocks, address):
    mocks.sockets.socket().connect(address)
    assert mocks.calls[0][1] == address


def test_a_probe_for_the_machines_address_finds_no_route(mocks):
    mocks.sockets.socket.type = socket.SOCK_DGRAM
    with pytest.raises(OSError, match="no network"):
        mocks.sockets.socket().connect(("192.0.2.1", 1))
    assert not mocks.calls


def test_the_guard_is_on():
    for function in (socket.socket.connect, socket.getaddrinfo, curl_cffi.Curl.perform):
        assert function.__code__.co_filename == install.__code__.co_filename
