"""The checks of an asset's prices, in their order."""

from dataclasses import replace

from regimecl.data.checks.adjustments import adjusted, with_total_returns, without_rolls
from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.joining import joined
from regimecl.data.checks.ranges import with_sound_ranges
from regimecl.data.checks.refusals import daily, moving, one_per_day, one_unit, usable
from regimecl.data.checks.returns import compounded, plausible
from regimecl.data.checks.spikes import without_spikes
from regimecl.data.checks.weekends import sessions_only
from regimecl.data.series import CLOSE_ONLY, PriceSeries


def checked(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """One sound bar per session, in order, from all that the sources hold of an asset. Raises RefusedError."""
    history = joined(pieces, inspection)
    settings = inspection.settings
    asset = history.asset
    named = history.market
    market = settings.markets.get(asset) or (named != asset and named) or settings.market or asset
    is_level = history.is_level or asset.casefold() in map(str.casefold, settings.levels)
    history = replace(history, market=market, is_level=is_level)
    for check in (plausible, with_total_returns, usable, one_per_day, daily):
        history = check(history, inspection)
    if is_level:  # its range is not used, as all that reads ranges takes them as ratios
        history = without_rolls(replace(history, bars=CLOSE_ONLY * history.close), inspection)
    else:
        history = compounded(history) if history.is_growth else adjusted(history, inspection)
        history = one_unit(without_rolls(history, inspection), inspection)
    for check in (moving, sessions_only, without_spikes, with_sound_ranges):
        history = check(history, inspection)
    return history
