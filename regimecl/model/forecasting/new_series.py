"""The only settings that a running model can take on: its series beside the prices."""

from regimecl.data.readers.loading import with_anchored_series
from regimecl.errors import SettingsError
from regimecl.schema import dotted
from regimecl.settings import Config, Settings, as_mapping, load_settings

_OF_SERIES = ("data.implied", "data.events", "data.market", "outside.")


def with_series_of(fitted: Settings, parameters: Settings, config: Config) -> Settings:
    """The `fitted` settings with the series of `config`, and those of the estimator's `parameters` that they lack."""
    data = {key: getattr(fitted.data, key) or getattr(parameters.data, key) for key in ("implied", "events")}
    outside = {name: rules.model_dump() for name, rules in (parameters.outside | fitted.outside).items()}
    before = load_settings(fitted, data=data, outside=outside)
    after = with_anchored_series(load_settings(before, **as_mapping(config)))
    old, new = (dict(dotted(each.model_dump())) for each in (before, after))
    for key in new:
        if new[key] != old.get(key) and not key.startswith(_OF_SERIES):
            raise SettingsError(f"{key}: a fitted model can take on new series, but no other setting; use fit for that")
    return after
