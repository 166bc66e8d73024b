"""A backtest's results: the forecasts, the tests of them, and the folder that keeps both."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.backtesting import tables
from regimecl.backtesting.alignment import AlignedAsset, align, sessions_of
from regimecl.backtesting.forgetting import forgetting_table, loss_matrix
from regimecl.backtesting.periods import loss_horizons, over_assets, period_bounds
from regimecl.backtesting.run_folder import (
    FORMAT_VERSION,
    MANIFEST,
    StoredTable,
    add_extras,
    parquet_bytes,
    prices_hash,
    read_extras,
    write_extras,
)
from regimecl.backtesting.summary import summary_by_asset, summary_by_model
from regimecl.backtesting.verdict import verdict
from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.io.atomic import PathLike
from regimecl.io.folders import read_manifest, replacing_folder
from regimecl.market.panel import NEVER, Panel
from regimecl.settings import CHALLENGERS, Settings, load_settings
from regimecl.version import __version__

__all__ = ["DEMO_FOLDER", "FORMAT_VERSION", "MANIFEST", "Run", "add_extras", "load_run"]

DEMO_FOLDER = Path("runs/demo")


class Run:
    """Every model's walk-forward forecasts, and what the validation tests make of them.

    The tests run when first asked for, once, on the days and assets that all models cover. docs/validation.md
    describes each table's columns.
    """

    def __init__(
        self,
        *,
        settings: Settings,
        champion: str,
        prices: pd.DataFrame,
        forecasts: pd.DataFrame,
        regimes: pd.DataFrame,
        lead: str | None = None,
        pit: np.ndarray | None = None,
        crises: pd.DataFrame | None = None,
        retention: pd.DataFrame | None = None,
        crisis_losses: pd.DataFrame | None = None,
        updates: pd.DataFrame | None = None,
        memory: pd.DataFrame | None = None,
        notices: Sequence[str] = (),
        extras: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        if forecasts.empty:
            raise DataError("the run holds no forecast; choose a start before the last day of the prices")
        self.prices, self.forecasts = prices, forecasts
        self.pit = np.broadcast_to(np.nan, len(forecasts)) if pit is None else pit
        small = {"crises": crises, "retention": retention, "crisis_losses": crisis_losses, "updates": updates}
        small |= {"regimes": regimes, "memory": memory}
        self._describe(settings, champion, lead or prices["asset"].iloc[0], notices, small, extras or {})

    def _describe(
        self,
        settings: Settings,
        champion: str,
        lead: str,
        notices: Sequence[str],
        small: Mapping[str, pd.DataFrame | None],
        extras: Mapping[str, pd.DataFrame],
    ) -> None:
        self.settings, self.champion, self.lead = settings, champion, lead
        self._notices, self.extras = list(notices), dict(extras)
        self.regimes = tables.typed("regimes", small["regimes"])
        self.crises = tables.typed("crises", small["crises"])
        self.retention = tables.typed("retention", small["retention"])
        self.crisis_losses = tables.typed("crisis_losses", small["crisis_losses"])
        self.updates = tables.typed("updates", small["updates"])
        self.memory = tables.typed("memory", small["memory"])

    def __repr__(self) -> str:
        return f"<Run of {', '.join(self.models)} on {len(self.assets)} assets>"

    @cached_property
    def models(self) -> list[str]:
        """The methods, then the challengers."""
        return list(self.forecasts["model"].unique())

    @cached_property
    def assets(self) -> list[str]:
        return list(self.forecasts["asset"].unique())

    @cached_property
    def horizons(self) -> list[int]:
        """In rising order; the last is the long horizon."""
        return sorted(map(int, self.forecasts["horizon"].unique()))

    @property
    def methods(self) -> list[str]:
        return [model for model in self.models if model not in CHALLENGERS]

    @property
    def challengers(self) -> list[str]:
        return [model for model in self.models if model in CHALLENGERS]

    @property
    def reference(self) -> str | None:
        """The model that ratios refer to: gjr-fhs, or failing that the first challenger."""
        return "gjr-fhs" if "gjr-fhs" in self.models else next(iter(self.challengers), None)

    @property
    def notices(self) -> list[str]:
        """What a reader must know before trusting the figures, such as a failed fit or days left unscored."""
        tests = self._validation["tests"]
        gaps = [
            f"{model} has no usable forecast on {rows['lacking_days'].sum():,} days of {_some(list(rows['asset']))}; "
            "those days are left out of every model's scores"
            for model, rows in tests[tests["lacking_days"] > 0].groupby("model", sort=False)
        ]
        return [*self._notices, *gaps]

    def summary(self, by_asset: bool = False) -> pd.DataFrame:
        """Losses, breach rates, tests and forgetting, indexed by model, or by model and asset."""
        if by_asset:
            return summary_by_asset(self._validation, self._losses, self.reference, self._named_crises)
        return self._summary.copy()

    def by_regime(self, against: str | None = None) -> pd.DataFrame:
        """Losses of the walk-forward forecasts made in each regime, a row per regime and model. No hindsight enters.

        Ratios refer to the model `against`, by default `reference`.
        """
        scores = self._by_period("regime", against).rename(columns={"period": "regime"}).astype({"regime": "int64"})
        return self.regimes[["state", "start", "end"]].reset_index(names="regime").merge(scores)

    def by_crisis(self, against: str | None = None) -> pd.DataFrame:
        """As `by_regime`, for each named or detected crisis."""
        crises = self.crises[["name", "named", "start", "end"]].rename(columns={"name": "crisis"})
        return crises.merge(self._by_period("crisis", against).rename(columns={"period": "crisis"}))

    def comparisons(self) -> pd.DataFrame:
        """Diebold-Mariano tests, a row per model, rival (`against`), period and loss.

        Each model meets the challengers and `joint` over the whole run; the champion meets every model, also in
        each named crisis and after `tuned_until`. `result` is better, tied, worse, or untested for too few days.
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

    def traffic_light(self, model: str | None = None, asset: str | None = None) -> pd.DataFrame:
        """The Basel zone after each session: date, days (250 once there are so many), breaches and zone.

        By default for the champion and the lead asset.
        """
        from regimecl.evaluation.traffic_light import ZONES, rolling_zones

        place = self.models.index(self._model(model))
        scored = next(self.for_asset(asset or self.lead)._aligned()).horizons[1]
        days, breaches, zones = rolling_zones(scored.outcomes.total < -scored.figures["var_99"][place])
        dates = scored.outcomes.closes.astype(tables.DATE)
        return pd.DataFrame({"date": dates, "days": days, "breaches": breaches, "zone": np.take(ZONES, zones)})

    def outcomes(self, model: str | None = None, asset: str | None = None, horizon: int = 1) -> pd.DataFrame:
        """One series of forecasts with what followed: realised_on, realised_return, realised_vol; missing while open.

        By default for the champion and the lead asset. The added columns are look-ahead as of `date`.
        """
        if horizon not in self.horizons:
            raise SettingsError(f"the run has no horizon {horizon!r}; choose from {self.horizons}")
        asset = self._asset(asset)
        rows = self._rows("forecasts", model=self._model(model), asset=asset, horizon=horizon)
        rows = rows.sort_values("date", ignore_index=True)
        panel = Panel.of(self._rows("prices", asset=asset))
        after, sessions = panel.outcomes(horizon), sessions_of(rows["date"].to_numpy(), panel)
        closes = after.closes[sessions]
        return rows.assign(
            realised_on=np.where(closes == NEVER, np.datetime64("NaT"), closes).astype(tables.DATE),
            realised_return=after.total[sessions],
            realised_vol=np.sqrt(after.variance[sessions]),
        )

    def for_asset(self, asset: str) -> "Run":
        """The run of one asset, for its own comparisons, confidence set, regime errors or verdict."""
        asset = self._asset(asset)
        forecasts, pit = self._forecasts_of(asset)
        run = Run(
            settings=self.settings,
            champion=self.champion,
            lead=asset,
            prices=self._rows("prices", asset=asset),
            forecasts=forecasts,
            pit=pit,
            regimes=self.regimes,
            crises=self.crises,
            notices=self._notices,
        )
        run.models, run.horizons = self.models, self.horizons
        return run

    def forgetting(self) -> pd.DataFrame:
        """Average forgetting, backward and forward transfer, and the rise in each named crisis's loss, by method.

        These are hindsight, as fractions: later weights on days that were trained on. `retention` and
        `crisis_losses` hold the losses behind them, and say in `trained` which days those were.
        """
        return forgetting_table(self.retention, self.crisis_losses, self.regimes)

    def forgetting_matrix(self, model: str | None = None) -> pd.DataFrame:
        """Long-horizon QLIKE on each regime (columns) with the weights after each regime (rows; -1 is untrained).

        Where the row is at least the column, those days were trained on.
        """
        return loss_matrix(self.retention, self._model(model))

    def verdict(self) -> str:
        """What the tests say of the champion, in plain words: a finding a line, the answer first."""
        return verdict(
            champion=self.champion,
            reference=self.reference,
            horizons=self.horizons,
            settings=self.settings,
            summary=self._summary,
            tests=self._validation["tests"],
            comparisons=self._validation["comparisons"],
            notices=self.notices,
        )

    def save(self, folder: PathLike) -> None:
        """Write the run folder with its report.html, whole or not at all. It may replace an earlier run only."""
        with replacing_folder(folder, MANIFEST, FORMAT_VERSION) as draft:
            small = {name: getattr(self, name) for name in tables.COLUMNS}
            small |= {f"validation/{name}": frame for name, frame in self._validation.items()}
            pit = pd.DataFrame({"asset": self.forecasts["asset"], "pit": self.pit}, copy=False)
            large = {"forecasts": self.forecasts, "pit": pit, "prices": self.prices}
            (draft / "validation").mkdir()
            sizes = {
                name: (draft / f"{name}.parquet").write_bytes(parquet_bytes(frame, by_asset=name in large))
                for name, frame in (large | small).items()
            }
            write_extras(draft, self.extras)
            manifest = {
                "format_version": FORMAT_VERSION,
                "package_version": __version__,
                "champion": self.champion,
                "lead": self.lead,
                "models": self.models,
                "assets": self.assets,
                "horizons": self.horizons,
                "prices_sha256": prices_hash(self.prices),
                "notices": self._notices,
                "configuration": self.settings.model_dump(mode="json"),
                "tables": sizes,
            }
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
            from regimecl.reporting.report import write_report  # the one import against the layers

            write_report(self, draft / "report.html")

    @cached_property
    def _validation(self) -> dict[str, pd.DataFrame]:
        # Imported here because arch and statsmodels take over a second, and a loaded run needs neither.
        from regimecl.backtesting.validation import Contest, latest_forecasts, validate

        contest = Contest(
            settings=self.settings,
            models=self.models,
            champion=self.champion,
            reference=self.reference,
            horizons=self.horizons,
            calendar=np.sort(self.prices["date"].unique().to_numpy()).astype("datetime64[D]"),
            periods=period_bounds(self.regimes, self.crises, self.settings),
            named_crises=self._named_crises,
        )
        return validate(self._aligned(), contest) | {"latest": latest_forecasts(self.forecasts, self.prices)}

    @cached_property
    def _summary(self) -> pd.DataFrame:
        significance = self.settings.validation.significance
        table = summary_by_model(self._validation, self._losses, self.reference, self._named_crises, significance)
        return table.join(self.forgetting().drop(columns="past_regimes"))

    @property
    def _losses(self) -> dict[str, int]:
        return loss_horizons(self.horizons)

    @property
    def _named_crises(self) -> list[str]:
        return list(self.crises.loc[self.crises["named"], "name"])

    def _aligned(self) -> Iterator[AlignedAsset]:
        return align(self.forecasts, self.pit, self.prices, self.models, self.horizons, self.settings.risk)

    def _by_period(self, kind: str, against: str | None) -> pd.DataFrame:
        scores = self._validation["scores"]
        rival = self.reference if against is None else self._model(against)
        return over_assets(scores[scores["kind"] == kind], self._losses, rival).drop(columns="kind")

    def _model(self, name: str | None) -> str:
        return _chosen("model", name or self.champion, self.models)

    def _asset(self, name: str | None) -> str:
        return _chosen("asset", name or self.lead, self.assets)

    def _rows(self, table: str, **equal_to: str | int) -> pd.DataFrame:
        frame = getattr(self, table)
        return frame[np.all([frame[name] == value for name, value in equal_to.items()], axis=0)]

    def _forecasts_of(self, asset: str) -> tuple[pd.DataFrame, np.ndarray]:
        rows = np.flatnonzero(self.forecasts["asset"] == asset)
        return self.forecasts.take(rows).reset_index(drop=True), self.pit[rows]


