"""What can be asked of a run: the validation pack's tables, cut by model, asset and period."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.display import DisplayedForecasts, backend
from regimecl.errors import RegimeclError, SettingsError, suggestion
from regimecl.evaluation.backtesting import validation
from regimecl.evaluation.backtesting.changes import explained
from regimecl.evaluation.backtesting.doubts import fault_notices
from regimecl.evaluation.backtesting.forgetting import forgetting_table
from regimecl.evaluation.backtesting.gains import gain_table
from regimecl.evaluation.backtesting.record import RunFields, RunRecord
from regimecl.evaluation.backtesting.run_folder import REPORT, RUN, about, read_run, write_run
from regimecl.evaluation.backtesting.scoring import Scored, with_outcomes
from regimecl.evaluation.backtesting.summary import Summary, Tables
from regimecl.evaluation.backtesting.verdict import findings
from regimecl.evaluation.similar_days import similar_days
from regimecl.evaluation.statistics.traffic_light import ZONES, rolling_zones
from regimecl.io.atomic import PathLike
from regimecl.wording import counted, listed


class Run(RunRecord, DisplayedForecasts):
    """Every model's walk-forward forecasts, and what the validation tests make of them.

    The tests run when first asked for, once, on the days and assets that all models cover.

    Attributes:
        forecasts: A row per model, asset, date and horizon, as `Forecaster.forecast` gives them. It holds no outcome.
        regimes: As `detect_regimes` gives them.
        crises: Each named or detected crisis, with the day on which it was `pinned`.
        updates: A row per method and update: its `reason`, the `gate`'s decision, the fraction that was `kept`, the
            `worst_crisis` with its held-out loss over that at pinning, and whether `surprise-ewc` was `surprised`.
        memory: Your own days that each method holds at the end. `base_memory` counts the rows from the base.
        extras: The tables of portfolio, scenario, tuning and federated results, by name.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> run = rcl.backtest(prices, challengers="ewma", until="1991")
        >>> run.traffic_light(run.champion, "KO").columns.tolist()
        ['date', 'days', 'breaches', 'zone']
        >>> run.for_asset("KO").assets
        ['KO']
    """

    def __init__(self, *, validation: Tables | None = None, **record: Any) -> None:
        super().__init__(**record)
        if validation:
            self._validation = validation

    def __repr__(self) -> str:
        return f"<Run of {', '.join(self.models)} on {counted(len(self.assets), 'asset')}>"

    @property
    def notices(self) -> list[str]:
        """What a reader must know before trusting the figures, such as a failed fit or days left unscored."""
        tests = self._validation["tests"]
        gaps = [
            f"{model} has no usable forecast on {rows['lacking_days'].sum():,} days of {listed(rows['asset'])}; "
            "those days are left out of every model's scores"
            for model, rows in tests[tests["lacking_days"] > 0].groupby("model", sort=False)
        ]
        left_out = self.supplied.notices(model for model in self.models if model not in self.ablations)
        return [*fault_notices(self, tests), *self.walk_notices, *left_out, *gaps]

    def summary(self, by_asset: bool = False) -> pd.DataFrame:
        """Losses, breach rates, tests and forgetting, indexed by model, or by model and asset.

        Args:
            by_asset: Whether each asset has rows of its own, with p-values in place of the shares that pass.

        Returns:
            A LOSS is `qlike_1d`, `qlike_10d`, `pinball` or `fz0`, and a TEST is one of docs/validation.md. Rates and
            shares are fractions. A figure that cannot be computed is missing.

            days, forecasts: The scored days of the longest asset, and of all. `in_sample_days` are to `tuned_until`.
            LOSS_ratio, fz0_difference: To the model `against`, per asset, and then averaged by the assets' days.
            ..._in_CRISIS: The same inside a named crisis.
            LOSS_median, LOSS_won: The median asset's ratio or difference, and the wins among `assets_compared`.
            dm_LOSS, dm_LOSS_p: The Diebold-Mariano test against `reference`. A negative statistic favours the model.
            mcs_LOSS, mcs_LOSS_p: Whether it is in the model confidence set, which needs 250 days and 50 horizons.
            TEST_p, TEST_pass: An asset's p-value, or the share of assets that pass.
            zone, green_share, yellow_share, red_share: The last day's Basel zone, and each one's share of full windows.
            pooled_99_p, breach_cluster: The test of all assets' 99% breaches together, and how many come at a time.
            stormy_qlike: The long QLIKE on days when recent variance was in the top tenth of its own past.
            movement, peak_to_trough: The one-day 99% VaR's mean absolute change in logs, and its highest over lowest.
            fault, counted: Why an asset's forecasts are far off, if they are. An asset on which `reference` has a fault
                is not counted in any model's mean losses or comparisons, but stays in the breach rates and tests.
        """
        return (self._summary.by_asset if by_asset else self._summary.by_model).copy()

    def by_regime(self, against: str | None = None) -> pd.DataFrame:
        """Losses of the walk-forward forecasts made in each regime, a row per regime and model. No hindsight enters.

        Args:
            against: The model that ratios refer to; by default `reference`.

        Returns:
            Each regime's `state`, `start` and `end`, with the mean losses, their ratios and the 99% breach rate.
        """
        scores = self._by_period("regime", against).astype({"regime": int})
        return self.regimes[["state", "start", "end"]].reset_index(names="regime").merge(scores)

    def by_crisis(self, against: str | None = None) -> pd.DataFrame:
        """As `by_regime`, for each named or detected crisis.

        Args:
            against: The model that ratios refer to; by default `reference`.

        Returns:
            Each crisis's name, `start` and `end`, with the mean losses, their ratios and the 99% breach rate.
        """
        crises = self.crises[["name", "named", "start", "end"]].rename(columns={"name": "crisis"})
        return crises.merge(self._by_period("crisis", against))

    def comparisons(self) -> pd.DataFrame:
        """Diebold-Mariano tests, a row per model, rival (`against`), period and loss.

        Each model meets the challengers and `joint` over the whole run; the champion meets every model, also in
        each named crisis and after `tuned_until`. `result` is better, tied, worse, or untested for too few days.
        It is better only if it is so on most `assets` (`assets_won`), and stays so without the best of them.
        """
        return self._validation["comparisons"].copy()

    def daily_losses(self) -> pd.DataFrame:
        """Each loss as a mean over assets, a row per model and date. Cumulate the difference of two models."""
        return self._validation["daily_losses"].copy()

    def breaches(self) -> pd.DataFrame:
        """Every loss beyond the 99% VaR, at each horizon: forecast on `date`, and known on `realised_on`."""
        return self._validation["breaches"].copy()

    def pit_histogram(self) -> pd.DataFrame:
        """The `count` of one-day outcomes whose forecast CDF lay between `low` and `high`, per model and asset."""
        return self._validation["pit_histogram"].copy()

    def latest(self) -> pd.DataFrame:
        """The rows of `forecasts` for each asset's last two sessions."""
        return self._validation["latest"].copy()

    def changes(self) -> pd.DataFrame:
        """Why each method's 99% VaR of each asset moved on the asset's last session.

        Returns:
            A row per model, asset and horizon. `change` is the log of `var_99` over `previous_var_99`, and the sum of
            the parts below, each of which takes its new value after those above it.

            season: The weekday, the time of year, and jumps that come on a schedule, such as results days.
            implied, events, series: Implied volatility, the calendar of events, and outside series.
            market: The other assets.
            own: The asset's own returns and ranges.
            retraining: The net's weights, and the base's vintage.
            steadiness: What `risk.steadiness` held back or let go.
            tail_scaling: VaR per unit of volatility, which moves after a breach and once a month.
        """
        return explained(self.attribution, self.latest())

    def traffic_light(self, model: str | None = None, asset: str | None = None) -> pd.DataFrame:
        """The Basel zone after each session: date, days (250 once there are so many), breaches and zone.

        Args:
            model: The champion by default.
            asset: The lead asset by default.

        Returns:
            A row per session on which a one-day forecast closed; none if the model gives no 99% VaR.
        """
        scored = Scored(self.for_asset(self._asset(asset)))
        breached = scored.breaches[self.models.index(self._model(model))]
        known = ~np.isnan(breached)
        days, breaches, zones = rolling_zones(breached[known] > 0)
        dates = scored.outcomes[1]["realised_on"].to_numpy()[known]
        return pd.DataFrame({"date": dates, "days": days, "breaches": breaches, "zone": np.take(ZONES, zones)})

    def outcomes(self, model: str | None = None, asset: str | None = None, horizon: int = 1) -> pd.DataFrame:
        """One series of forecasts with what followed: realised_on, realised_return, realised_vol; missing while open.

        Args:
            model: The champion by default.
            asset: The lead asset by default.
            horizon: In sessions.

        Returns:
            A row per forecast, as fractions over the horizon. The added columns are look-ahead as of `date`.
        """
        if horizon not in self.horizons:
            raise SettingsError(f"the run has no horizon {horizon!r}; choose from {self.horizons}")
        asset = self._asset(asset)
        rows = self._rows("forecasts", asset=asset, model=self._model(model), horizon=horizon)
        return with_outcomes(rows.sort_values("date"), Panel.of(self._rows("prices", asset=asset)), horizon)

    def for_asset(self, asset: str) -> Self:
        """The run of one asset, for its own comparisons, confidence set, regime errors or verdict.

        Args:
            asset: One of `assets`.

        Returns:
            A `Run` with the same models and regimes.
        """
        asset = self._asset(asset)
        fields: RunFields = about(self) | {"assets": [asset]}
        return type(self)(
            **fields,
            settings=self.settings,
            prices=self._rows("prices", asset=asset),
            forecasts=self._rows("forecasts", asset=asset).reset_index(drop=True),
            pit=self._rows("_pit", asset=asset)["pit"].to_numpy(),
            regimes=self.regimes,
            crises=self.crises,
        )

    def forgetting(self) -> pd.DataFrame:
        """Average forgetting, backward and forward transfer, and the rise in each named crisis's loss, by method.

        These are hindsight, as fractions: later weights on days that were trained on. `retention` and
        `crisis_losses` hold the losses behind them, and say in `trained` which days those were.

        Returns:
            A row per method. `L[i, j]` is `forgetting_matrix`, and `T` its last row.

            average_forgetting: The mean over past regimes of `L[T, j] / min L[i, j] - 1`, for `j ≤ i < T`. The minimum
                of a noisy series lies low, so it leans above zero for any model that keeps learning.
            crisis_forgetting: The same over the crisis regimes.
            backward_transfer: The mean of `1 - L[T, j] / L[j, j]`.
            forward_transfer: The mean of `1 - L[j-1, j] / L[-1, j]`, on days that had not been trained on.
            forgetting_of_CRISIS: Its loss today over the first one after it ended, less 1. If the prices hold too
                little of it, that is on the base's memory of it, and `source` in `crisis_losses` says `base`.
        """
        return forgetting_table(self)

    def forgetting_matrix(self, model: str | None = None) -> pd.DataFrame:
        """Long-horizon QLIKE on each regime (columns) with the weights after each regime (rows; -1 is untrained).

        Args:
            model: The champion by default.

        Returns:
            The mean losses, before caution and steadiness. Where the row is at least the column, those days were
            trained on.
        """
        return self._rows("retention", model=self._model(model)).pivot(index="after", columns="regime", values="loss")

    def gains(self) -> pd.DataFrame:
        """What learning added over the base, and what each series added.

        Returns:
            A row per `source` and horizon. The source is `learning` if `base` is among the methods, and `implied`,
            `events` or an outside series' name if the run has those. `change` is the champion's QLIKE over that of the
            model `against`, which lacks the source, less 1. `p` and `result` are as in `comparisons`. With
            `tuned_until`, only later days count.
        """
        return gain_table(self._summary)

    def days_like_today(self, count: int = 5) -> pd.DataFrame:
        """The past days on which the lead asset was most like its last, and what followed. It is not a forecast.

        Args:
            count: The most rows of each kind.

        Returns:
            The first row is of the `kind` `today`. Then comes the nearest day of each of the nearest past regimes
            (`regime`), and of each crisis whose days the champion holds in memory (`remembered`). `distance` is the
            root mean square gap, in standard deviations, over the next four columns; volatilities count in logs.

            vol_week, vol_quarter: The daily volatility, at a half-life of 5 sessions and over the last 63.
            return_month, drawdown: The log return over 21 sessions, and the fall from the highest of the last 252.
            next_vol, next_return, next_worst_day: Of the 21 sessions that followed.
        """
        memory = self._rows("memory", model=self.champion)
        return similar_days(self._rows("prices", asset=self.shown_asset), self.regimes, memory, self.crises, count)

    def verdict(self) -> str:
        """What the tests say of the champion, in plain words: a finding a line, the answer first."""
        return "\n".join([*self._findings, *(f"Notice: {' '.join(notice.split())}" for notice in self.notices)])

    def save(self, folder: PathLike) -> None:
        """Write the run folder with its report.html, whole or not at all. It may replace an earlier run only.

        Args:
            folder: A new or empty folder, or an earlier run's. It gets the prices, so mind their licence in sharing it.
        """
        fault = None
        with RUN.replacing(folder) as draft, ThreadPoolExecutor() as thread:
            written = thread.submit(write_run, self, self._validation, draft)  # pyarrow leaves the report a core
            try:
                backend().write_report(self, draft / REPORT)
            except (RegimeclError, OSError, MemoryError):
                raise
            except Exception as error:  # a bug in a view must not cost the run
                fault = error
            written.result()
        if fault:
            raise RuntimeError(f"the run is saved in {folder}, but its report could not be drawn") from fault

    @cached_property
    def _validation(self) -> Tables:
        return validation.validate(self)

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self, self._validation, self.reference)

    @cached_property
    def _findings(self) -> list[str]:
        return findings(self._summary)

    def _last_outcomes(self, sessions: int) -> pd.DataFrame:
        """The champion's one-day `outcomes`, for the last so many of each asset's forecasts that have one."""
        rows = self._rows("forecasts", model=self.champion, horizon=1).sort_values("date", kind="stable")
        rows = with_outcomes(rows.groupby("asset").tail(sessions + 1), Panel.of(self.prices), 1)
        return rows.dropna(subset="realised_return", ignore_index=True)

    def _by_period(self, kind: str, against: str | None) -> pd.DataFrame:
        is_usual = against in (None, self.reference)
        table = (self._summary if is_usual else Summary(self, self._validation, self._model(against))).by_period
        return table[table["kind"] == kind].drop(columns="kind").rename(columns={"period": kind})

    def _model(self, name: str | None) -> str:
        return _chosen("model", name or self.champion, self.models)

    def _asset(self, name: str | None) -> str:
        return _chosen("asset", name or self.shown_asset, self.assets)


def load_run(folder: PathLike) -> Run:
    """Open a folder that `Run.save` wrote. Raises DataError if it is missing, damaged or of a newer format.

    Args:
        folder: The run folder, of this release or an earlier one.

    Returns:
        The `Run`, with the test results that were saved.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> _ = rcl.backtest(prices, "ewc", challengers="ewma", until="1991").save("run")
        >>> rcl.load_run("run").models
        ['ewc', 'ewma']
    """
    return Run(**read_run(Path(folder)))


def _chosen(kind: str, name: str, choices: list[str]) -> str:
    if name not in choices:
        raise SettingsError(f"the run has no {kind} {name!r}; {suggestion(name, choices)}")
    return name
