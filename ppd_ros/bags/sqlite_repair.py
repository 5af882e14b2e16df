"""Copies what is sound out of a damaged rosbag2 database."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ppd_ros.bags.losses import Loss, losses_between

SMALLEST_ROW = 16  # bytes, which bounds the number of messages in a file
STRIDE = 1.02  # by which the search for a sound row goes on, and so the most that it overshoots
MESSAGES = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id"


def repaired_sqlite(file: Path, copy: Path) -> tuple[Path, list[Loss]]:
    """`file` itself if it is whole, and else `copy`."""
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as source:
        with suppress(sqlite3.DatabaseError):
            if source.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return file, []
        source.execute("PRAGMA writable_schema = ON")  # or a file that is cut short does not open
        tables = source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
        with closing(sqlite3.connect(copy)) as target, target:
            for name, definition in tables.fetchall():
                if name in ("topics", "schema", "message_definitions"):
                    target.execute(definition)
                    for row in source.execute(f"SELECT * FROM {name}"):
                        target.execute(
                            f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", row
                        )
            target.execute(
                "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)"
            )
            target.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
            times = _copy_messages(source, target, file.stat().st_size // SMALLEST_ROW)
            return copy, losses_between(file, times)


def _copy_messages(
    source: sqlite3.Connection, target: sqlite3.Connection, most: int
) -> Iterator[int | None]:
    """Yields the log time of each, and None where some could not be read."""
    last, skip = 0, 1
    while skip <= most:
        with suppress(sqlite3.DatabaseError):
            for row in source.execute(MESSAGES, (last + skip,)):
                if tuple(map(type, row)) != (int, int, int, bytes) or not last < row[0] <= most:
                    break
                target.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
                last, skip = row[0], 1
                yield row[2]
            else:
                return
        yield None
        skip = int(skip * STRIDE) + 1
