"""`help` on a public function is enough to call it, and every example in a docstring runs."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from tests import surface

OWNERS = {"rcl": rcl} | {each.__name__: each for each in surface.RESULTS}
CALLS = {name: (arguments, doc) for name, arguments, doc in surface.functions() if arguments is not None}
ROOT = Path(rcl.__file__).parents[1]


def examples():
    for file in sorted(ROOT.glob("regimecl/**/*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            module = importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
            found = doctest.DocTestFinder().find(module, extraglobs={"rcl": rcl, "pd": pd})
            yield from (each for each in found if each.examples)


def gives_a_result(name):
    owner, _, member = name.partition(".")
    function = getattr(OWNERS.get(owner) or getattr(rcl, owner), member)
    return not inspect.isclass(function) and inspect.signature(function).return_annotation is not None


@pytest.mark.parametrize("name", CALLS)
def test_a_docstring_lists_every_parameter_in_order_and_the_result(name):
    arguments, doc = CALLS[name]
    assert doc
    parameters, _, result = (*re.split(r"^(Returns):?$", inspect.cleandoc(doc), flags=re.MULTILINE), "", "")[:3]
    entries = re.findall(r"^(?:    ([*\w]+): \S|([*\w, ]+) : \S)", parameters.partition("\nRaises:")[0], re.MULTILINE)
    assert [each for entry in entries for each in "".join(entry).split(", ")] == arguments
    assert result.strip() or not (arguments and gives_a_result(name))


@pytest.mark.parametrize("name", [name for name in rcl.__all__ if name[0] != "_" and not name.endswith("Error")])
def test_a_public_name_has_an_example(name):
    assert ">>> " in getattr(rcl, name).__doc__


@pytest.mark.slow
@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name.removeprefix("regimecl."))
def test_an_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert not result.failed, "".join(report)
