"""How the nightly job behaves."""

from typing import Any

from pydantic import Field, PositiveFloat, field_validator

from regimecl.schema import LARGEST_INTEGER, Section


class StoreSettings(Section):
    set_aside: tuple[str, ...] = ()
    """Assets whose feed is ignored while the rest publish; `none` or an empty list takes them all back."""
    keep_versions: int = Field(12, ge=2, le=LARGEST_INTEGER)
    """Versions whose files are kept. A pruned one keeps its record, and can be rebuilt from the stored prices."""
    revision_limit: float = Field(0.5, ge=0, le=1)
    """The share of an asset's walked days that one night may revise. More is taken for a wrong file, and refused."""
    stale_after_days: PositiveFloat = 5.0
    """The forecast counts as stale once nothing has been published for this many calendar days."""
    alert_command: tuple[str, ...] = ()
    """A program and its arguments, run without a shell on a failure, a refused update, a breach, a dropped asset or a
    stale forecast, with the details as JSON on standard input. A store never remembers it, so give it on every call."""
    alert_timeout_seconds: float = Field(60.0, gt=0, le=2_000_000)
    """How long that program may take."""

    @field_validator("set_aside", mode="before")
    @classmethod
    def _list_assets(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given
        return [name for name in names if name != "none"] if isinstance(names, list | tuple) else names

    @field_validator("alert_command", mode="before")
    @classmethod
    def _no_shell_string(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError('no shell reads it; write a list such as ["/usr/local/bin/notify", "--team", "risk"]')
        return given
