"""The ledger: one SQLite file that says what should be running, and what happened.

Each file in `schema/` is a migration, applied once, in the order of their names. Migrations only
add, and new columns have defaults, so a version that was rolled back still opens the file.
"""

from __future__ import annotations

import _sqlite3 as sqlite3  # the package around it only adds adapters for dates, and 2 ms
import os
import time

from ccs.core import files, logs, quick_json
from ccs.core.errors import CcsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

SCHEMA = os.path.join(os.path.dirname(__file__), "schema")
KEEP_EVENTS = 30 * 86400
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class LedgerError(CcsError):
    """The ledger is locked, damaged or on a full disk."""


class Ledger:
    """Opened at its first use, by one thread. `with ledger:` makes what is inside one transaction."""

    def __init__(self, state_dir: str, patience: float = 10) -> None:
        self.state_dir = state_dir
        self.path = f"{state_dir}/ledger.db"
        self.patience = patience  # seconds to wait for another writer
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._depth = 0

    def run(self, statement: str, *values: object) -> list[dict[str, Any]]:
        try:
            cursor = (self._connection or self._connect()).execute(statement, [*map(_storable, values)])
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, map(_restored, row), strict=True)) for row in cursor]
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def put(self, table: str, row: Mapping[str, object]) -> None:
        """Insert the row, or update the one with the same primary key, leaving its other columns alone."""
        # SQLite 3.34 has to be told which conflict is meant.
        key = ", ".join(column["name"] for column in self.run(f"PRAGMA table_info({table})") if column["pk"])
        updates = ", ".join(f"{column} = excluded.{column}" for column in row)
        self.run(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) "
            f"ON CONFLICT ({key}) DO UPDATE SET {updates}",
            *row.values(),
        )

    def event(self, slug: str, event: str, detail: str = "", **data: object) -> None:
        now = time.time()
        with self:
            row = {"ts": now, "slug": slug, "event": event, "detail": detail, "data": quick_json.dumps(data)}
            self.put("events", row)
            # A few at a time, so that a clock that is wrong for a moment cannot wipe the history.
            old = "SELECT id FROM events WHERE ts < ? ORDER BY ts LIMIT 4"
            self.run(f"DELETE FROM events WHERE id IN ({old})", now - KEEP_EVENTS)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Ledger:
        if not self._depth:
            self.run("BEGIN IMMEDIATE")
        self._depth += 1
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self._depth -= 1
        if self._depth or not self._connection:
            return
        try:
            if not failure:
                self.run("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                self.close()  # which rolls back

    def _connect(self) -> sqlite3.Connection:
        try:
            return self._open()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            self._set_aside(error)
            return self._open()

    def _open(self) -> sqlite3.Connection:
        if not os.path.exists(self.path):  # SQLite itself would make it readable by everyone
            files.make_folder(self.state_dir)
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
        self._inode = os.stat(self.path).st_ino
        connection = sqlite3.connect(self.path, timeout=self.patience, isolation_level=None)
        try:
            _migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _explain(self, error: sqlite3.Error) -> LedgerError:
        if _is_damage(error):
            aside = self._set_aside(error)
            return LedgerError(f"the ledger was damaged and is now kept as {aside}; run the command again")
        return LedgerError(f"cannot use the ledger {self.path}: {error}")

    def _set_aside(self, error: sqlite3.Error) -> str:
        from ccs.core.locks import Lock

        self.close()
        aside = f"{self.path}.damaged-{int(time.time())}-{os.getpid()}"
        with Lock(self.state_dir, "ledger", self.patience):
            # Another process may have set it aside and begun a new one already.
            if os.path.exists(self.path) and os.stat(self.path).st_ino == self._inode:
                if os.path.exists(self.path + "-journal"):
                    os.rename(self.path + "-journal", aside + "-journal")
                os.rename(self.path, aside)
                logs.append(f"{self.state_dir}/ccs.log", "ledger", f"{error}; kept as {aside}")
        return aside


def _is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGED


def _migrate(connection: sqlite3.Connection) -> None:
    migrations = sorted(name for name in os.listdir(SCHEMA) if name.endswith(".sql"))
    if connection.execute("PRAGMA user_version").fetchone()[0] >= len(migrations):
        return
    connection.execute("BEGIN IMMEDIATE")
    done = connection.execute("PRAGMA user_version").fetchone()[0]
    for name in migrations[done:]:
        with open(os.path.join(SCHEMA, name), encoding="utf-8") as script:
            for statement in script.read().split(";\n"):
                connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {max(done, len(migrations))}")
    connection.execute("COMMIT")


def _storable(value: object) -> object:
    """SQLite's text must be Unicode; a file name need not be, and is then kept as a blob."""
    if isinstance(value, str) and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            return value.encode(errors="surrogatepass")
    return value


def _restored(value: object) -> object:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value
