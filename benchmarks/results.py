"""The forecasts' tables of docs/results.md and of README.md here, as Markdown.

    python benchmarks/results.py skill|ablation|dials|horizons|methods|network [SOURCE...] [--seeds 3] [--config FILE]
    python benchmarks/results.py alone SOURCE... [--since 2018-07 --start 2019]
    python benchmarks/results.py series SOURCE... --config FILE [--apart] [--parts]

Losses are relative to gjr-fhs, refitted each January: QLIKE as a ratio and FZ0 as a difference. Lower is better.
"""

import argparse
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

import regimecl as rcl
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import DEFAULT_METHOD, Settings, load_settings

Variants = dict[str, dict[str, Any]]

SCORES = {
    "qlike_1d_ratio": ("QLIKE 1d", ".3f"),
    "qlike_10d_ratio": ("QLIKE 10d", ".3f"),
    "qlike_10d_ratio_in_gfc-2008": ("10d in 2008", ".2f"),
    "qlike_10d_ratio_in_covid-2020": ("10d in 2020", ".2f"),
    "stormy_qlike_ratio": ("10d in storms", ".3f"),
    "fz0_difference": ("FZ0", ".3f"),
    "move": ("move", ".2f"),
}
CRISES = {"crisis_regimes": ("crisis regimes won", ".1f")}
COVERAGE = {"kupiec_99_pass": ("pass Kupiec", ".0%"), "pit_pass": ("pass PIT", ".0%")}
COVERAGE |= {"breach_rate_99_10d": ("10d breaches", ".2%")}
FORGETTING = {"average_forgetting": ("forgetting", ".1%"), "forgetting_of_gfc-2008": ("of 2008", "+.1%")}

ABLATIONS: Variants = {
    "the default": {"method": DEFAULT_METHOD},
    "without the regulariser": {"method": "agem+replay"},
    "without the projection and the gate": {"method": "si+replay"},
    "without the gate": {"method": DEFAULT_METHOD, "gate": {"enabled": False}},
    "without replay": {"method": "si+agem"},
    "a random memory of the same size": {"method": DEFAULT_METHOD, "memory": {"pinned_share": 0}},
    "a tenth of memory for crises": {"method": DEFAULT_METHOD, "memory": {"pinned_share": 0.1}},
    "without any memory": {"method": "si"},
    "replay alone": {"method": "replay"},
    "`ewc` for `si`": {"method": "ewc+agem+replay"},
    "`vcl` for `si`": {"method": "vcl+agem+replay"},
    "no learning: `base`": {"method": "base"},
}
SERIES_PARTS: Variants = {
    **{f"`{method}`": {"method": method} for method in ("ewc", "si", "vcl", "agem", "replay")},
    **{name: ABLATIONS[name] for name in list(ABLATIONS)[1:6]},
}
DIALS = {"caution": (0, 1, 3), "steadiness": (0, 0.025, 0.1)}
HORIZONS = (5, 21, 63, 252)
SETTLING_DAYS = 1500
"""`alone` scores an asset from this long after its first price, by when GARCH has had a fair sample."""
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
    monthly = load_settings(settings, garch={"refit": "monthly"}, methods=["base"], challengers=["gjr-fhs"])
    refitted = rcl.backtest(prices, config=monthly)
    run, rows = _over_seeds(prices, settings, _plain("joint", "finetune", "base"), seeds), refitted.forecasts
    theirs = (rows["model"] == "gjr-fhs").to_numpy()
    both = pd.concat([run.forecasts, rows[theirs].assign(model="gjr-fhs, refitted monthly")], ignore_index=True)
    about = {name: getattr(run, name) for name in ("settings", "champion", "prices", "regimes", "crises")}
    joined = rcl.Run(forecasts=both, pit=np.append(run.pit, refitted.pit[theirs]), **about)
    _print(_summary(joined), SCORES | CRISES | COVERAGE)


