"""A run on disk: Parquet files, listed with their sizes in run.json."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import pandas as pd

from regimecl.data.series import prices_hash
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting import tables
from regimecl.evaluation.backtesting.migrations import ADDED_TABLES, migrated_manifest, migrated_tables
from regimecl.evaluation.backtesting.record import RunFields, RunRecord
from regimecl.evaluation.backtesting.tables import StoredTable, parquet_bytes
from regimecl.io.atomic import PathLike, write_file
from regimecl.io.folders import FolderKind
from regimecl.model.tails.table import Role
from regimecl.settings import load_settings

MANIFEST, REPORT = "run.json", "report.html"
FORMAT_VERSION = 3
RUN = FolderKind(MANIFEST, FORMAT_VERSION)
DEMO_FOLDER = Path("runs/demo")


def write_run(run: RunRecord, validation: Mapping[str, pd.DataFrame], draft: Path) -> None:
    """Fill an empty folder with all but the report."""
    pit = pd.DataFrame({"asset": run.forecasts["asset"], "pit": run.pit}, copy=False)
    frames = {"forecasts": run.forecasts, "pit": pit, "prices": run.prices}
    frames |= {name: getattr(run, name) for name in tables.COLUMNS}
    frames |= {f"validation/{name}": frame for name, frame in validation.items()}
    (draft / "validation").mkdir()
    sizes = {
        name: (draft / f"{name}.parquet").write_bytes(parquet_bytes(frame, by_asset=name in tables.LARGE))
        for name, frame in frames.items()
    }
    _write_extras(draft, run.extras)
    manifest = {
        "champion": run.champion,
        "lead": run.lead,
        "base_digest": run.base_digest,
        "models": run.models,
        "roles": run.roles,
        "partial": run.supplied.partial,
        "assets": run.assets,
        "horizons": run.horizons,
        "prices_sha256": prices_hash(run.prices),
        "notices": run.walk_notices,
        "configuration": run.settings.model_dump(mode="json"),
        "tables": sizes,
    }
    RUN.write_manifest(draft, manifest, indent=2)


def read_run(folder: Path) -> RunFields:
    """With the tests' tables as they were saved. The large tables are checked, and stay on disk."""
    manifest = RUN.read_manifest(folder)
    is_old = manifest["format_version"] < FORMAT_VERSION
    try:
        manifest = migrated_manifest(manifest) if is_old else manifest
        names = [*tables.LARGE, *tables.COLUMNS, *(f"validation/{name}" for name in tables.VALIDATION)]
        names = [name for name in names if name in manifest["tables"] or not (is_old and name in ADDED_TABLES)]
        sizes = {name: int(manifest["tables"][name]) for name in names}
        roles = {model: manifest["roles"][model] for model in manifest["models"]}
        if manifest["champion"] not in roles or not set(roles.values()) <= set(get_args(Role)):
            raise ValueError("its champion or a role is unknown")
        fields: RunFields = {key: list(manifest[key]) for key in ("assets", "horizons", "notices")}
        fields |= {"champion": manifest["champion"], "lead": str(manifest["lead"]), "roles": roles}
        fields["partial"] = {
            model: {int(horizon): list(columns) for horizon, columns in dict(figures).items()}
            for model, figures in dict(manifest["partial"]).items()
        }
        fields["base_digest"] = manifest["base_digest"]
        fields["settings"] = load_settings(dict(manifest["configuration"]))
    except (KeyError, TypeError, ValueError, SettingsError) as error:
        raise DataError(f"{folder / MANIFEST} is damaged ({error!r}); restore it, or run the backtest again") from None
    files = {name: StoredTable(folder / f"{name}.parquet", size) for name, size in sizes.items()}
    fields["extras"] = {path.stem: StoredTable(path).read() for path in sorted(folder.glob("extras/[!.]*.parquet"))}
    fields["validation"] = {}
    for name, file in files.items():
        group, _, table = name.rpartition("/")
        (fields[group] if group else fields)[table] = file.read if name in tables.LARGE else file.read()
    return migrated_tables(fields) if is_old else fields


def add_extras(folder: PathLike, extras: Mapping[str, pd.DataFrame]) -> None:
    """Add or replace tables in a saved run. Its report.html stays as it was."""
    RUN.read_manifest(folder)
    try:
        _write_extras(Path(folder), extras)
    except OSError as error:
        raise DataError(f"cannot write to {folder}: {error.strerror or error}; the run is intact") from None


def _write_extras(folder: Path, extras: Mapping[str, pd.DataFrame]) -> None:
    for name in extras:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SettingsError(f"{name!r} cannot name a table of a run; use letters, digits, '_', '-' and '.'")
    (folder / "extras").mkdir(exist_ok=True)
    for name, frame in extras.items():
        write_file(folder / "extras" / f"{name}.parquet", parquet_bytes(frame))
