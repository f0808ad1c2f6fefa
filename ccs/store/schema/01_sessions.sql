-- What should be running: one row for each slug.
CREATE TABLE sessions (
    slug TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    session_id TEXT NOT NULL,
    options TEXT NOT NULL,
    labels TEXT NOT NULL,
    named INTEGER NOT NULL,
    launch TEXT NOT NULL,
    pid INTEGER NOT NULL,
    epoch TEXT NOT NULL,
    prompted INTEGER NOT NULL,
    started_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    closed TEXT NOT NULL,
    outlived INTEGER NOT NULL,
    dismissed INTEGER NOT NULL
);
CREATE INDEX sessions_by_path ON sessions (path);

-- The tmux servers that held more than the hub, oldest first.
CREATE TABLE epochs (
    number INTEGER PRIMARY KEY,
    epoch TEXT NOT NULL UNIQUE
);

-- What happened. `data` is a JSON object whose keys depend on the event.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ts REAL NOT NULL,
    slug TEXT NOT NULL,
    event TEXT NOT NULL,
    detail TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (ts);
CREATE INDEX events_by_slug ON events (slug, id);
