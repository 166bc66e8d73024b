"""How Streamlit is started. No server runs here, and its address look-ups are mocks."""

import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest
from streamlit import config, net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from regimecl.dashboard import server
from regimecl.dashboard.workspace import Workspace
from regimecl.schema import dotted


@pytest.fixture(autouse=True)
def look_up(monkeypatch, tmp_path):
    mock = Mock(return_value=None)
    monkeypatch.setattr(net_util, "get_external_ip", mock)
    monkeypatch.setattr(net_util, "get_internal_ip", mock)
    monkeypatch.setattr(server, "keep_ready", Mock())
    monkeypatch.chdir(tmp_path)
    return mock


@pytest.fixture
def options(monkeypatch):
    """Filled with those that Streamlit would have been started with."""
    given = {}
    monkeypatch.setattr(server.st, "App", lambda _: Mock(run=lambda config: given.update(config)))
    return given


def test_by_default_it_is_local_and_silent(cli, options):
    result = cli("dashboard")
    assert (result.code, result.err) == (0, "")
    assert options["server.address"] == "127.0.0.1"
    assert set(options["server.allowedHosts"]) == {"localhost", "127.0.0.1"}
    assert options["browser.gatherUsageStats"] is False
    assert set(options) <= set(config.get_config_options())


def test_streamlit_run_gets_the_same_options():
    tables = tomllib.loads((Path(__file__).parents[2] / "apps/.streamlit/config.toml").read_text())
    assert dict(dotted(tables)) == server.OPTIONS


def test_another_address_comes_with_a_warning(cli, options, monkeypatch):
    monkeypatch.setattr(server, "_check_free", Mock())
    result = cli("dashboard", "--address", "0.0.0.0", "--allow-host", "risk.example", "--port", 9000)
    assert "there is no login" in result.err
    assert (options["server.address"], options["server.port"]) == ("0.0.0.0", 9000)
    assert "risk.example" in options["server.allowedHosts"]


def test_an_unknown_origin_is_refused_without_looking_up_this_machine(cli, options, look_up):
    assert not is_url_from_allowed_origins("https://elsewhere.example")
    assert look_up.called  # which is what Streamlit does when left alone
    look_up.reset_mock()
    cli("dashboard")
    assert not is_url_from_allowed_origins("https://elsewhere.example")
    assert not look_up.called


@pytest.mark.parametrize("gone", ["function", "module"])
def test_a_streamlit_whose_look_up_has_moved_still_serves_locally_with_a_notice(cli, options, monkeypatch, gone):
    if gone == "module":
        monkeypatch.setitem(sys.modules, "streamlit.net_util", None)
    else:
        monkeypatch.delattr(net_util, "get_external_ip")
    result = cli("dashboard")
    assert (result.code, options["server.address"]) == (0, "127.0.0.1")
    assert "cannot be kept from asking an outside service" in result.err


@pytest.mark.parametrize(("address", "warned"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_streamlit_run_has_the_same_guards(monkeypatch, look_up, address, warned):
    monkeypatch.setattr(server.st, "get_option", {"server.address": address}.get)
    monkeypatch.setattr(server, "logging", logging := Mock())
    server.prepare_streamlit_run(Workspace())
    assert logging.getLogger().warning.called == warned
    assert not is_url_from_allowed_origins("https://elsewhere.example")
    assert not look_up.called


def test_the_script_refuses_to_serve_without_its_configuration(monkeypatch):
    monkeypatch.setattr(server.st, "get_option", {"browser.gatherUsageStats": True}.get)
    with pytest.raises(SystemExit, match=r"keep \.streamlit/config\.toml"):
        server.prepare_streamlit_run(Workspace())


def test_a_port_in_use_or_a_bad_settings_file_is_a_wrong_call(cli, options):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("dashboard", "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "choose another --port" in result.err
    assert cli("dashboard", "--config", "absent.toml").code == 2
    assert not options


@pytest.mark.slow
def test_no_page_or_view_imports_torch(run_folder, store_folder):
    script = """
import pkgutil, sys
from importlib import import_module
from pathlib import Path
import regimecl.views, regimecl.dashboard.server
from regimecl.dashboard.pages import titles_of
from regimecl.dashboard.results import Results
from tests.dashboard.visits import visit
for module in pkgutil.walk_packages(regimecl.views.__path__, "regimecl.views."):
    import_module(module.name)
for folder in map(Path, sys.argv[1:]):
    for title in [*titles_of(Results(folder)), "New backtest"]:
        visit(folder, title)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, run_folder, store_folder], check=True, cwd=Path(__file__).parents[2])