def alone(prices: pd.DataFrame, settings: Settings, seeds: int, since: str | None = None) -> None:
    """Each asset by itself. With `since` the nets see only the later prices, and GARCH still sees them all."""
    summaries, variants = [], _plain("joint", "base")
    for _, own in prices.groupby("asset", sort=False):
        settled = (own["date"].iloc[0] + pd.Timedelta(days=0 if since else SETTLING_DAYS)).date()
        scored = load_settings(settings, start=max(settings.start or settled, settled), challengers=["gjr-fhs"])
        run = _over_seeds(own[own["date"] >= since] if since else own, scored, variants, seeds)
        if since:
            rival, ours = rcl.backtest(own, "base", config=scored), run.forecasts.query("model != 'gjr-fhs'")
            forecasts = pd.concat([ours, rival.forecasts.query("model == 'gjr-fhs'")], ignore_index=True)
            about = {"champion": run.champion, "regimes": rival.regimes, "crises": rival.crises}
            run = rcl.Run(settings=scored, prices=own, forecasts=forecasts, **about)
        summaries.append(_summary(run).drop(index="gjr-fhs"))
    by_model = pd.concat(summaries).groupby(level=0, sort=False)
    ratios = by_model["qlike_10d_ratio"]
    table = by_model.mean(numeric_only=True).assign(won=ratios.agg(lambda each: (each < 1).sum()), worst=ratios.max())
    extra = {"won": (f"won, of {len(summaries)}", ".1f"), "worst": ("worst", ".2f")}
    _print(table, SCORES | extra | {"kupiec_99_pass": COVERAGE["kupiec_99_pass"]})


