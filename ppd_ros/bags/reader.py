"""Reads ROS 1 and ROS 2 bags alike, with no ROS installed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ppd_ros.bags.losses import Loss
from ppd_ros.bags.storage import File, find_contents, open_file, zstd
from ppd_ros.errors import PpdError
from ppd_ros.sensing.messages import may_name_poses


@dataclass(frozen=True)
class Topic:
    name: str  # with a leading slash, whether or not the bag has one
    type: str  # such as geometry_msgs/msg/PoseStamped
    count: int


class Bag:
    """An open bag; see `open_bag`. Log times are in nanoseconds."""

    def __init__(
        self, path: Path, files: list[File], compressed_messages: bool, losses: list[Loss]
    ) -> None:
        self.path, self.losses = path, losses
        self.is_ros1 = any(isinstance(file, rosbag1.Reader) for file in files)
        self.topics: dict[str, Topic] = {}
        self._files, self._compressed_messages = files, compressed_messages
        self._connections = [connection for file in files for connection in file.connections]
        # A topic may be declared with two types. The one with more messages is read.
        counts: dict[tuple[str, str], int] = {}
        for connection in self._connections:
            key = _name(connection), _type(connection)
            counts[key] = counts.get(key, 0) + connection.msgcount
        for (name, kind), count in sorted(counts.items(), key=lambda item: (item[0][0], item[1])):
            self.topics[name] = Topic(name, kind, count)

    @property
    def duration(self) -> float:
        """[s], by log times."""
        spans = (
            file if isinstance(file, rosbag1.Reader) else file.metadata for file in self._files
        )
        return sum(max(span.duration, 0) for span in spans) * 1e-9

    @cached_property
    def named_pose_topics(self) -> list[str]:
        """Those whose type, by the bag's own definition, may list poses that have names."""
        kinds = {
            _type(each)
            for each in self._connections
            if re.search(r"\bPose(\[|\s)", each.msgdef.data) and may_name_poses(_type(each))
        }
        return [topic.name for topic in self.topics.values() if topic.count and topic.type in kinds]

    def raw(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Topic, log time and serialised bytes of each message on `topics`, as recorded."""
        with _reported(self.path):
            for file in self._files:
                wanted = [
                    each
                    for each in file.connections
                    if _name(each) in topics and _type(each) == self.topics[_name(each)].type
                ]
                if not wanted:
                    continue
                names = {each.id: _name(each) for each in wanted}
                # Scanning is twice as fast as the index, and allows log times that jump back.
                read = file.messages_scan if isinstance(file, McapReader) else file.messages
                for connection, time, data in read(wanted):
                    if self._compressed_messages:
                        data = zstd.decompress(data)
                    yield names[connection.id], time, data

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """The same as `raw`, decoded."""
        for topic, time, data in self.raw(topics):
            yield topic, time, self.decode(topic, data)

    def decode(self, topic: str, data: bytes) -> Any:
        kind = self.topics[topic].type
        try:
            if kind not in self._types.fielddefs:
                self._learn(kind)
            if self.is_ros1:
                return self._types.deserialize_ros1(data, kind)
            return self._types.deserialize_cdr(data, kind)
        except Exception as error:  # damaged bytes fail in whichever way the decoder meets them
            raise PpdError(f"{self.path}: a message on {topic} is not a valid {kind}") from error

    @cached_property
    def _types(self) -> Typestore:
        # Older ROS 2 bags hold no definitions, and the types read here have never changed.
        return get_typestore(Stores.EMPTY if self.is_ros1 else Stores.ROS2_JAZZY)

    def _learn(self, kind: str) -> None:
        """Takes one definition from the bag. Taking all would fail on those of services."""
        for connection in self._connections:
            definition = connection.msgdef
            if _type(connection) == kind and definition.format == MessageDefinitionFormat.MSG:
                self._types.register(get_types_from_msg(definition.data, kind))
                return


@contextmanager
def open_bag(path: Path | str) -> Iterator[Bag]:
    """Opens a rosbag2 folder, a bare `.mcap` or `.db3` file, or a ROS 1 `.bag`."""
    path = Path(path)
    if not path.exists():
        raise PpdError(f"{path}: no such bag")
    with ExitStack() as stack:
        with _reported(path):
            contents = find_contents(path)
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            files, losses = [], []
            for file in contents.files:
                reader, lost = open_file(file, scratch)
                stack.callback(reader.close)
                files.append(reader)
                losses += lost
        yield Bag(path, files, contents.compressed_messages, losses)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    """Damaged files fail in rosbags, SQLite, zstd, lz4, bz2 or struct, each in its own way."""
    try:
        yield
    except PpdError:
        raise
    except Exception as error:
        raise PpdError(f"{path}: cannot be read as a bag: {error}") from error


def _name(connection: Connection) -> str:
    return "/" + connection.topic.lstrip("/")


def _type(connection: Connection) -> str:
    """The earliest ROS 2 bags leave out `/msg/`."""
    kind = connection.msgtype
    return kind.replace("/", "/msg/") if kind.count("/") == 1 else kind
