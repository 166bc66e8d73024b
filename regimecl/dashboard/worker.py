"""The process that forecasts or backtests an upload: `python -m regimecl.dashboard.worker INPUTS [OUT]`.

It reports a line of JSON at a time. No page imports it.
"""

import json
import logging
import os
import signal
import sys
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import pandas as pd

import regimecl as rcl
from regimecl.dashboard.jobs import PRICES, SETTINGS
from regimecl.io.tables import records


def main(inputs: Path, out: Path | None = None) -> None:
    # Only reports may reach the dashboard's pipe. Once the dashboard has gone, the next report ends this process.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, encoding="ascii")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, so that no draft folder is left
    logging.getLogger("regimecl").addHandler(logged := BufferingHandler(sys.maxsize))

    def report(**facts: object) -> None:
        print(json.dumps(facts), file=pipe)

    try:
        settings = json.loads((inputs / SETTINGS).read_text(encoding="utf-8"))
        prices = pd.read_parquet(inputs / PRICES)
        with suppress(PermissionError):
            (inputs / PRICES).unlink()  # now, as a dashboard that is killed tidies nothing
        if out is None:
            rows = records(rcl.forecast(prices, config=settings))
            report(rows=rows, notices=[record.getMessage() for record in logged.buffer])
            return
        run = rcl.backtest(
            prices, config=settings, progress=lambda stage, done: report(stage=stage, fraction=float(done))
        )
        report(stage="testing and saving", fraction=0)
        run.save(out)
    except rcl.RegimeclError as error:
        report(error=str(error))
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
