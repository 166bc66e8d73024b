"""Time each page of the dashboard in Chromium, on the demo's run and on a store of 500 assets, and the demo's report.

    regimecl demo && python benchmarks/dashboard.py [DEMO_RUN [FOLDER [CHECKOUT]]]

A page's time runs from the click on its link until every figure and table is drawn, on its first showing after the
server has started. The first visit is a new browser's, with an empty cache. Each figure is the median of a few servers.
The store has ten years of synthetic bars and a book of ten desks; FOLDER keeps it for next time. "CPU" is the
browser's and the server's together, and "others" is how many cores other programs kept busy meanwhile. With the
CHECKOUT of an earlier release, which must have made DEMO_RUN, each page is also timed as that release draws it.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from night import FIRST_CALL, ORDINARY_DAY, retrain, write_prices

from regimecl.evaluation.backtesting.run import load_run
from regimecl.evaluation.backtesting.run_folder import DEMO_FOLDER
from regimecl.views.results import write_report

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.dashboard.browser import chromium, go_to, served, wait_until_drawn

ASSETS, YEARS, DESKS, REPEATS = 500, 10, 10, 3
PAGES = (
    "Asset",
    "Book",
    "Days like today",
    "Regimes",
    "Forgetting",
    "Crisis memory",
    "Validation",
    "New backtest",
    "Today",
)


def make_store(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_prices(folder, ASSETS, YEARS)
    write_positions(folder / "positions.csv", [f"A{number}" for number in range(ASSETS)])
    (folder / "settings.toml").write_text(f"[portfolio]\nweights = '{folder / 'positions.csv'}'\n", encoding="utf-8")
    retrain(folder / "store", folder / f"{FIRST_CALL}.parquet", "--config", folder / "settings.toml")


def write_positions(path: Path, assets: list[str]) -> None:
    desks = [f"desk {number % DESKS}" for number in range(len(assets))]
    pd.DataFrame({"asset": assets, "desk": desks, "position": 100_000}).to_csv(path, index=False)


def timed(step: Callable[[], object]) -> dict[str, float]:
    def cpu() -> tuple[float, float]:
        ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(psutil.cpu_times()[:3]), sum(sum(each.cpu_times()[:4]) for each in ours)

    time.sleep(1)
    (machine, own), began = cpu(), time.perf_counter()
    step()
    seconds, (machine_after, own_after) = time.perf_counter() - began, cpu()
    used = own_after - own
    return {"seconds": seconds, "CPU": used, "others": max(machine_after - machine - used, 0) / seconds}


def one_server(folder: Path, positions: Path, night: Path | None) -> pd.DataFrame:
    """With the prices of a further `night`, which is run on a copy while the server is up."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, began = shutil.copytree(folder, Path(scratch, "shown")), time.perf_counter()
        with served(folder, cwd=scratch, patience=900) as (url, _), chromium() as browser:
            rows = {"starting the server": {"seconds": time.perf_counter() - began}}
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(0)

            def visit() -> None:
                page.goto(url)
                wait_until_drawn(page, "Today")

            def upload() -> None:
                page.locator("input[type=file]").first.set_input_files(positions)
                page.get_by_text("These are the positions of").wait_for()
                wait_until_drawn(page, "Book")

            rows["first visit"] = timed(visit)
            rows |= {title: timed(partial(go_to, page, title)) for title in PAGES}
            if night:
                rows["Versions and nights"] = timed(partial(go_to, page, "Versions and nights"))
            go_to(page, "Book")
            rows["valuing uploaded positions"] = timed(upload)
            if night:
                page.goto("about:blank")
                retrain(folder, night)
                rows["Today, right after a night"] = timed(visit)
                rows["Validation, right after that"] = timed(partial(go_to, page, "Validation"))
                rows["its new verdict, after that"] = timed(page.get_by_role("heading", name="Between models").wait_for)
    return pd.DataFrame(rows).T


def page_times(folder: Path, checkout: Path) -> pd.DataFrame:
    """Of the pages that every release has."""
    start = (
        f"import runpy, sys; sys.path.insert(0, {str(checkout)!r}); runpy.run_module('regimecl', run_name='__main__')"
    )
    command = [sys.executable, "-c", start, "dashboard", "--port"]
    with served(folder, command=command) as (url, _), chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(url, timeout=0)
        wait_until_drawn(page, "Today")
        titles = [title for title in PAGES if title != "Days like today"]
        return pd.DataFrame({title: timed(partial(go_to, page, title)) for title in titles}).T


def compare(folder: Path, checkout: Path) -> None:
    ratios = [page_times(folder, Path(__file__).parents[1]) / page_times(folder, checkout) for _ in range(REPEATS)]
    table = pd.concat(ratios).groupby(level=0, sort=False).median()[["seconds", "CPU"]]
    print(f"\nOver {checkout}\n{table.round(2).to_string()}", flush=True)


def measure(title: str, folder: Path, positions: Path, night: Path | None = None) -> None:
    rounds = pd.concat([one_server(folder, positions, night) for _ in range(REPEATS)]).groupby(level=0, sort=False)
    table = rounds.median().assign(slowest=rounds["seconds"].max())
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


def main(demo: Path = DEMO_FOLDER, large: Path | None = None, checkout: Path | None = None) -> None:
    if checkout:
        compare(demo, checkout)
    with tempfile.TemporaryDirectory() as name:
        run, scratch, began = load_run(demo), Path(name), time.process_time()
        write_report(run, report := scratch / "report.html")
        print(f"report.html: {time.process_time() - began:.1f} CPU seconds, {report.stat().st_size / 1e6:.1f} MB")
        write_positions(scratch / "positions.csv", run.assets)
        measure("The demo: 2 s a page, and 3 s for the first visit", demo, scratch / "positions.csv")
        large = (large or scratch / "large").absolute()
        if not (large / "store").exists():
            make_store(large)
        measure("The store: 5 s a page", large / "store", large / "positions.csv", large / f"{ORDINARY_DAY}.csv")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