class _SavedRun(Run):
    """A run whose tests are read back rather than computed, and whose large tables stay on disk until needed."""

    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder, MANIFEST, FORMAT_VERSION)
        try:
            names = [*tables.LARGE, *tables.COLUMNS, *(f"validation/{name}" for name in tables.VALIDATION)]
            sizes = {name: int(manifest["tables"][name]) for name in names}
            settings = load_settings(dict(manifest["configuration"]))
            self.models, self.assets, self.horizons = (list(manifest[key]) for key in ("models", "assets", "horizons"))
            champion = _chosen("model", manifest["champion"], self.models)
            lead, notices = str(manifest["lead"]), list(manifest["notices"])
        except (KeyError, TypeError, ValueError, SettingsError) as error:
            raise DataError(
                f"{folder / MANIFEST} is damaged ({error!r}); restore it, or run the backtest again"
            ) from None
        self._files = {name: StoredTable(folder / f"{name}.parquet", size) for name, size in sizes.items()}
        small = {name: self._files[name].read() for name in tables.COLUMNS}
        self._describe(settings, champion, lead, notices, small, read_extras(folder))
        self._validation = {name: self._files[f"validation/{name}"].read() for name in tables.VALIDATION}

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return self._files["forecasts"].read()

    @cached_property
    def prices(self) -> pd.DataFrame:
        return self._files["prices"].read()

    @cached_property
    def pit(self) -> np.ndarray:  # type: ignore[override]
        return self._files["pit"].read()["pit"].to_numpy()

    def _rows(self, table: str, **equal_to: str | int) -> pd.DataFrame:
        return super()._rows(table, **equal_to) if table in vars(self) else self._files[table].read(**equal_to)

    def _forecasts_of(self, asset: str) -> tuple[pd.DataFrame, np.ndarray]:
        if "pit" in vars(self):
            return super()._forecasts_of(asset)
        forecasts = self._rows("forecasts", asset=asset).reset_index(drop=True)
        return forecasts, self._files["pit"].read(asset=asset)["pit"].to_numpy()


def load_run(folder: PathLike) -> Run:
    """Open a folder that `Run.save` wrote. Raises DataError if it is missing, damaged or of a newer format."""
    return _SavedRun(Path(folder))


def _chosen(kind: str, name: str, choices: list[str]) -> str:
    if name not in choices:
        raise SettingsError(f"the run has no {kind} {name!r}; {suggestion(name, choices)}")
    return name


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more assets" if len(names) > 3 else "")
