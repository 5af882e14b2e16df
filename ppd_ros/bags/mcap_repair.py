"""Copies what is sound out of an MCAP file that was cut off, or is damaged in places."""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from rosbags.rosbag2.storage_mcap import decompress

from ppd_ros.bags.losses import Loss, losses_between

Data = bytes | mmap.mmap

MAGIC = b"\x89MCAP0\r\n"  # opens and closes a complete file
HEADER, FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, DATA_END = 1, 2, 3, 4, 5, 6, 15
PRIVATE = 0x80  # opcodes from here on are any program's to use
RECORD = struct.Struct("<BQ")  # opcode and length
CHUNK_FIELDS = struct.Struct("<QQQII")  # first and last time, size, CRC, length of a codec's name
LOG_TIME = struct.Struct("<6xQ")  # in a message
LONGEST = 1 << 32  # bytes in a record; more is no length
LIKELY_RECORD = re.compile(rb"[\x03-\x06](?=....\0{4})", re.DOTALL)
CHAIN = 3  # records that must follow one another, after damage, not to be chance


def repaired_mcap(file: Path, copy: Path) -> tuple[Path, list[Loss]]:
    """`file` itself if it is whole, and else `copy`. A cut-off end is not counted as a loss."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        closed = data[-len(MAGIC) :] == MAGIC
        end = len(data) - closed * len(MAGIC)
        if closed and all(_records(data, end)):
            return file, []
        records = list(_records(data, end))
        if not any(records):
            return file, []  # no MCAP at all, as its reader will say
        with copy.open("wb") as out:
            out.write(MAGIC + RECORD.pack(HEADER, 12) + struct.pack("<I4sI", 4, b"ros2", 0))
            # The summary repeats the definitions, which may have been lost among the messages.
            for wanted in ((SCHEMA,), (CHANNEL,), (MESSAGE, CHUNK)):
                out.writelines(
                    data[each] for each in records if each and data[each.start] in wanted
                )
            out.write(RECORD.pack(FOOTER, 20) + bytes(20) + MAGIC)
        return copy, losses_between(file, _times(data, records))


def _records(data: Data, end: int) -> Iterator[slice | None]:
    """Where each sound record lies, and None for each stretch of damage."""
    at = len(MAGIC)
    while at + RECORD.size <= end:
        after = _after(data, at, end)
        if after and data[at] == CHUNK:
            sound, inner = _check_chunk(data, at, after)
            if inner:
                at = inner
                continue
        else:  # damage that begins within a record shows only at the next
            sound = at < after <= end and bool(_after(data, after, end))
        if sound:
            yield slice(at, after)
            at = after
            continue
        at = _next_record(data, at + 1, end)
        if at < end or after <= end:
            yield None


def _after(data: Data, at: int, end: int) -> int:
    """Where the record at `at` ends, which is beyond `end` if it is cut off; 0 if it is none."""
    if at + RECORD.size > end:
        return end + 1
    opcode, length = RECORD.unpack_from(data, at)
    known = HEADER <= opcode <= DATA_END or opcode >= PRIVATE
    return at + RECORD.size + length if known and 0 < length < LONGEST else 0


def _check_chunk(data: Data, at: int, after: int) -> tuple[bool, int]:
    """Whether it is sound. If not, where its records begin if they can be read one by one."""
    try:
        *_, size, crc, letters = CHUNK_FIELDS.unpack_from(data, at + RECORD.size)
        name = at + RECORD.size + CHUNK_FIELDS.size
        start = name + letters + 8
        if not letters and not _is_chain(data[start:after], size):
            return False, start
        inner = decompress(data[start:after], data[name : name + letters].decode(), size, crc)
    except Exception:  # each codec fails in its own way
        return False, 0
    return bool(crc) or not letters or _is_chain(inner, size), 0


def _is_chain(inner: bytes, size: int) -> bool:
    """Whether records fill a chunk exactly. Most writers give it no checksum."""
    at, unpack = 0, RECORD.unpack_from
    while at + RECORD.size <= len(inner):
        opcode, length = unpack(inner, at)
        if not opcode:
            return False
        at += RECORD.size + length
    return at == size == len(inner)


def _next_record(data: Data, start: int, end: int) -> int:
    for match in LIKELY_RECORD.finditer(data, start, end):
        at = match.start()
        after = _after(data, at, end)
        if data[at] == CHUNK and after and _check_chunk(data, at, after)[0]:
            return at
        for _ in range(CHAIN):
            after = after if after == end else _after(data, after, end) if 0 < after < end else 0
        if 0 < after <= end:
            return at
    return end


def _times(data: Data, records: list[slice | None]) -> Iterator[int | None]:
    for record in records:
        if record is None:
            yield None
        elif data[record.start] == DATA_END:
            return
        elif data[record.start] == CHUNK:
            yield from CHUNK_FIELDS.unpack_from(data, record.start + RECORD.size)[:2]
        elif data[record.start] == MESSAGE:
            yield from LOG_TIME.unpack_from(data, record.start + RECORD.size)
