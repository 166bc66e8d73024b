"""Time each page of the dashboard in Chromium, and the report, on the demo's run and on a run with 200 assets.

    regimecl demo && python benchmarks/dashboard.py [DEMO_RUN [LARGE_RUN]]

A page's time runs from the click on its link until every figure and table is drawn, on its first showing after the
server has started. Its ratio is to the nearly empty page "New backtest", which is what Streamlit itself costs.
The large run is the demo's champion, finetune and challengers with each asset copied; LARGE_RUN keeps it for next time.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from regimecl.api.run import Run, load_run
from regimecl.backtesting.run_folder import DEMO_FOLDER
from regimecl.reporting.report import write_report

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.dashboard.browser import chromium, go_to, served, wait_until_drawn

ASSETS = 200
PAGES = ("Regimes", "Forgetting", "Crisis memory", "Validation", "New backtest", "Today")


def enlarged(run: Run) -> Run:
    models = [run.champion, "finetune", *run.challengers]
    kept, copies = run.forecasts["model"].isin(models).to_numpy(), ASSETS // len(run.assets)

    def copied(table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat((table.assign(asset=table["asset"] + f"-{copy}") for copy in range(copies)), ignore_index=True)

    small = {name: getattr(run, name) for name in ("retention", "crisis_losses", "updates", "memory")}
    return Run(
        settings=run.settings,
        champion=run.champion,
        prices=copied(run.prices),
        forecasts=copied(run.forecasts[kept]),
        pit=np.tile(run.pit[kept], copies),
        regimes=run.regimes,
        crises=run.crises,
        **{name: table[table["model"].isin(models)] for name, table in small.items()},
    )


def time_pages(folder: Path, scratch: Path, budget: float) -> pd.DataFrame:
    rows = {}
    with served(folder.absolute(), cwd=scratch) as (url, server), chromium() as browser:
        page, process = browser.new_page(viewport={"width": 1440, "height": 900}), psutil.Process(server.pid)
        for title in ("first visit", *PAGES):
            began, used = time.perf_counter(), sum(process.cpu_times()[:2])
            if title in PAGES:
                go_to(page, title)
            else:  # the browser also fetches and compiles Streamlit and Plotly
                page.goto(url, timeout=0)
                wait_until_drawn(page, "Today")
            rows[title] = {"seconds": time.perf_counter() - began, "server CPU": sum(process.cpu_times()[:2]) - used}
            time.sleep(1)
    table = pd.DataFrame(rows).T
    table["ratio"] = table["seconds"] / table.loc["New backtest", "seconds"]
    table[f"within {budget} s"] = table["seconds"] <= budget
    return table


def measure(folder: Path, scratch: Path, budget: float) -> None:
    run, report = load_run(folder), scratch / "report.html"
    print(f"\n{len(run.models)} models on {len(run.assets)} assets")
    began = time.process_time()
    write_report(run, report)
    print(f"report.html: {time.process_time() - began:.1f} CPU seconds, {report.stat().st_size / 1e6:.1f} MB")
    print(time_pages(folder, scratch, budget).round(2).to_string(), flush=True)


def main(demo: Path = DEMO_FOLDER, large: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure(demo, Path(scratch), budget=2)
        large = large or Path(scratch) / "large"
        if not large.exists():
            enlarged(load_run(demo)).save(large)
        measure(large, Path(scratch), budget=5)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
