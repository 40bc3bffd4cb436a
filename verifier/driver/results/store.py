"""Bytes by key, in one SQLite file of bounded size. A store that fails is a store that is empty."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MOST_BYTES = 256 * 2**20
_LARGEST_SHARE = 16  # one value may take a sixteenth of the store
_SECONDS_FOR_A_LOCK = 2
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
_TABLES = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL NOT NULL);
"""
_OLDEST_QUARTER = "SELECT key FROM uses ORDER BY time LIMIT (SELECT count(*) / 4 + 1 FROM uses)"


def get(key: bytes) -> bytes | None:
    value = None
    with suppress(OSError, sqlite3.Error), _opened() as database:
        if rows := database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchall():
            value = rows[0][0]
            _mark_used(database, key)
    return value


def put(key: bytes, value: bytes) -> None:
    if len(value) * _LARGEST_SHARE > MOST_BYTES:
        return
    with suppress(OSError, sqlite3.Error), _opened() as database:
        database.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", [key, value])
        _mark_used(database, key)
        while _bytes_in_use(database) > MOST_BYTES and _drop_oldest(database):
            pass


def _mark_used(database: sqlite3.Connection, key: bytes) -> None:
    database.execute("INSERT OR REPLACE INTO uses VALUES (?, ?)", [key, time.time()])


def _drop_oldest(database: sqlite3.Connection) -> bool:
    database.execute(f"DELETE FROM results WHERE key IN ({_OLDEST_QUARTER})")
    return database.execute(f"DELETE FROM uses WHERE key IN ({_OLDEST_QUARTER})").rowcount > 0


def _bytes_in_use(database: sqlite3.Connection) -> int:
    query = "SELECT (page_count - freelist_count) * page_size"
    query += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    return int(database.execute(query).fetchone()[0])


def _file() -> Path:
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("LAYOUTCHECK_CACHE_DIR") or os.path.join(usual, "layoutcheck")
    return Path(folder, "results.sqlite")


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    """One transaction. No connection outlives it, so none is shared with a forked worker."""
    file = _file()
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)  # a finding holds the user's IR
    try:
        with closing(sqlite3.connect(file, _SECONDS_FOR_A_LOCK)) as database, database:
            database.executescript(_TABLES)
            yield database
    except sqlite3.DatabaseError as fault:
        if getattr(fault, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            file.unlink()
        raise
