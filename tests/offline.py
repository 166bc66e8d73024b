"""Keeps every test off the network. Loopback stays open, for the dashboard, Dask and Flower.

The guard holds in the test process only: a test that starts another process must point it at loopback itself.
"""

import errno
import ipaddress
import socket
from functools import wraps

import curl_cffi
import pytest


class NetworkUse(BaseException):
    """Not an Exception, because yfinance would swallow that."""


def is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    if host in (None, "", "localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def guarded(function, host_of):
    """`function`, refusing any call for which `host_of(*arguments)` is not on this machine."""

    @wraps(function)
    def call(*arguments, **keywords):
        host = host_of(*arguments, **keywords)
        if not is_local(host):
            raise NetworkUse(f"a test tried to reach {host!r}")
        return function(*arguments, **keywords)

    return call


def _peer(*arguments):
    address = arguments[-1]
    return address[0] if isinstance(address, tuple) else None  # otherwise the path of a Unix socket


def _looked_up(host, *_, **__):
    return None if host == socket.gethostname() else host


def unroutable(connect):
    """Dask and Streamlit connect a UDP socket to find the machine's address, and fall back if there is no route."""

    @wraps(connect)
    def call(self, address):
        if self.type == socket.SOCK_DGRAM and not is_local(_peer(address)):
            raise OSError(errno.ENETUNREACH, "tests have no network")
        return connect(self, address)

    return call


def install(patch, sockets=socket, curl=curl_cffi.Curl):
    for name in ("connect", "connect_ex", "sendto"):
        patch.setattr(sockets.socket, name, guarded(getattr(sockets.socket, name), _peer))
    patch.setattr(sockets.socket, "connect", unroutable(sockets.socket.connect))
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        patch.setattr(sockets, name, guarded(getattr(sockets, name), _looked_up))
    # libcurl, which yfinance uses, has sockets of its own.
    patch.setattr(curl, "perform", guarded(curl.perform, lambda *_, **__: "a host through libcurl"))


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    install(patch)
    for name in ("no_proxy", "NO_PROXY"):  # a proxy on loopback would be a way out
        patch.setenv(name, "*")
    config.add_cleanup(patch.undo)
