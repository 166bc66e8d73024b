-- Days are ISO text, times are UTC. docs/nightly.md describes the folder around this database.
PRAGMA page_size = 1024;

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
    notices TEXT NOT NULL
);

CREATE TABLE events (night INTEGER, kind TEXT, asset TEXT, start TEXT, end TEXT, message TEXT);

-- An update that was kept makes a version. `exemplars` is a key of the table of that name.
CREATE TABLE versions (
    version INTEGER PRIMARY KEY, parent INTEGER, night INTEGER, date TEXT, seed INTEGER, package_version TEXT,
    data_hash TEXT, settings_hash TEXT, weights_hash TEXT, exemplars TEXT
);
CREATE TABLE exemplars (key TEXT PRIMARY KEY, parquet BLOB);

-- Every training, with the version that served after it.
CREATE TABLE updates (
    night INTEGER, version INTEGER, model TEXT, date TEXT, reason TEXT, rows INTEGER, steps INTEGER, projected REAL,
    gate TEXT, kept REAL, worst_crisis TEXT, worst_ratio REAL, surprised INTEGER
);

-- A night's rows replace all that was held of an asset, or series, from their first date on.
CREATE TABLE bars (night INTEGER, asset TEXT, date TEXT, open REAL, high REAL, low REAL, close REAL);
CREATE TABLE outside (night INTEGER, series TEXT, date TEXT, value REAL);

-- The risk columns depend on the settings, and are added by the first night.
CREATE TABLE ledger (
    model TEXT, asset TEXT, date TEXT, horizon INTEGER, version INTEGER, night INTEGER, late INTEGER, backfill INTEGER,
    realised_return REAL, PRIMARY KEY (asset, date, horizon, model)
) WITHOUT ROWID;
CREATE TRIGGER ledger_keeps_rows BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

-- The rest is the present state, not history.
CREATE TABLE assets (asset TEXT PRIMARY KEY, market TEXT, source TEXT, state TEXT, last_price TEXT, last_forecast TEXT);
CREATE TABLE regimes (state TEXT, start TEXT, end TEXT, detected TEXT);
CREATE TABLE crises (name TEXT, start TEXT, end TEXT, pinned TEXT, named INTEGER);
CREATE TABLE files (path TEXT PRIMARY KEY, sha256 TEXT);
CREATE TABLE remembered (key TEXT PRIMARY KEY, json TEXT);

CREATE TABLE extras (name TEXT, as_of TEXT, parquet BLOB, PRIMARY KEY (name, as_of));
