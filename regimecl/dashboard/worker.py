"""The process that backtests an upload: `python -m regimecl.dashboard.worker INPUTS OUT`. No page imports it."""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd

from regimecl.dashboard.jobs import PRICES, SETTINGS
from regimecl.errors import RegimeclError
from regimecl.evaluation.backtesting.backtest import backtest


def main(inputs: Path, out: Path) -> None:
    # Only reports may reach the dashboard's pipe. Once the dashboard has gone, the next report ends this process.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, encoding="ascii")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, so that no draft folder is left

    def progress(stage: str, fraction: float) -> None:
        print(json.dumps({"stage": stage, "fraction": float(fraction)}), file=pipe)

    try:
        settings = json.loads((inputs / SETTINGS).read_text(encoding="utf-8"))
        prices = pd.read_parquet(inputs / PRICES)
        with suppress(PermissionError):
            (inputs / PRICES).unlink()  # now, as a dashboard that is killed tidies nothing
        run = backtest(prices, config=settings, progress=progress)
        progress("testing and saving", 0)
        run.save(out)
    except RegimeclError as error:
        print(json.dumps({"error": str(error)}), file=pipe)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
