"""The public `pretrain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from regimecl.continual.spec import MethodSpec
from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.model.forecasting.base import BASE, Base, open_base
from regimecl.model.inputs.names import BASE_INPUTS
from regimecl.model.pretraining.corpus import Series, corpus_of, panel_of, read_classes
from regimecl.model.pretraining.rows import CorpusRows
from regimecl.model.pretraining.series import with_series
from regimecl.model.pretraining.vintages import Pretraining, vintage_days
from regimecl.model.regimes.detection import find_regimes
from regimecl.progress import Progress, silent
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike


def pretrain(
    *sources: Any,
    out: PathLike,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Path:
    """Learn a base model from `sources` up to `until`, inclusive, and write it to the folder `out`, which is returned.

    Vintages are dated 1 January, as `pretrain.every_years` says and after each named crisis. The last is dated the day
    after `until`, or else five days after the last price. A class is drawn by the root of its size, so that a thousand
    stocks do not drown ten currencies. Where the prices come with implied volatilities or events, each vintage also
    learns what those mean.

    Args:
        *sources: Anything that `read_prices` takes. A folder's subfolders are read too, each as an asset class.
        out: A new or empty folder, or an earlier base's.
        until: The last day that is read, inclusive.
        lead: The series on which crises are detected; by default the oldest.
        seed: Determines every random choice.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        The folder. Give it as the setting `base` to use it.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> base = rcl.pretrain(prices, out="base", until="1999", config={"pretrain": {"steps": 50}})
        >>> len(rcl.Forecaster(base=base).fit(prices, until="2000").forecast())
        4
    """
    settings = load_settings(config, until=until, lead=lead, seed=seed)
    progress = progress or silent
    MethodSpec.of(*settings.method_of(settings.pretrain.method))
    BASE.check_replaceable(out)
    classes = read_classes(sources, settings, progress)
    corpus = corpus_of(classes, settings)
    base = learn_base(corpus, settings, progress) if settings.pretrain.prices else open_base(settings.base)
    if base is None:
        raise SettingsError("pretrain.prices = false keeps the vintages of `base`, which is none; name a base")
    with threadpool_limits(1):
        with_series(base, classes.values(), settings).save(out, **_about(corpus, settings))
    return Path(out)


def learn_base(corpus: Sequence[Series], settings: Settings, progress: Progress) -> Base:
    if not corpus:
        raise DataError("the corpus is too small: no series of it has a return; add series or years")
    regimes = find_regimes(panel_of(corpus), settings)
    rows = CorpusRows.of(corpus, BASE_INPUTS, progress)
    days = vintage_days(rows, settings)
    vintages = []
    training = Pretraining(rows, regimes, settings)
    with threadpool_limits(1):  # so that the result does not depend on the number of cores
        for day in days:
            vintages.append(training.vintage(day))
            progress("vintages", len(vintages) / len(days))
    return Base(BASE_INPUTS, settings.pretrain.hidden, vintages)


def _about(corpus: Sequence[Series], settings: Settings) -> dict[str, Any]:
    """What the base was made from, and how."""
    series = [
        {"class": one.asset_class, "asset": one.asset, "first": str(one.days[0]), "last": str(one.days[-1])}
        for one in corpus
    ]
    return {
        "settings": settings.model_dump(mode="json", include={"pretrain", "seed", "lead", "until"}),
        "series": series,
    }
