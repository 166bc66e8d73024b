"""Starting Streamlit so that it listens on this machine alone, and sends nothing out."""

import ipaddress
import logging
import socket
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import streamlit as st

from regimecl.dashboard.app import show
from regimecl.dashboard.readiness import keep_ready
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import SettingsError
from regimecl.views.theme import BLUE

LOOPBACK = "127.0.0.1"

OPTIONS: dict[str, Any] = {
    "server.address": LOOPBACK,
    "server.allowedHosts": ["localhost", LOOPBACK],  # against DNS rebinding
    "server.headless": True,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "minimal",
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.allowedOrigins": [],
    "runner.postScriptGC": False,  # or every page ends with a search of all objects for garbage
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.light.primaryColor": BLUE,
    "theme.light.textColor": "#1C2430",
    "theme.dark.primaryColor": BLUE,
    "theme.dark.textColor": "#E3E7ED",
    "theme.dark.backgroundColor": "#11151C",
    "theme.dark.secondaryBackgroundColor": "#1D232D",
}
"""`streamlit run` needs these before it imports any code, so apps/.streamlit/config.toml repeats them."""


def serve(workspace: Workspace, address: str, port: int | None, hosts: Sequence[str]) -> None:
    """Run until interrupted. `hosts` are further names by which browsers reach this machine."""
    _check_free(address, port or 0)
    named = [address, *hosts] if _is_loopback(address) else [address, socket.gethostname(), *hosts]
    network = {"server.address": address, "server.allowedHosts": [*OPTIONS["server.allowedHosts"], *named]}
    _prepare(workspace, address)
    options = OPTIONS | network | ({"server.port": port} if port else {})
    st.App(partial(show, workspace)).run(config=options)


def prepare_streamlit_run(workspace: Workspace) -> None:
    """For a script under `streamlit run`, whose address is already chosen.

    By the time that it refuses, Streamlit has opened its port and may have looked up this machine's address.
    """
    address = st.get_option("server.address")
    if not address or st.get_option("browser.gatherUsageStats"):
        raise SystemExit(
            "error: Streamlit would listen on every address or send usage statistics; keep .streamlit/config.toml "
            "beside this script, or use `regimecl dashboard`"
        )
    _prepare(workspace, address)


def _prepare(workspace: Workspace, address: str) -> None:
    _stop_address_look_up()
    if not _is_loopback(address):
        logging.getLogger(__name__).warning(
            "listening on %s, and there is no login: whoever can reach it can read every result and start backtests",
            address,
        )
    keep_ready(workspace)


def _stop_address_look_up() -> None:
    """Streamlit asks an outside service for this machine's address when it meets a WebSocket of unknown origin, and no
    option turns that off. With no address, the origin is refused. The functions are private, so they may go.
    """
    try:
        net_util = import_module("streamlit.net_util")
        for name in ("get_external_ip", "get_internal_ip"):
            getattr(net_util, name)  # setting one that has gone would only seem to work
            setattr(net_util, name, lambda: None)
    except (ImportError, AttributeError):
        logging.getLogger(__name__).warning(
            "Streamlit %s cannot be kept from asking an outside service for this machine's address; no prices or "
            "results are sent",
            st.__version__,
        )


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _check_free(address: str, port: int) -> None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        raise SettingsError(
            f"cannot listen on {address}, port {port or 'any'} ({error.strerror}); choose another --port or --address"
        ) from None
