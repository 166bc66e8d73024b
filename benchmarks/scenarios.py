"""Stress scenarios on the sample: their cost, their likeness to history, and the held-out comparison.

    python benchmarks/scenarios.py cost              # time and memory of the command, against the bootstrap's
    python benchmarks/scenarios.py fidelity [SEED...]
    python benchmarks/scenarios.py held-out [SEED...]
    python benchmarks/scenarios.py tune              # the search behind each method's defaults

`--shared data` or `--shared latent` chooses the shared layer.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from usage import peak_megabytes

RATES = (0.001, 0.003, 0.01, 0.03)
EWC_STRENGTHS = (1.0, 10.0)
LIKES = ("crisis", "gfc-2008", "covid-2020")


def silent(stage: str, fraction: float) -> None:
    pass


def show(table: pd.DataFrame) -> None:
    print(table.round(3).to_string(index=False), end="\n\n", flush=True)


def sample(config: dict, **flags):
    # Imported here, or `cost` would count this process's memory as its children's.
    from regimecl.data.panel import Panel
    from regimecl.data.readers.sources import as_prices
    from regimecl.model.regimes.detection import find_regimes
    from regimecl.portfolio.scenarios.episodes import episodes_of
    from regimecl.portfolio.scenarios.matrix import ReturnMatrix
    from regimecl.settings import load_settings

    settings = load_settings(config, **flags)
    panel = Panel.of(as_prices(None, settings))
    history = ReturnMatrix.of(panel, None)
    return history, episodes_of(history.days, find_regimes(panel, settings), settings), settings


def cost(config: dict, seeds: list[int]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        settings, out = Path(folder) / "settings.toml", Path(folder) / "paths.parquet"
        settings.write_text("".join(f'scenarios.{key} = "{value}"\n' for key, value in config["scenarios"].items()))
        command = [sys.executable, "-m", "regimecl", "scenarios", "--paths=10000", "--out", out, "--config", settings]
        for option in ("--generator=bootstrap", "--generator=vcl", "--compare"):
            start = time.perf_counter()
            child = subprocess.Popen([*command, option], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"regimecl scenarios {option} failed")
            megabytes = peak_megabytes(usage)
            rows.append((option, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes))
    table = pd.DataFrame(rows, columns=["10,000 paths", "wall s", "CPU s", "peak MB"])
    show(table.assign(**{"CPU over bootstrap": table["CPU s"] / table["CPU s"][0]}))


def fidelity(config: dict, seeds: list[int]) -> None:
    """What `draw_scenarios` reports for each of `LIKES`, with the learning done once per seed."""
    from regimecl.portfolio.scenarios.fidelity import fidelity_table
    from regimecl.portfolio.scenarios.sources import learn_all, paths_by_source

    for seed in seeds:
        history, episodes, settings = sample(config, seed=seed)
        generator, tables = learn_all(history, history.returns, episodes, settings, silent), []
        for like in LIKES:
            chosen = [episode for episode in episodes if episode.like == like]
            days = np.concatenate([history.returns[episode.rows] for episode in chosen])
            table = fidelity_table(days, paths_by_source(history.returns, chosen, generator, settings))
            tables.append(table.assign(like=like, seed=seed))
        show(pd.concat(tables))


def held_out(config: dict, seeds: list[int]) -> None:
    from regimecl.portfolio.scenarios.holdout import compare_methods

    for seed in seeds:
        show(compare_methods(*sample(config, until="2019", seed=seed), silent).assign(seed=seed))


def tune(config: dict, seeds: list[int]) -> None:
    """On held-out crisis days to 2007, so 2008 chooses nothing. All try the same rates, and EWC its strengths too."""
    from regimecl.portfolio.scenarios.generator import Generator
    from regimecl.portfolio.scenarios.holdout import score_blocks
    from regimecl.settings import load_settings

    trials = [("vcl", {"rate": rate}) for rate in RATES] + [("finetune", {"finetune_rate": rate}) for rate in RATES]
    trials += [("ewc", {"ewc_rate": rate, "ewc_strength": strength}) for rate in RATES for strength in EWC_STRENGTHS]
    tables = []
    for seed in seeds:
        history, episodes, settings = sample(config, until="2007", seed=seed)
        generators = {
            f"{method} {trial}": Generator(method, history, load_settings(settings, scenarios=trial))
            for method, trial in trials
        }
        tables.append(score_blocks(generators, history, episodes, settings, silent))
    show(pd.concat(tables).pivot_table("now", "model", "like").sort_values("crisis", ascending=False).reset_index())


if __name__ == "__main__":
    parts = {"cost": cost, "fidelity": fidelity, "held-out": held_out, "tune": tune}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts, nargs="?", default="cost")
    parser.add_argument("seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--shared", choices=["data", "latent"])
    given = parser.parse_args()
    parts[given.part]({"scenarios": {"shared": given.shared} if given.shared else {}}, given.seeds)
