"""Prices from files, folders, the sample, Yahoo Finance or pandas objects, as one checked frame."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regimecl.market.findings import Reading
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike, last_day

COLUMNS = ["date", "asset", "open", "high", "low", "close", "market"]


def inspect_prices(*sources: Any, config: Config = None, until: DateLike = None, **options: Any) -> Reading:
    """Like `read_prices`, but faults are listed in the result instead of raised."""
    return Reading(read_prices(*sources, config=config, until=until, **options))


def read_prices(*sources: Any, config: Config = None, until: DateLike = None, **options: Any) -> pd.DataFrame:
    """Checked prices with the columns date, asset, open, high, low, close and market."""
    settings = load_settings(config, until=until, data=options)
    frames = []
    for source in sources or ["sample"]:
        if source == "sample":
            frames.append(sample_prices())
            continue
        for path in sorted(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]:
            frame = pd.read_csv(path, parse_dates=["date"], float_precision="round_trip")
            if "close" in frame and "asset" not in frame:
                frame["asset"] = path.name.split(".")[0]
            frames.append(as_prices(frame if "close" in frame else frame.set_index("date")))
    return as_prices(pd.concat(frames, ignore_index=True), settings)


def sample_prices() -> pd.DataFrame:
    """Closes of the S&P 500 and 19 US stocks, 1990 to 2022."""
    wide = pd.read_csv(str(files("regimecl.market") / "sample.csv.gz"), index_col="date", parse_dates=True)
    return as_prices(wide).assign(market="us")


def as_prices(prices: Any, settings: Settings | None = None, until: DateLike = None) -> pd.DataFrame:
    """Any frame or Series of prices in the shape of `read_prices`. None stands for the sample."""
    frame = sample_prices() if prices is None else pd.DataFrame(prices)
    if "asset" not in frame:
        frame = frame.rename_axis("date").reset_index().melt("date", var_name="asset", value_name="close")
    frame = frame.dropna(subset="close").assign(**{name: np.nan for name in COLUMNS[2:5] if name not in frame})
    frame = frame.assign(date=frame["date"].astype("datetime64[us]"), asset=frame["asset"].astype(str))
    frame = frame.assign(market=frame.get("market", frame["asset"]))
    last = last_day(until) or (settings and settings.until)
    return (frame[frame["date"] <= pd.Timestamp(last)] if last else frame)[COLUMNS].reset_index(drop=True)
