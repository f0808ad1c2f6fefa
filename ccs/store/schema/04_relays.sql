-- `ccs.night.relay.records` explains the columns of these two.
CREATE TABLE relays (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    options TEXT NOT NULL,
    labels TEXT NOT NULL,
    search_path TEXT NOT NULL,
    check_command TEXT NOT NULL,
    check_timeout REAL NOT NULL,
    commander TEXT NOT NULL,
    max_rounds INTEGER NOT NULL,
    until REAL NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    settled INTEGER NOT NULL
);

CREATE TABLE rounds (
    relay TEXT NOT NULL,
    number INTEGER NOT NULL,
    slug TEXT NOT NULL,
    kick TEXT NOT NULL,
    phase TEXT NOT NULL,
    session_id TEXT NOT NULL,
    launch TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    handed TEXT NOT NULL,
    handed_at REAL NOT NULL,
    next_kick TEXT NOT NULL,
    handoff TEXT NOT NULL,
    checks TEXT NOT NULL,
    passed INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    nudged INTEGER NOT NULL,
    retries INTEGER NOT NULL,
    retried_at REAL NOT NULL,
    starts INTEGER NOT NULL,
    tried_at REAL NOT NULL,
    problem TEXT NOT NULL,
    reopen INTEGER NOT NULL,
    PRIMARY KEY (relay, number)
);

-- `ccs.night.questions` explains the columns.
CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL,
    relay TEXT NOT NULL,
    text TEXT NOT NULL,
    file TEXT NOT NULL,
    details TEXT NOT NULL,
    asked_at REAL NOT NULL,
    state TEXT NOT NULL,
    commander TEXT NOT NULL,
    why_held TEXT NOT NULL,
    answer TEXT NOT NULL,
    answered_by TEXT NOT NULL,
    answered_at REAL NOT NULL
);
CREATE INDEX questions_with_commander ON questions (id) WHERE state = 'commander';

-- What is to be sent to a worker, a commander or an asker. `ccs.night.relay.letters` explains the columns.
CREATE TABLE letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    relay TEXT NOT NULL,
    slug TEXT NOT NULL,
    question INTEGER NOT NULL,
    sender TEXT NOT NULL,
    text TEXT NOT NULL,
    written_at REAL NOT NULL,
    tries INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX letters_pending ON letters (id) WHERE state = 'pending';

-- Empty on most machines at most times, which hooks and ticks learn with one query.
CREATE VIEW relay_work AS
    SELECT id AS relay FROM relays WHERE NOT settled
    UNION ALL SELECT '' FROM questions WHERE state = 'commander'
    UNION ALL SELECT '' FROM letters WHERE state = 'pending' AND relay = '';
