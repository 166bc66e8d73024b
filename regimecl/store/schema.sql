-- Days are ISO text, and times are UTC. docs/store.md describes the folder around this database.
-- Each row has a checksum, so an edit by hand counts as damage. Its column is named after the table, so that it never
-- takes part in a natural join.

CREATE TABLE nights (
    night INTEGER PRIMARY KEY,
    finished TEXT NOT NULL,
    command TEXT NOT NULL CHECK (command IN ('retrain', 'rollback')),
    outcome TEXT NOT NULL CHECK (outcome IN ('published', 'unchanged', 'rejected', 'failed')),
    reason TEXT NOT NULL,
    as_of TEXT,
    version INTEGER,
    forecasts INTEGER NOT NULL,
    seconds REAL NOT NULL,
    notices TEXT NOT NULL,
    nights_crc INTEGER
);

CREATE TABLE events (night INTEGER, kind TEXT, asset TEXT, start TEXT, end TEXT, message TEXT, events_crc INTEGER);
CREATE INDEX events_by_message ON events (asset, message);

-- An update that was kept makes a version. `exemplars` is a key of the table of that name. A `seed` beyond 64 bits
-- is text, and the column has no type so that SQLite does not round it.
CREATE TABLE versions (
    version INTEGER PRIMARY KEY, parent INTEGER, night INTEGER, date TEXT, seed, package_version TEXT,
    data_hash TEXT, settings_hash TEXT, weights_hash TEXT, exemplars TEXT, versions_crc INTEGER
);
CREATE TABLE exemplars (key TEXT PRIMARY KEY ON CONFLICT IGNORE, parquet BLOB, exemplars_crc INTEGER);

-- Every training, with the version that served after it.
CREATE TABLE updates (
    night INTEGER, version INTEGER, model TEXT, date TEXT, reason TEXT, rows INTEGER, steps INTEGER, projected REAL,
    gate TEXT, kept REAL, worst_crisis TEXT, worst_ratio REAL, surprised INTEGER, updates_crc INTEGER
);

-- Each version's loss on `test_sets`, whose `rows` are safetensors. `closed` marks the version that served last in
-- that regime.
CREATE TABLE crisis_losses (
    version INTEGER, crisis TEXT, source TEXT, loss REAL, at_pinning REAL, crisis_losses_crc INTEGER,
    UNIQUE (version, crisis, source) ON CONFLICT IGNORE
);
CREATE TABLE regime_losses (
    version INTEGER, regime INTEGER, loss REAL, closed INTEGER, regime_losses_crc INTEGER,
    UNIQUE (version, regime) ON CONFLICT IGNORE
);
CREATE TABLE test_sets (crisis TEXT, regime INTEGER, source TEXT, at_pinning REAL, rows BLOB, test_sets_crc INTEGER);

-- The bars that each night added or changed. A day's latest row stands, and one without a close withdraws the day.
CREATE TABLE bars (
    night INTEGER, asset TEXT, date TEXT, open REAL, high REAL, low REAL, close REAL, bars_crc INTEGER,
    PRIMARY KEY (asset, date, night)
) WITHOUT ROWID;
-- After a revised return, the bars of earlier nights from `start` to `end` are multiplied by `factor`.
CREATE TABLE rescalings (night INTEGER, asset TEXT, start TEXT, end TEXT, factor REAL, rescalings_crc INTEGER);
CREATE INDEX rescalings_by_end ON rescalings (end);
CREATE INDEX rescalings_by_asset ON rescalings (asset, end);
-- The prices as they now stand, for SQL clients. It needs SQLite's mathematical functions, as there is no product().
CREATE VIEW prices AS
SELECT asset, date, open * factor AS open, high * factor AS high, low * factor AS low, close * factor AS close FROM (
    SELECT *, (
        SELECT exp(total(ln(factor))) FROM rescalings
        WHERE asset = bars.asset AND night > bars.night AND bars.date BETWEEN start AND end
    ) AS factor
    FROM bars
    WHERE close NOTNULL AND night = (SELECT max(night) FROM bars AS day WHERE asset = bars.asset AND date = bars.date)
);

