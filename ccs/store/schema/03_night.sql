-- What is known of each session beyond Claude's registry. `ccs.sessions.notes` explains the columns.
CREATE TABLE notes (
    slug TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    since REAL NOT NULL,
    conversation TEXT NOT NULL,
    read_size INTEGER NOT NULL,
    error TEXT NOT NULL,
    failure_id TEXT NOT NULL,
    failed_at REAL NOT NULL,
    failing_since REAL NOT NULL,
    resets_at REAL NOT NULL,
    login_stamp TEXT NOT NULL,
    logged_in_at REAL NOT NULL,
    nudged_for REAL NOT NULL,
    nudged_at REAL NOT NULL,
    mourned TEXT NOT NULL,
    revived TEXT NOT NULL,
    revived_at REAL NOT NULL,
    crashes INTEGER NOT NULL
);

-- One row for each incident. `key` is cleared when a lasting one is over, so that the next is new.
-- `delivered` lists the digests of the destinations that have it.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    key TEXT UNIQUE,
    lasting INTEGER NOT NULL,
    ts REAL NOT NULL,
    event TEXT NOT NULL,
    slug TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    pending INTEGER NOT NULL,
    delivered TEXT NOT NULL DEFAULT '',
    problem TEXT NOT NULL DEFAULT ''
);
CREATE INDEX alerts_open ON alerts (id) WHERE lasting OR pending;
CREATE INDEX events_that_alert ON events (event, id)
    WHERE event IN ('updated', 'update-failed', 'restore-on-boot-failed');

-- Sessions that nobody is expected to look at, by who says so.
CREATE TABLE unattended (
    holder TEXT NOT NULL,
    slug TEXT NOT NULL,
    PRIMARY KEY (holder, slug)
);
