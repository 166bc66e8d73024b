import gc
import sys
from types import SimpleNamespace

import pytest

from regimecl.cli import output
from regimecl.cli.app import main
from tests.corpora import corpus, pretrained

pytest_plugins = ["tests.offline"]
gc.set_threshold(50_000)


def pytest_collection_finish():
    """The libraries are imported by now, and searching their million objects for garbage would find none."""
    gc.freeze()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process; gives `code`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["regimecl", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        for console in (output.stdout, output.stderr):  # each keeps the COLUMNS that it was made under
            monkeypatch.setattr(console, "width", 200)
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def small_base(tmp_path_factory):
    """The folder of a base whose vintages run from 2006 to 2011. Copy it before changing it."""
    return pretrained(tmp_path_factory.mktemp("small-base"), corpus())
