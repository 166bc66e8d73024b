"""A small corpus from the sample, and bases that are learnt from it in little time."""

import regimecl as rcl
from tests.markets import closes

CLASSES = {"banks": ("BAC", "JPM"), "staples": ("PEP", "PG", "WMT")}
BRIEF = {"pretrain": {"steps": 60, "members": 2, "hidden": [8], "batch": 256}}


def corpus(start="2002", until="2011"):
    return closes([asset for assets in CLASSES.values() for asset in assets], start, until)


def write_corpus(folder, prices):
    """A subfolder per class and a file per asset. An asset of no class goes with the first."""
    for asset in prices:
        name = next((name for name, assets in CLASSES.items() if asset in assets), "banks")
        (folder / name).mkdir(parents=True, exist_ok=True)
        prices[asset].dropna().rename("close").to_csv(folder / name / f"{asset}.csv")
    return folder


def pretrained(folder, prices, **options):
    """The folder of a base that was learnt from `prices`."""
    return rcl.pretrain(write_corpus(folder / "corpus", prices), out=folder / "base", **{"config": BRIEF} | options)
