"""A run on disk: Parquet files, listed with their sizes in run.json."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from regimecl.data.series import prices_hash
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting.migrations import migrated_manifest, migrated_tables
from regimecl.evaluation.backtesting.record import RunFields, RunRecord
from regimecl.evaluation.backtesting.tables import COLUMNS, LARGE, VALIDATION, StoredTable, parquet_bytes
from regimecl.io.atomic import PathLike, write_output
from regimecl.io.folders import FolderKind
from regimecl.model.tails.table import Figures, Role
from regimecl.settings import load_settings

MANIFEST = "run.json"
REPORT = "report.html"
FORMAT_VERSION = 3
RUN = FolderKind(MANIFEST, FORMAT_VERSION)
DEMO_FOLDER = Path("runs/demo")


class About(BaseModel, defer_build=True):
    """The fields of a run that its manifest holds as they are."""

    champion: str
    lead: str
    base_digest: str | None
    roles: dict[str, Role]
    partial: dict[str, Figures]
    assets: list[str]
    horizons: list[int]
    notices: list[str]


def about(run: RunRecord) -> RunFields:
    given = {"partial": run.supplied.partial, "notices": run.walk_notices}
    return {name: given[name] if name in given else getattr(run, name) for name in About.model_fields}


def write_run(run: RunRecord, validation: Mapping[str, pd.DataFrame], draft: Path) -> None:
    """Fill a folder with all but the report."""
    frames = {name: getattr(run, name) for name in ("forecasts", "prices", *COLUMNS)}
    frames |= {"pit": run._pit[["asset", "pit"]]} | {f"validation/{name}": frame for name, frame in validation.items()}
    for group in ("validation", "extras"):
        (draft / group).mkdir()
    sizes = {
        name: (draft / f"{name}.parquet").write_bytes(parquet_bytes(frame, by_asset=name in LARGE))
        for name, frame in frames.items()
    }
    manifest = about(run) | {"models": run.models, "prices_sha256": prices_hash(run.prices), "tables": sizes}
    RUN.write_manifest(draft, manifest | {"configuration": run.settings.model_dump(mode="json")}, indent=2)
    add_extras(draft, run.extras)


def read_run(folder: Path) -> RunFields:
    """With the tests' tables as they were saved. The large tables are checked, and stay on disk."""
    manifest = RUN.read_manifest(folder)
    is_old = manifest["format_version"] < FORMAT_VERSION
    try:
        manifest = migrated_manifest(manifest) if is_old else manifest
        names = manifest["tables"] if is_old else [*LARGE, *COLUMNS, *(f"validation/{name}" for name in VALIDATION)]
        sizes = {name: int(manifest["tables"][name]) for name in names}
        fields: RunFields = dict(
            About(**manifest), settings=load_settings(dict(manifest["configuration"])), validation={}
        )
        fields["roles"] = {model: fields["roles"][model] for model in manifest["models"]}
        if fields["champion"] not in fields["roles"]:
            raise ValueError("its champion is unknown")
    except (KeyError, TypeError, ValueError, SettingsError) as error:
        raise DataError(f"{folder / MANIFEST} is damaged ({error!r}); restore it, or run the backtest again") from None
    for name, size in sizes.items():
        file = StoredTable(folder / f"{name}.parquet", size)
        group, _, table = name.rpartition("/")
        fields.get(group, fields)[table] = file.read if name in LARGE else file.read()
    fields["extras"] = {path.stem: StoredTable(path).read() for path in sorted(folder.glob("extras/[!.]*.parquet"))}
    return migrated_tables(fields) if is_old else fields


def add_extras(folder: PathLike, extras: Mapping[str, pd.DataFrame]) -> None:
    """Add or replace tables in a saved run. Its report.html stays as it was."""
    RUN.read_manifest(folder)
    for name, frame in extras.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SettingsError(f"{name!r} cannot name a table of a run; use letters, digits, '_', '-' and '.'")
        write_output(Path(folder, "extras", f"{name}.parquet"), parquet_bytes(frame))
