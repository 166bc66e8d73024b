"""Format 2 kept outside series alone, and a night's rows replaced all from their first date on."""

import numpy as np
import pandas as pd

from regimecl.data.covariates import OUTSIDE
from regimecl.store.database.connection import Database
from regimecl.store.tables.series import SOURCES, add_series


def convert_outside_series(db: Database) -> None:
    rules = db.get_metadata("settings", {}).get("outside", {})
    for name, log in db.frame("SELECT * FROM outside ORDER BY rowid").groupby("series"):
        held, patches = pd.DatetimeIndex([]), []
        for night, patch in log.groupby("night"):
            values = patch.set_index("date")["value"]
            replaced = held >= values.index[0]
            patches.append(
                values.reindex(values.index.union(held[replaced].as_unit("us"))).to_frame().assign(night=night)
            )
            held = held[~replaced].union(values.index)
        rows = pd.concat(patches).reset_index(names="date").assign(name=f"{OUTSIDE}{name}", asset="", market="")
        add_series(db, rows.assign(known=rows["date"] + np.timedelta64(rules[name]["lag_days"], "D")))
        db.set_metadata(SOURCES, [one["source"] for one in rules.values()])
    db.delete("outside", "true")
    db.run("DROP TABLE outside")
