"""The tables of docs/results.md, as Markdown.

    python benchmarks/results.py skill|ablation|methods [SOURCE...] [--start 2000] [--seeds 3] [--config FILE.toml]

Losses are relative to gjr-fhs, refitted each January: QLIKE as a ratio and FZ0 as a difference. Lower is better.
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
import torch

import regimecl as rcl
from regimecl.forecasting.walk import Walk
from regimecl.market.panel import Panel
from regimecl.settings import DEFAULT_METHOD, Settings, load_settings

Variants = dict[str, dict[str, Any]]

SCORES = {
    "qlike_1d_ratio": ("QLIKE 1d", ".3f"),
    "qlike_10d_ratio": ("QLIKE 10d", ".3f"),
    "qlike_10d_ratio_in_gfc-2008": ("10d in 2008", ".2f"),
    "qlike_10d_ratio_in_covid-2020": ("10d in 2020", ".2f"),
    "fz0_difference": ("FZ0", ".3f"),
}
COVERAGE = {"kupiec_99_pass": ("pass 99% coverage", ".0%"), "breach_rate_99_10d": ("10d breaches", ".2%")}
FORGETTING = {"average_forgetting": ("forgetting", ".1%"), "forgetting_of_gfc-2008": ("of 2008", "+.1%")}

ABLATIONS: Variants = {
    "the default": {"method": DEFAULT_METHOD},
    "without the regulariser": {"method": "agem+replay"},
    "without the projection and the gate": {"method": "si+replay"},
    "without the gate": {"method": DEFAULT_METHOD, "gate": {"enabled": False}},
    "without replay": {"method": "si+agem"},
    "a random memory of the same size": {"method": DEFAULT_METHOD, "memory": {"pinned_share": 0}},
    "without any memory": {"method": "si"},
    "replay alone": {"method": "replay"},
    "`ewc` for `si`": {"method": "ewc+agem+replay"},
    "`vcl` for `si`": {"method": "vcl+agem+replay"},
}
PLAIN = "finetune frozen joint ewc online-ewc surprise-ewc laplace l2 si mas vcl agem replay ewc+agem si+agem vcl+agem"
OPTIONS = {
    "ewc": {"ewc": {"fisher": ["model"], "cap": [1.0], "layers": [[0]], "crisis_weight": [4], "growth": [0.5]}},
    "online-ewc": {"online_ewc": {"every": ["update"]}},
    "si": {"si": {"path": ["unsigned"]}},
    "mas": {"mas": {"gradient": ["squared"]}},
    "vcl": {"vcl": {"heads": [True], "coreset": [1000]}},
    DEFAULT_METHOD: {
        "agem": {"reference": ["pinned"]},
        "memory": {
            "size": [2048],
            "selection": ["uncertain", "herding", "k-centre"],
            "allocation": ["equal", "importance", "difficulty"],
            "partition": ["class"],
            "weighting": ["importance"],
            "refresh": [0.05],
        },
    },
}


def skill(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    methods = {f"`{method}`": {"method": method} for method in (DEFAULT_METHOD, "joint", "finetune", "frozen")}
    methods["`finetune` at a third of the rate"] = {
        "method": "finetune",
        "optimiser": {"rate": settings.optimiser.rate / 3},
    }
    monthly = load_settings(settings, garch={"refit": "monthly"}, methods=["frozen"], challengers=["gjr-fhs"])
    refitted = rcl.backtest(prices, config=monthly).forecasts.query("model == 'gjr-fhs'")
    run = _over_seeds(prices, settings, methods, seeds)
    forecasts = pd.concat([run.forecasts, refitted.assign(model="gjr-fhs, refitted monthly")], ignore_index=True)
    about = {name: getattr(run, name) for name in ("settings", "champion", "prices", "regimes", "crises")}
    _print(rcl.Run(forecasts=forecasts, **about).summary(), SCORES | COVERAGE)


def ablation(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    settings = load_settings(settings, challengers=["gjr-fhs"])
    yearly = load_settings(settings, regimes={"detector": "yearly"})
    runs = [
        _over_seeds(prices, settings, ABLATIONS, seeds),
        _over_seeds(prices, yearly, {"yearly tasks for regimes": {"method": DEFAULT_METHOD}}, seeds),
    ]
    summary = pd.concat([run.summary().drop(index="gjr-fhs") for run in runs])
    updates = pd.concat([run.updates for run in runs])
    summary["gated"] = updates["gate"].isin(["shortened", "refused"]).groupby(updates["model"]).mean()
    _print(summary, SCORES | FORGETTING | {"gated": ("updates gated", ".1%")})


def methods(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    variants: Variants = {f"`{method}`": {"method": method} for method in (DEFAULT_METHOD, *PLAIN.split())}
    for method, sections in OPTIONS.items():
        for section, options in sections.items():
            for key, values in options.items():
                label = "the default" if method == DEFAULT_METHOD else f"`{method}`"
                variants |= {f"{label}, {key} = {value}": {"method": method, section: {key: value}} for value in values}
    variants["`vcl`, k-centre coreset"] = {"method": "vcl", "vcl": {"coreset": 1000, "coreset_selection": "k-centre"}}
    # Half of the assets in each class, so that a partition has something to do on one market.
    classes = {asset: "ab"[place % 2] for place, asset in enumerate(prices["asset"].unique())}
    settings = load_settings(settings, variants=variants, asset_classes=classes, challengers=["gjr-fhs"])
    run = rcl.backtest(prices, list(variants), config=settings)
    summary, panel = run.summary().drop(index="gjr-fhs"), Panel.of(prices)
    for name in variants:
        walk = Walk(load_settings(settings, methods=[name]), panel)
        began = time.process_time()
        for training in walk.trainings:
            walk.learn(training)
        summary.loc[name, "seconds"] = time.process_time() - began
        summary.loc[name, "kilobytes"] = _bytes(walk.state.learners[name].to_plain()) / 1000
    summary["seconds"] /= summary.loc["`finetune`", "seconds"]
    _print(summary, SCORES | FORGETTING | {"seconds": ("time", ".1f"), "kilobytes": ("state, kB", ",.0f")})
    surprised = run.updates.query("model == '`surprise-ewc`'")["surprised"]
    print(f"\n`surprise-ewc` fired at {surprised.sum()} of {len(surprised)} updates.")


def _over_seeds(prices: pd.DataFrame, settings: Settings, variants: Variants, seeds: int) -> rcl.Run:
    seeded = {f"{name}#{seed}": each | {"seed": seed} for name, each in variants.items() for seed in range(seeds)}
    return rcl.backtest(prices, list(seeded), config=load_settings(settings, variants=seeded))


def _bytes(state: Any) -> int:
    if isinstance(state, dict):
        return sum(map(_bytes, state.values()))
    return state.nbytes if isinstance(state, torch.Tensor) else 0


def _print(summary: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> None:
    """A row per model: the mean over its seeds and, for the scores, half their range."""
    columns = {name: column for name, column in columns.items() if name in summary}
    print("| model | " + " | ".join(title for title, _ in columns.values()) + " |\n|---" + "|--:" * len(columns) + "|")
    for model, seeds in summary.groupby(summary.index.str.split("#").str[0], sort=False):
        cells = []
        for name, (_, spec) in columns.items():
            spread = f" ±{np.ptp(seeds[name]) / 2:{spec}}" if len(seeds) > 1 and name in SCORES else ""
            cells.append(f"{seeds[name].mean():{spec}}{spread}")
        print(f"| {model} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    tables = {table.__name__: table for table in (skill, ablation, methods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--start", default="2000")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--config")
    arguments = parser.parse_args()
    settings = load_settings(arguments.config, start=arguments.start)
    tables[arguments.table](rcl.read_prices(*arguments.sources, config=settings), settings, arguments.seeds)


if __name__ == "__main__":
    main()
