-- Messages that ccs sent or refused to send. The columns are described in talk/messages.py.
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    slug TEXT NOT NULL,
    sender TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    length INTEGER NOT NULL,
    sent_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    delivery TEXT NOT NULL,
    outcome TEXT NOT NULL,
    trace TEXT NOT NULL
);
CREATE INDEX messages_by_time ON messages (sent_at);
CREATE INDEX messages_by_change ON messages (changed_at);
CREATE INDEX messages_by_slug ON messages (slug, sent_at);
