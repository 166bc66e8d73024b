"""How the strategies and the allocator do, with the CPU time and peak memory of each part.

    python benchmarks/portfolio.py backtest|allocate [SOURCE...] [--seeds N] [--config FILE.toml]

Each starts from prices, so its cost includes any walk of the net.
"""

import argparse
import time

import pandas as pd
from usage import peak_megabytes

import regimecl as rcl
from regimecl.settings import Settings, load_settings


def backtest(prices: pd.DataFrame, config: Settings) -> pd.DataFrame:
    summary = rcl.backtest_strategy(prices, config=config).summary()
    return summary.drop(columns=["days", "against", "cost", "exposure"])


def allocate(prices: pd.DataFrame, config: Settings) -> pd.DataFrame:
    result = rcl.allocate(prices, config=config)
    table = result.summary()[["return", "sharpe", "max_drawdown", "es_975", "turnover"]]
    for crisis, rows in result.by_crisis().groupby("crisis", sort=False):
        table = table.join(rows.set_index("strategy")[["max_drawdown", "es_975"]].add_prefix(f"{crisis} "))
    return table.assign(refused=(result.updates["gate"] == "refused").groupby(result.updates["strategy"]).mean())


def main() -> None:
    parts = {part.__name__: part for part in (backtest, allocate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--config")
    arguments = parser.parse_args()

    prices, tables = rcl.read_prices(*arguments.sources, config=arguments.config), []
    for seed in range(arguments.seeds):
        tables.append(parts[arguments.part](prices, load_settings(arguments.config, seed=seed)))
        print(f"seed {seed}\n{tables[-1].round(4).to_string()}\n", flush=True)
        if not seed:
            megabytes = peak_megabytes()
            print(f"{time.process_time():.0f} CPU seconds and {megabytes:.0f} MB so far, workers apart\n")
    if len(tables) > 1:
        print(f"mean of {len(tables)} seeds\n{(sum(tables) / len(tables)).round(4).to_string()}")


if __name__ == "__main__":
    main()
