import sys
from types import SimpleNamespace

import pytest

from regimecl.cli import output
from regimecl.cli.app import main

pytest_plugins = ["tests.offline"]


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
