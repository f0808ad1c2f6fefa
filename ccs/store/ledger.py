"""The ledger: one SQLite file that says what should be running, and what happened.

Each file in `schema/` is a migration, applied once, in the order of their names. Migrations only
add, and new columns have defaults, so a version that was rolled back still opens the file.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from typing import Any, Generic, Self

from ccs.core import files, logs
from ccs.core.errors import CcsError
from ccs.core.files import Record
from ccs.core.locks import Lock

SCHEMA = os.path.join(os.path.dirname(__file__), "schema")
KEEP = 30 * 86400  # seconds for which history is kept
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

Codec = tuple[Callable[[Any], str], Callable[[str], Any]]  # to a column's text, and back


class LedgerError(CcsError):
    """The ledger is locked, damaged or on a full disk."""


class Ledger:
    """Opened at its first use, by one thread. `with ledger:` makes what is inside one transaction."""

    def __init__(self, state_dir: str, timeout: float = 10, *, repair: bool = True) -> None:
        """With `repair`, a damaged file is set aside and a new one begun."""
        self.repair = repair
        self.state_dir = state_dir
        self.path = f"{state_dir}/ledger.db"
        self.timeout = timeout  # seconds to wait for another writer
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._depth = 0

    def execute(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        try:
            cursor = (self._connection or self._connect()).execute(statement, [*map(_storable, values)])
            return [row if bytes not in map(type, row) else (*map(_restored, row),) for row in cursor]
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def has_relay_work(self) -> bool:
        """Whether any relay, question or outgoing message needs a job. One query, for hooks and ticks."""
        return bool(self.execute("SELECT 1 FROM relay_work LIMIT 1"))

    def damage(self) -> str:
        """What is wrong with the file, if anything. Unlike any other use, this leaves it exactly as it is."""
        from pathlib import Path

        try:
            with closing(
                sqlite3.connect(f"{Path(self.path).as_uri()}?mode=ro", uri=True, timeout=10)
            ) as connection:
                verdict = str(connection.execute("PRAGMA quick_check(1)").fetchone()[0])
        except sqlite3.Error as error:
            if _is_damage(error):
                return str(error)
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK:
                return ""  # the next writer undoes a cut write
            raise OSError(0, str(error), self.path) from error
        return "" if verdict == "ok" else verdict

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        if not self._depth:
            self.execute("BEGIN IMMEDIATE")
        self._depth += 1
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self._depth -= 1
        if self._depth or not self._connection:
            return
        try:
            if not failure:
                self.execute("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                self.close()  # which rolls back

    def _connect(self) -> sqlite3.Connection:
        try:
            return self._open()
        except sqlite3.DatabaseError as error:
            if not (self.repair and _is_damage(error)):
                raise
            self._set_aside(error)
            return self._open()

    def _open(self) -> sqlite3.Connection:
        if not os.path.exists(self.path):  # SQLite itself would make it readable by everyone
            files.make_folder(self.state_dir)
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
        self._inode = os.stat(self.path).st_ino
        connection = sqlite3.connect(self.path, timeout=self.timeout, isolation_level=None)
        try:
            _migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _explain(self, error: sqlite3.Error) -> LedgerError:
        if self.repair and _is_damage(error):
            aside = self._set_aside(error)
            return LedgerError(f"the ledger was damaged and is now kept as {aside}", "run the command again")
        return LedgerError(f"cannot use the ledger {self.path}: {error}")

    def _set_aside(self, error: sqlite3.Error) -> str:
        self.close()
        aside = f"{self.path}.damaged-{int(time.time())}-{os.getpid()}"
        with Lock(self.state_dir, "ledger", self.timeout):
            # Another process may have set it aside and begun a new one already.
            if os.path.exists(self.path) and os.stat(self.path).st_ino == self._inode:
                if os.path.exists(self.path + "-journal"):
                    os.rename(self.path + "-journal", aside + "-journal")
                os.rename(self.path, aside)
                logs.record(self.state_dir, "ledger", f"{error}; kept as {aside}")
        return aside


class Table(Generic[Record]):
    """Reads and writes one table's rows as records. It names its columns, so a newer version may add more."""

    def __init__(
        self,
        name: str,
        kind: type[Record],
        key: str,
        *,
        columns: Mapping[str, str] = {},
        codecs: Mapping[str, Codec] = {},
        unstored: Collection[str] = (),
    ) -> None:
        """`columns` has the column of each field that is named differently. `unstored` fields come last."""
        self.name, self.kind, self.key, self.codecs = name, kind, key, codecs
        self.columns = {field: columns.get(field, field) for field in kind._fields if field not in unstored}
        self._decoders = [(kind._fields.index(field), decode) for field, (_, decode) in codecs.items()]

    def select(self, ledger: Ledger, clauses: str = "", *values: object) -> list[Record]:
        rows = ledger.execute(
            f"SELECT {', '.join(self.columns.values())} FROM {self.name} {clauses}", *values
        )
        return [*map(self._record, rows)]

    def first(self, ledger: Ledger, clauses: str, *values: object) -> Record | None:
        return next(iter(self.select(ledger, f"{clauses} LIMIT 1", *values)), None)

    def with_keys(self, ledger: Ledger, keys: Collection[str]) -> list[Record]:
        return (
            self.select(ledger, f"WHERE {self.key} IN ({', '.join('?' * len(keys))})", *keys) if keys else []
        )

    def put(self, ledger: Ledger, record: Record) -> None:
        """Insert the record, or update the one with the same key."""
        updates = ", ".join(f"{column} = excluded.{column}" for column in self.columns.values())
        self._insert(ledger, self._row(record), f"ON CONFLICT ({self.key}) DO UPDATE SET {updates}")

    def insert(self, ledger: Ledger, record: Record) -> int:
        """Add the record under a new number, and return that."""
        self._insert(ledger, self._row(record) | {self.key: None})
        return int(ledger.execute("SELECT last_insert_rowid()")[0][0])

    def prune(self, ledger: Ledger, time_column: str, condition: str = "1") -> None:
        """Delete a few expired rows. More would let a clock that is wrong for a moment wipe the history."""
        old = f"SELECT rowid FROM {self.name} WHERE {time_column} < ? AND {condition} LIMIT 4"
        ledger.execute(f"DELETE FROM {self.name} WHERE rowid IN ({old})", time.time() - KEEP)

    def _insert(self, ledger: Ledger, row: dict[str, object], upsert: str = "") -> None:
        marks = ", ".join("?" * len(row))
        ledger.execute(f"INSERT INTO {self.name} ({', '.join(row)}) VALUES ({marks}) {upsert}", *row.values())

    def _row(self, record: Record) -> dict[str, object]:
        fields = record._asdict()
        fields |= {field: encode(fields[field]) for field, (encode, _) in self.codecs.items()}
        return {column: fields[field] for field, column in self.columns.items()}

    def _record(self, row: tuple[Any, ...]) -> Record:
        values = [*row]
        for place, decode in self._decoders:
            values[place] = decode(values[place])
        return self.kind(*values)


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
