"""`help` on a public function is enough to call it."""

import inspect
import re

import pytest

import regimecl as rcl
from tests import surface

OWNERS = {"rcl": rcl} | {each.__name__: each for each in surface.RESULTS}
CALLS = {name: (arguments, doc) for name, arguments, doc in surface.functions() if arguments is not None}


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
