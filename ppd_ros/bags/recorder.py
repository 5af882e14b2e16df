"""Writes a standard rosbag2 (MCAP) that can still be read after a crash."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path
from typing import cast

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ppd_ros.bags.storage import zstd
from ppd_ros.errors import PpdError

FLUSH_PERIOD = 0.5  # s; the most that a crash loses while messages keep coming
_UNLIMITED = QosTime(0, 0)  # rmw reads zero as "the default", which is no limit
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_UNLIMITED,
    lifespan=_UNLIMITED,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


class Recorder:
    """A new bag in `directory`, which must be empty or not yet exist. Not thread-safe."""

    def __init__(self, directory: Path | str) -> None:
        directory = Path(directory).expanduser()
        try:
            if directory.is_dir() and not any(directory.iterdir()):
                directory.rmdir()  # the writer insists on making it
            if directory.exists():
                raise PpdError(f"{directory}: exists already; record into a new folder")
            self._writer = Writer(directory, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
            self._writer.open()
        except OSError as error:
            raise PpdError(f"{directory}: cannot record there: {error.strerror}") from error
        self._file = cast(McapWriter, self._writer.storage)
        # With zstd's checksum, a chunk that is damaged cannot pass for poses.
        checked: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
        self._file.compressor = partial(zstd.compress, options=checked)
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._connections: dict[tuple[str, str], Connection] = {}
        self.flush()

    def define(self, type_name: str, definition: str) -> None:
        """Adds a type that is not standard, by the text of its `.msg` file."""
        self._types.register(get_types_from_msg(definition, type_name))

    def knows(self, type_name: str) -> bool:
        return type_name in self._types.fielddefs

    def write(
        self, topic: str, type_name: str, log_time_ns: int, cdr: bytes, *, latched: bool = False
    ) -> None:
        """Adds a serialised message of a known type, such as `std_msgs/msg/String`.

        A player offers a `latched` topic to late subscribers too.
        """
        connection = self._connections.get((topic, type_name))
        if connection is None:
            connection = self._connections[topic, type_name] = self._writer.add_connection(
                topic, type_name, typestore=self._types, offered_qos_profiles=[_LATCHED] * latched
            )
        self._writer.write(connection, log_time_ns, cdr)
        if time.monotonic() > self._flush_due:
            self.flush()

    def flush(self) -> None:
        """Hands everything so far to the operating system, as a complete MCAP chunk."""
        if self._file.chunk.msgs:
            self._file.close_chunk()
        self._file.bio.flush()
        self._flush_due = time.monotonic() + FLUSH_PERIOD

    def close(self) -> None:
        """Writes the index and `metadata.yaml`. A second call does nothing."""
        if self._writer.storage is not None:
            self._writer.close()
