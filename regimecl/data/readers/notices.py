"""What was done to the prices, and what is suspect in them. It travels in the frame, to whatever is made from it."""

import json
from typing import NamedTuple

import pandas as pd

from regimecl.data.checks.findings import Finding, Reading, shortened
from regimecl.data.readers.loading import SAMPLE

_KEY = "regimecl.notices"
_MINOR = ("open", "range", "unchanged", "gap")
"""Most real histories have these, and the models allow for them."""


class _Notice(NamedTuple):
    text: str
    is_warning: bool = False
    date: str = ""
    asset: str | None = None
    """None if it concerns no asset that is in the frame."""


def said_unasked(reading: Reading) -> list[str]:
    """A screenful of the notices and findings, with mere warnings last."""
    findings = sorted(_news(reading), key=lambda finding: finding.severity == "warning" and finding.kind != "stale")
    return shortened([*reading.notices, *map(str, findings)])


def with_notices(reading: Reading, *given: pd.DataFrame) -> pd.DataFrame:
    """The accepted prices with their notices, and those of the `given` frames that concern what is left of them."""
    prices = reading.accepted()
    notices = [notice for frame in given for notice in _carried(frame)] + list(map(_Notice, reading.notices))
    findings = [finding for finding in _news(reading) if finding.kind not in _MINOR]
    if notices or findings:
        last = str(prices["date"].max())
        assets = set(prices["asset"].unique())
        notices = [notice for notice in notices if notice.date <= last and notice.asset in {*assets, None}]
        for one in findings:
            asset = one.asset if one.asset in assets else None
            notices.append(_Notice(str(one), one.severity == "warning", str(one.date or ""), asset))
        prices.attrs[_KEY] = json.dumps(list(dict.fromkeys(notices)))  # pandas copies a string at no cost
    return prices


def price_notices(prices: pd.DataFrame) -> list[str]:
    """Every repair and dropped day on the way to these prices, and a screenful of the warnings."""
    notices = _carried(prices)
    warnings = shortened(notice.text for notice in notices if notice.is_warning)
    return [*(notice.text for notice in notices if not notice.is_warning), *warnings]


def _carried(prices: pd.DataFrame) -> list[_Notice]:
    return [_Notice(*fields) for fields in json.loads(prices.attrs.get(_KEY, "[]"))]


def _news(reading: Reading) -> list[Finding]:
    """The sample's few oddities are real, and `regimecl prices` lists them."""
    known = {asset for origin in reading.origins if origin.source == SAMPLE for asset in origin.assets}
    return [one for one in reading.findings if one.asset not in known or one.severity != "warning"]