-- The implied volatilities, events and outside series that each night added or changed, as docs/series.md describes
-- them. A day's latest row stands, and one without a value withdraws the day.
CREATE TABLE series (
    night INTEGER, name TEXT, asset TEXT, market TEXT, date TEXT, known TEXT, value REAL, series_crc INTEGER,
    UNIQUE (name, date, asset, market, night)
);

-- Every published forecast. The risk columns depend on the settings, and are added by the first night.
-- `version` is empty for GJR-FHS. `Store.ledger` derives `breach`, and takes `published_at` from `nights.finished`.
CREATE TABLE ledger (
    model TEXT, asset TEXT, date TEXT, horizon INTEGER, version INTEGER, night INTEGER, late INTEGER, backfill INTEGER,
    realised_return REAL, suspect INTEGER, pit REAL, ledger_crc INTEGER, PRIMARY KEY (asset, date, horizon, model)
) WITHOUT ROWID;
CREATE INDEX ledger_open ON ledger (asset) WHERE realised_return IS NULL;
CREATE TRIGGER ledger_keeps_rows BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_keeps_outcomes BEFORE UPDATE ON ledger
WHEN old.realised_return NOTNULL OR new.realised_return ISNULL
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

-- What is published beside the forecasts, with its types. The book's tables are also here as plain tables, under
-- names such as `portfolio_risk`, from the first night that has a book. `portfolio_risk` has a row per `as_of`, with
-- the one-day figures. `portfolio_horizons` has each horizon's, for the book, each desk and each component.
CREATE TABLE extras (name TEXT, as_of TEXT, parquet BLOB, extras_crc INTEGER, PRIMARY KEY (name, as_of));
-- Each one-day VaR that was published for the book, beside the P&L that followed on that day's positions. The whole
-- book has no `desk`. `var_99`, `var_975` and `gain` are shares of `capital`, and `var_99_amount` and `pnl` are money.
-- A book or a P&L that is revised replaces its rows, and `events` logs what they were.
CREATE TABLE portfolio_record (
    date TEXT, realised_on TEXT, desk TEXT, currency TEXT, capital REAL, var_99 REAL, var_975 REAL, gain REAL,
    var_99_amount REAL, pnl REAL, breach INTEGER, night INTEGER, portfolio_record_crc INTEGER
);

-- The rest is the present state, not history. `week` has a bit for each weekday that the asset trades on, and `unit`
-- is its source's last close over the store's.
CREATE TABLE assets (
    asset TEXT PRIMARY KEY, market TEXT, source TEXT, state TEXT, last_price TEXT, last_forecast TEXT, week INTEGER,
    unit REAL, assets_crc INTEGER, currency TEXT
);
CREATE TABLE attribution (
    model TEXT, asset TEXT, date TEXT, horizon INTEGER, season REAL, market REAL, own REAL, retraining REAL,
    implied REAL, events REAL, series REAL, attribution_crc INTEGER, PRIMARY KEY (asset, horizon) ON CONFLICT REPLACE
);
CREATE TABLE regimes (state TEXT, start TEXT, end TEXT, detected TEXT, regimes_crc INTEGER);
CREATE TABLE crises (name TEXT, start TEXT, end TEXT, pinned TEXT, named INTEGER, crises_crc INTEGER);
CREATE TABLE files (path TEXT PRIMARY KEY ON CONFLICT REPLACE, sha256 TEXT, files_crc INTEGER);
CREATE TABLE row_counts (name TEXT PRIMARY KEY ON CONFLICT REPLACE, rows INTEGER, row_counts_crc INTEGER);
CREATE TABLE remembered (key TEXT PRIMARY KEY ON CONFLICT REPLACE, json TEXT, remembered_crc INTEGER);