def ablation(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    settings = load_settings(settings, challengers=["gjr-fhs"])
    others = {"yearly tasks for regimes": {"regimes": {"detector": "yearly"}}, "without the base": {"base": "none"}}
    runs = [_over_seeds(prices, settings, ABLATIONS, seeds)]
    for name, change in others.items():
        runs.append(_over_seeds(prices, load_settings(settings, **change), {name: {"method": DEFAULT_METHOD}}, seeds))
    summary = pd.concat([_summary(run).drop(index="gjr-fhs") for run in runs])
    _print(summary, SCORES | FORGETTING)
    rulings = pd.concat([run.updates["gate"] for run in runs])
    print(f"\nThe gate shortened or refused {rulings.isin(['shortened', 'refused']).sum()} updates.")


def series(prices: pd.DataFrame, settings: Settings, seeds: int, apart: bool = False, parts: bool = False) -> None:
    """With the series that the settings and the prices bring, and without. `apart` backtests each asset by itself."""
    variants, summaries = _plain("joint", "finetune", "base"), []
    for own in [each for _, each in prices.groupby("asset", sort=False)] if apart else [prices]:
        start = max(
            settings.start, own["date"].iloc[0].date().replace(year=own["date"].iloc[0].year + 4, month=1, day=1)
        )
        rich = load_settings(settings, start=start, challengers=["gjr-fhs", "har"])
        run = _over_seeds(own, rich, variants | (SERIES_PARTS if parts else {}), seeds)
        data = rich.data.model_copy(update={"implied": (), "events": ""})
        plain = rich.model_copy(update={"data": data, "outside": {}})
        alone = _over_seeds(own.drop(columns="implied_vol", errors="ignore"), plain, variants, seeds)
        summaries += [_summary(alone).rename(index="prices alone, {}".format), _summary(run).join(_on_events(run))]
    extra = {"event breaches": ("breaches on events", ".2%"), "calm move": ("move without events", ".2f")}
    table = pd.concat(summaries).groupby(level=0, sort=False).mean(numeric_only=True)
    _print(table, SCORES | {"kupiec_99_pass": COVERAGE["kupiec_99_pass"], "gated": ("updates gated", ".1%")} | extra)


def _on_events(run: rcl.Run) -> pd.DataFrame:
    """By model, the breaches of the 99% VaR on the sessions that hold an event, and how it moves on the others."""
    rows, closes = run.forecasts.query("horizon == 1"), run.prices.set_index(["asset", "date"])["close"]
    events = run.covariates[run.covariates["name"].str.startswith("event.")]
    after = pd.to_timedelta((events["value"] == 1).astype(int), "D")
    sessions = pd.MultiIndex.from_arrays([events["asset"], events["date"] + after + pd.offsets.BDay(0)])
    held = pd.Series(closes.index.isin(sessions), closes.index)
    following = {"loss": -np.log(closes).groupby("asset").diff(), "eve": held}
    rows = rows.join(pd.DataFrame(following).groupby("asset").shift(-1).assign(day=held), on=["asset", "date"])
    eve, moves = rows["eve"].eq(True), np.log(rows["vol"]).groupby([rows["model"], rows["asset"]]).diff().abs()
    calm = moves[~eve & ~rows["day"]].groupby(rows["model"]).mean()
    breaches = (rows["loss"] > rows["var_99"])[eve].groupby(rows["model"]).mean()
    gated = run.updates["gate"].isin(["shortened", "refused"]).groupby(run.updates["model"]).mean()
    return pd.DataFrame({"event breaches": breaches, "calm move": calm / calm["gjr-fhs"], "gated": gated})


def dials(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    summaries = []
    for name, value in ((name, value) for name, values in DIALS.items() for value in values):
        turned = load_settings(settings, risk={name: value}, challengers=["gjr-fhs"])
        run = _over_seeds(prices, turned, {f"`{name} = {value}`": {"method": DEFAULT_METHOD}}, seeds)
        summaries.append(_summary(run).drop(index="gjr-fhs"))
    _print(pd.concat(summaries), SCORES | CRISES)


def horizons(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    settings = load_settings(settings, risk={"horizons": HORIZONS}, challengers=["gjr-fhs", "har"])
    columns = {f"qlike_{days}d_ratio": (f"QLIKE {days}d", ".3f") for days in HORIZONS}
    columns |= {f"breach_rate_99_{days}d": (f"{days}d breaches", ".1%") for days in HORIZONS}
    _print(_over_seeds(prices, settings, _plain(), seeds).summary(), columns)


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
    summary = _summary(run).drop(index="gjr-fhs")
    for name in variants:
        walk = Walk(load_settings(settings, methods=[name]), prices)
        for training in walk.trainings:
            walk.learn(training)
        summary.loc[name, "kilobytes"] = _bytes(walk.state.learners[name].to_plain()) / 1000
    _print(summary, SCORES | FORGETTING | {"kilobytes": ("state, kB", ",.0f")})
    surprised = run.updates.query("model == '`surprise-ewc`'")["surprised"]
    print(f"\n`surprise-ewc` fired at {surprised.sum()} of {len(surprised)} updates.")


class Lstm(torch.nn.Module):
    """The example of docs/extending.md."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm, self.head = torch.nn.LSTM(inputs, 8, batch_first=True), torch.nn.Linear(8, outputs)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(days)[0][:, -1])


def network(prices: pd.DataFrame, settings: Settings, seeds: int) -> None:
    summaries = []
    for base, (net, own) in product(
        ("none", "default"), {"built in": {}, "LSTM": {"network": Lstm, "window": 10}}.items()
    ):
        variants = {f"{net}, `{each}`, base `{base}`": {"method": each} for each in ("si+agem", "finetune")}
        run = _over_seeds(prices, load_settings(settings, base=base, challengers=["gjr-fhs"]), variants, seeds, **own)
        summaries.append(_summary(run).drop(index="gjr-fhs"))
    _print(pd.concat(summaries), SCORES | FORGETTING)


def _plain(*others: str) -> Variants:
    return {f"`{method}`": {"method": method} for method in (DEFAULT_METHOD, *others)}


def _summary(run: rcl.Run) -> pd.DataFrame:
    summary, crises = run.summary(), run.by_regime().query("state == 'crisis'")
    won = (crises["qlike_10d_ratio"] < 1).groupby(crises["model"]).sum()
    return summary.assign(move=summary["movement"] / summary.loc["gjr-fhs", "movement"], crisis_regimes=won)


def _over_seeds(prices: pd.DataFrame, settings: Settings, variants: Variants, seeds: int, **own: Any) -> rcl.Run:
    seeded = {f"{name}#{seed}": each | {"seed": seed} for name, each in variants.items() for seed in range(seeds)}
    return rcl.backtest(prices, list(seeded), config=load_settings(settings, variants=seeded), **own)


def _bytes(state: Any) -> int:
    if isinstance(state, dict):
        return sum(map(_bytes, state.values()))
    return state.nbytes if isinstance(state, torch.Tensor) else 0


def _print(summary: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> None:
    """A row per model: the mean over its seeds and, for the 10-day QLIKE, half their range."""
    columns = {name: column for name, column in columns.items() if name in summary}
    print("| model | " + " | ".join(title for title, _ in columns.values()) + " |\n|---" + "|--:" * len(columns) + "|")
    for model, seeds in summary.groupby(summary.index.str.split("#").str[0], sort=False):
        cells = []
        for name, (_, spec) in columns.items():
            spread = f" ±{np.ptp(seeds[name]) / 2:{spec}}" if len(seeds) > 1 and name == "qlike_10d_ratio" else ""
            cells.append(f"{seeds[name].mean():{spec}}{spread}")
        print(f"| {model} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    tables = {table.__name__: table for table in (skill, alone, ablation, series, dials, horizons, methods, network)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--start", default="2000")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--config")
    parser.add_argument("--since", help="for `alone`: the first day that the nets see")
    parser.add_argument("--apart", action="store_true", help="for `series`: backtest each asset by itself")
    parser.add_argument("--parts", action="store_true", help="for `series`: add each part, and the default without it")
    arguments = parser.parse_args()
    settings = load_settings(arguments.config, start=arguments.start)
    options = {name: value for name in ("since", "apart", "parts") if (value := getattr(arguments, name))}
    table = partial(tables[arguments.table], **options)
    table(rcl.read_prices(*arguments.sources, config=settings), settings, arguments.seeds)


if __name__ == "__main__":
    main()
