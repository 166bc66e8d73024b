"""The controls that several pages share, so that a choice on one holds on the others."""

from collections.abc import Sequence

from regimecl.dashboard.choices import one_of
from regimecl.wording import counted


def asset_among(assets: Sequence[str], lead: str) -> str:
    return one_of("Asset", assets, lead)


def model_among(models: Sequence[str], champion: str) -> str:
    return one_of("Model", models, champion)


def horizon_among(horizons: Sequence[int]) -> int:
    return one_of("Horizon", horizons, format_func=lambda horizon: counted(horizon, "day"), width=130)
